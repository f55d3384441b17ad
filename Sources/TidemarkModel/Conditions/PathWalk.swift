import TidemarkBase

/// Turns property names into a path, one at a time, and builds conditions on where it has come to.
///
/// A step past a to-many asks about any of its members, so `tags.name == 'red'` holds if one tag is red.
package struct PathWalk: Sendable {
    /// Says which undeclared names an entity's objects have, so that a misspelling is an error and not an empty result.
    package typealias UndeclaredNames = (_ entity: Bytes, _ wanted: Bytes) throws -> [String]

    package private(set) var path: PropertyPath
    /// The to-manys that it has stepped past, outermost first.
    private var crossed: [PropertyPath] = []
    /// The entity whose property the next step names.
    private var entityName: Bytes
    private var entity: Entity?
    private var isCount: Bool = false
    /// The steps so far with dots between them, for messages.
    private var text: String = ""

    package init(entityName: Bytes, entity: Entity?, scope: Int = 0) {
        self.entityName = entityName
        self.entity = entity
        path = PropertyPath(scope: scope)
    }

    /// The to-many that it has come to, if any.
    package var toMany: Property? {
        guard !isCount, let property = path.property, property.isMany else { return nil }
        return property
    }

    /// Whether it began where `other` did and has gone on from there.
    package func extends(_ other: PathWalk) -> Bool {
        path.scope == other.path.scope && text.hasPrefix(other.text + ".")
    }

    /// Goes on to a property, a member of a JSON value, `@id` or `@count`.
    package mutating func step(_ name: String, undeclared: UndeclaredNames? = nil) throws {
        defer { text += (text.isEmpty ? "" : ".") + name }
        if name == "@count", toMany != nil {
            isCount = true
            return
        }
        guard name != "@count", !isCount else {
            throw Self.fault("only a to-many has a @count, and nothing follows it.")
        }
        if let property = path.property, property.type == nil { cross(property) }
        if case .id = path.end {
            try step(toProperty: name, undeclared: undeclared)
        } else if let type = path.type {
            throw Self.fault("\(text.quoted) is \(type.expectation), and has no \(name.quoted).")
        } else {
            path.members.append(Bytes(name))
        }
    }

    /// Moves to the object, or the members, that a relationship leads to.
    private mutating func cross(_ relationship: Property) {
        if relationship.isMany {
            crossed.append(path)
            path = PropertyPath(scope: path.scope + 1)
        } else {
            path.hops.append(relationship)
            path.end = .id
        }
        entityName = relationship.target.presentName
        entity = relationship.target
    }

    /// `id` means the object's id unless it has a property of that name.
    private mutating func step(toProperty name: String, undeclared: UndeclaredNames?) throws {
        if name == "@id" { return }
        if let property = entity?.property(named: Bytes(name)) {
            path.end = .property(property)
            return
        }
        let others = try undeclared?(entityName, Bytes(name)) ?? []
        let nothingIsKnown = entity == nil && others.isEmpty
        guard others.contains(name) || nothingIsKnown else {
            if name == "id" { return }
            let known = (entity?.properties.map(\.name) ?? []) + others
            let withSpace = known.first { $0.hasPrefix(name + " ") }
            let hint =
                withSpace.map { " Write a name with spaces in backticks, as `\($0.excerpt)`." }
                ?? name.suggestion(among: known)
            throw Self.fault("\(entityName.string.excerpt) has no property \(name.quoted).\(hint)")
        }
        path.end = .undeclared
        path.members = [Bytes(name)]
    }

    /// The single value that it has come to.
    package func operand() throws -> Operand {
        guard crossed.isEmpty, toMany == nil else {
            throw Self.fault("\(text.quoted) has many values. Use one, or its @count.")
        }
        return innermost
    }

    /// The condition that compares what it has come to with a constant. A to-many can only contain an id.
    package func compare(_ comparison: Comparison, _ json: Bytes) throws -> Condition {
        if toMany != nil {
            guard comparison == .contains else {
                throw Self.fault("\(text.quoted) has many values. Use CONTAINS with an id, or its @count.")
            }
            var members = self
            try members.step("@id")
            return try members.compare(.equal, json)
        }
        if comparison.isTextual, let type = innermost.type {
            guard [.string, .url, .uuid, .date].contains(type), json.isString else {
                throw Self.fault(
                    "this compares text, but \(text.quoted) is \(type.expectation) and the value is \(json.string.excerpt)."
                )
            }
            return enclosing(.compare(innermost, comparison, .constant(.text(json.unquoted))))
        }
        return enclosing(.compare(innermost, comparison, .constant(try constant(json))))
    }

    /// The condition that compares two single values of the same object.
    package func compare(_ comparison: Comparison, _ other: PathWalk) throws -> Condition {
        let left = try operand()
        let right = try other.operand()
        let alike: [Set<AttributeType?>] = [[nil, .integer, .double], [nil, .string, .url, .uuid]]
        let areAlike = alike.contains { $0.isSuperset(of: [left.type, right.type]) }
        guard left.type == right.type || areAlike else {
            throw Self.fault("\(text.quoted) and \(other.text.quoted) have different types.")
        }
        return .compare(left, comparison, right)
    }

    /// The condition that what it has come to equals one of these constants.
    package func oneOf(_ values: [Bytes]) throws -> Condition {
        guard toMany == nil else { throw Self.fault("\(text.quoted) has many values. Use CONTAINS with an id.") }
        return enclosing(.oneOf(innermost, try values.map(constant)))
    }

    package static func fault(_ message: String) -> TidemarkError { TidemarkError(.usage, message) }

    private var innermost: Operand { isCount ? .count(path) : .value(path) }

    /// Wraps a condition in an `exists` for each to-many that was crossed.
    private func enclosing(_ condition: Condition) -> Condition {
        crossed.reversed().reduce(condition) { .exists($1, $0) }
    }

    /// Reads a constant as the column that it is compared with would hold it.
    private func constant(_ json: Bytes) throws -> SQLValue {
        guard let type = innermost.type, !json.isNull else { return SQLValue(untyped: json) }
        let endsAtID = !isCount && path.property?.type == nil
        if endsAtID, let id = json.asID {
            let owner = path.property?.target ?? entity
            return .text(owner?.canonicalID(id) ?? id)
        }
        if type == .integer, json.isNumber { return SQLValue(untyped: json) }
        if type == .string, json.isNumber { return .text(json) }
        guard let value = type.read(json) else {
            throw Self.fault("\(text.quoted) is \(type.expectation), and \(json.string.excerpt) is not.")
        }
        return value.column
    }
}
