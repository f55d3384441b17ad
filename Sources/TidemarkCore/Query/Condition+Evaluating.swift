/// An object that a condition can be asked about without SQL, such as one that is not saved.
package protocol QuerySubject {
    var queryID: Bytes { get }
    /// Its undeclared properties, as a JSON object.
    func undeclaredJSON() throws -> Bytes?
    func column(_ property: Property) throws -> SQLValue
    /// What a to-one or a to-many leads to.
    func related(by relationship: Property) throws -> [Self]
}

extension Condition {
    /// `scopes` has the object, then the member that each enclosing `exists` has reached.
    package func holds<Subject: QuerySubject>(for scopes: [Subject]) throws -> Bool {
        switch self {
        case .constant(let answer): return answer
        case .not(let inner): return try !inner.holds(for: scopes)
        case .all(let parts): return try parts.allSatisfy { try $0.holds(for: scopes) }
        case .any(let parts): return try parts.contains { try $0.holds(for: scopes) }
        case .compare(let left, let comparison, let right):
            return comparison.holds(
                try left.value(for: scopes), try right.value(for: scopes), as: left.type ?? right.type)
        case .oneOf(let operand, let values):
            let value = try operand.value(for: scopes)
            return values.contains { Comparison.equal.holds(value, $0, as: operand.type) }
        case .exists(let path, let inner):
            return try path.members(for: scopes).contains { try inner.holds(for: scopes + [$0]) }
        }
    }
}

extension Operand {
    package func value<Subject: QuerySubject>(for scopes: [Subject]) throws -> SQLValue {
        switch self {
        case .constant(let value): return value
        case .count(let path):
            return try path.subject(for: scopes) == nil ? .null : .integer(path.members(for: scopes).count)
        case .value(let path):
            guard let subject = try path.subject(for: scopes) else { return .null }
            switch path.end {
            case .id: return .text(subject.queryID)
            case .undeclared: return SQLValue(at: path.members, in: try subject.undeclaredJSON())
            case .property(let property):
                let column = try subject.column(property)
                return property.type == .json ? SQLValue(at: path.members, in: column.text) : column
            }
        }
    }
}

extension PropertyPath {
    fileprivate func subject<Subject: QuerySubject>(for scopes: [Subject]) throws -> Subject? {
        try hops.reduce(scopes[scope]) { subject, hop in try subject?.related(by: hop).first }
    }

    fileprivate func members<Subject: QuerySubject>(for scopes: [Subject]) throws -> [Subject] {
        try property.flatMap { try subject(for: scopes)?.related(by: $0) } ?? []
    }
}

extension Query {
    /// Sorts as SQL would.
    package func sorted<Subject: QuerySubject>(_ subjects: [Subject]) throws -> [Subject] {
        let keyed = try subjects.map { subject in (subject, try sorts.map { try $0.operand.value(for: [subject]) }) }
        return keyed.sorted { left, right in
            for (index, sort) in sorts.enumerated() {
                let order = (sort.operand.type ?? .string).compare(left.1[index], right.1[index])
                if order != 0 { return (order < 0) != sort.isDescending }
            }
            return left.0.queryID < right.0.queryID
        }.map(\.0)
    }
}
