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
        case .compare(let left, _, let right): [left.path, right.path].compactMap { $0 }
        case .oneOf(let operand, _): [operand.path].compactMap { $0 }
        case .exists(let path, let inner): [path] + inner.paths
        }
    }

    /// Whether any path in it starts at this scope or one further out.
    package func reads(scopesThrough scope: Int) -> Bool { paths.contains { $0.scope <= scope } }
}

/// One side of a comparison: the value at a path, the number of a to-many's members, or a constant.
package enum Operand: Sendable {
    case value(PropertyPath)
    case count(PropertyPath)
    case constant(SQLValue)

    /// Nil for a constant, and for a value that may be any JSON.
    package var type: AttributeType? {
        switch self {
        case .value(let path): path.type
        case .count: .integer
        case .constant: nil
        }
    }

    package var path: PropertyPath? {
        switch self {
        case .value(let path), .count(let path): path
        case .constant: nil
        }
    }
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

/// What to fetch.
package struct Query: Sendable {
    package struct Sort: Sendable {
        package let operand: Operand
        package let isDescending: Bool
        /// Whether text goes by its `naturalSortKey`.
        package let isNatural: Bool

        package init(_ operand: Operand, isDescending: Bool, isNatural: Bool = false) {
            self.isNatural = isNatural
            self.operand = operand
            self.isDescending = isDescending
        }
    }

    /// The entity's present name, and its declaration if it has one.
    package let entityName: Bytes
    package let entity: Entity?
    package var condition: Condition = .constant(true)
    /// What to search for, as `searchWords` gives it. Each must be the start of one of an object's words.
    package var words: Bytes = ""
    /// Ties go by id. With no sort, limit or offset, the order is whatever is quickest.
    package var sorts: [Sort] = []
    package var limit: Int?
    package var offset: Int = 0

    package init(entityName: Bytes, in model: Model?) {
        self.entityName = entityName
        entity = model?.entity(named: entityName)
    }

    /// Whether the result must come in a defined order.
    package var isOrdered: Bool { !sorts.isEmpty || limit != nil || offset > 0 }

    /// The relationships that the condition and the sorts follow.
    package var relationships: [Property] {
        var relationships: [Property] = []
        for path in condition.paths + sorts.compactMap(\.operand.path) {
            relationships += path.hops
            if let end = path.property, end.type == nil { relationships.append(end) }
        }
        return relationships
    }
}

extension SQLValue {
    /// What a natural sort compares. Only text differs from itself.
    package var inNaturalOrder: SQLValue { text.map { .blob($0.naturalSortKey) } ?? self }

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
