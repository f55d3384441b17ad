import TidemarkBase

/// The one tree that `#Predicate` and the text form both become. It is true or false, never unknown: as in Swift, nil
/// equals nil and is neither less nor greater than anything.
package indirect enum Condition: Sendable {
    case constant(Bool)
    case not(Condition)
    case all([Condition])
    case any([Condition])
    case compare(Operand, Comparison, Operand)
    case oneOf(Operand, [SQLValue])
    /// Whether a member of a to-many meets a condition, in which that member is the next scope.
    case exists(PropertyPath, Condition)

    /// Every path in it, at any depth.
    var paths: [PropertyPath] {
        switch self {
        case .constant: []
        case .not(let inner): inner.paths
        case .all(let parts), .any(let parts): parts.flatMap(\.paths)
        case .compare(let left, _, let right): left.paths + right.paths
        case .oneOf(let operand, _): operand.paths
        case .exists(let path, let inner): [path] + inner.paths
        }
    }

    /// Whether any path in it starts at this scope or one further out.
    package func reads(scopesThrough scope: Int) -> Bool { paths.contains { $0.scope <= scope } }
}

/// The way from an object to a value: along to-ones, to a property, and perhaps into its JSON.
package struct PropertyPath: Sendable {
    package enum End: Sendable {
        case id
        case property(Property)
        case undeclared
    }

    /// Whose path it is: 0 for the fetched object, and one more inside each `exists`.
    package var scope: Int
    /// The to-ones to follow, in order.
    package var hops: [Property] = []
    package var end: End = .id
    /// Member names inside JSON. For an undeclared property, the first is its name.
    package var members: [Bytes] = []

    package init(scope: Int = 0) { self.scope = scope }

    /// The declared property that it ends at, if any.
    package var property: Property? { if case .property(let property) = end { property } else { nil } }

    /// Whether one query may come to the same object by it many times, inside `depth` enclosing `exists`.
    package func mayRepeat(atDepth depth: Int) -> Bool { depth > 0 || !hops.isEmpty }

    package var type: AttributeType? {
        if case .id = end { return .string }
        guard let type = property?.columnType, !type.holdsJSON else { return nil }
        return type
    }
}

/// How two values are compared. The raw values are passed through SQL, and stored nowhere.
package enum Comparison: Int, Sendable {
    case equal, less, lessOrEqual, greater, greaterOrEqual
    case contains, beginsWith, endsWith
    case equalIgnoringCase, containsIgnoringCase, beginsWithIgnoringCase, endsWithIgnoringCase
    case equalIgnoringAccents, containsIgnoringAccents, beginsWithIgnoringAccents, endsWithIgnoringAccents

    /// Whether it looks at text, and not at the order of values.
    package var isTextual: Bool { rawValue >= Self.contains.rawValue }

    /// The same comparison without regard to case, if there is one.
    package var ignoringCase: Comparison? {
        switch self {
        case .equal: .equalIgnoringCase
        case .contains: .containsIgnoringCase
        case .beginsWith: .beginsWithIgnoringCase
        case .endsWith: .endsWithIgnoringCase
        default: nil
        }
    }

    /// The same comparison without regard to case and accents, if there is one.
    package var ignoringAccents: Comparison? {
        switch self {
        case .equal: .equalIgnoringAccents
        case .contains: .containsIgnoringAccents
        case .beginsWith: .beginsWithIgnoringAccents
        case .endsWith: .endsWithIgnoringAccents
        default: nil
        }
    }

    /// Values of different kinds are unequal and have no order. An array contains its elements.
    package func holds(_ left: SQLValue, _ right: SQLValue, as type: AttributeType?) -> Bool {
        if self == .contains, type == nil, case .blob(let json) = left, let elements = try? json.jsonElements() {
            return elements.contains { SQLValue(untyped: $0).compare(right) == 0 }
        }
        if isTextual {
            guard let text = left.text, let part = right.text else { return false }
            return holds(text, part)
        }
        let order = type?.compare(left, right) ?? left.compare(right)
        if self == .equal { return order == 0 }
        guard left.rank == right.rank, !left.isNull else { return false }
        switch self {
        case .less: return order < 0
        case .lessOrEqual: return order <= 0
        case .greater: return order > 0
        default: return order >= 0
        }
    }

    private func holds(_ givenText: Bytes, _ givenPart: Bytes) -> Bool {
        func folded(_ text: Bytes) -> Bytes {
            if rawValue >= Self.equalIgnoringAccents.rawValue { return text.withoutCaseAndAccents }
            return rawValue >= Self.equalIgnoringCase.rawValue ? Bytes(text.string.lowercased()) : text
        }
        let text = folded(givenText)
        let part = folded(givenPart)
        switch self {
        case .beginsWith, .beginsWithIgnoringCase, .beginsWithIgnoringAccents: return text.starts(with: part)
        case .endsWith, .endsWithIgnoringCase, .endsWithIgnoringAccents:
            return text.count >= part.count && text.slice(from: text.count - part.count) == part
        case .contains, .containsIgnoringCase, .containsIgnoringAccents: return text.contains(run: part)
        default: return text == part
        }
    }
}

extension SQLValue {
    /// What lies at these member names inside a JSON text, as a value of no declared type.
    package init(at members: some Sequence<Bytes>, in json: Bytes?) {
        var found = json
        for name in members {
            guard let object = found, object.isObject, let fields = try? object.jsonFields() else {
                self = .null
                return
            }
            found = fields[name]
        }
        self = found.map(SQLValue.init(untyped:)) ?? .null
    }
}
