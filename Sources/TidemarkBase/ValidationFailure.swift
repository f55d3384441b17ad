/// One reason why a save was refused.
public struct ValidationFailure: Equatable, Sendable, CustomStringConvertible {
    /// Which rule was broken. Later versions may add kinds.
    public struct Kind: Hashable, Sendable, CustomStringConvertible {
        /// The kind's name.
        public let description: String

        /// A required property has no value.
        public static let required: Kind = Kind(description: "required")
        /// A value is not of its attribute's type.
        public static let type: Kind = Kind(description: "type")
        /// A value is below its minimum or above its maximum.
        public static let range: Kind = Kind(description: "range")
        /// A value is too short or too long.
        public static let length: Kind = Kind(description: "length")
        /// A value does not match its pattern.
        public static let pattern: Kind = Kind(description: "pattern")
        /// A to-many has too few or too many members.
        public static let count: Kind = Kind(description: "count")
        /// Another object has the same values.
        public static let unique: Kind = Kind(description: "unique")
        /// A key differs from the object's id.
        public static let key: Kind = Kind(description: "key")
        /// A deleted object is still in use.
        public static let deny: Kind = Kind(description: "deny")
        /// A new link leads to an object that is not there.
        public static let missingTarget: Kind = Kind(description: "missingTarget")
        /// The object's own check threw.
        public static let custom: Kind = Kind(description: "custom")
        /// This device's role or read-only token does not allow the write.
        public static let forbidden: Kind = Kind(description: "forbidden")
        /// A sealed attribute cannot be written here, or its value is not properly sealed.
        public static let sealed: Kind = Kind(description: "sealed")
        /// The store's object changed since it was read, under the merge policy `error`.
        public static let mergeConflict: Kind = Kind(description: "mergeConflict")
    }

    /// Which rule was broken.
    public let kind: Kind
    /// The object.
    public let objectID: ObjectID
    /// The property, if the rule is about one; several are joined by commas.
    public let property: String?
    /// The value that broke the rule.
    public let value: JSONValue
    /// What is wrong, without the object and the property.
    public let reason: String

    package init(_ kind: Kind, _ object: ObjectID, property: String?, value: Bytes = .null, _ reason: String) {
        self.kind = kind
        objectID = object
        self.property = property
        self.value = JSONValue(canonical: value)
        self.reason = reason
    }

    /// The object, the property and the reason.
    public var description: String {
        guard let property else { return "\(objectID): \(reason)" }
        return "\(objectID), \(property.excerpt): \(reason)"
    }
}

extension TidemarkError {
    /// One error for all of a save's failures. The message lists the first of them.
    package init(_ code: Code = .validation, failures: [ValidationFailure]) {
        let maxListed = 20
        var lines = failures.prefix(maxListed).map(\.description)
        if failures.count > maxListed {
            lines.append("And \((failures.count - maxListed).grouped) more.")
        }
        lines.append("Nothing was saved.")
        self.init(code, lines.joined(separator: "\n"))
        self.failures = failures
    }

    /// The same error in other words.
    package func rewritten(_ message: String) -> TidemarkError {
        var error = TidemarkError(code, message)
        error.failures = failures
        return error
    }
}
