import TidemarkBase

/// An object that a condition can be asked about without SQL, such as one that is not saved.
package protocol QuerySubject {
    var queryID: Bytes { get }
    /// Its undeclared properties, as a JSON object.
    func undeclaredJSON() throws -> Bytes?
    /// The value of an attribute, or the id in a to-one.
    func column(_ property: Property) throws -> SQLValue
    /// What a to-one or a to-many leads to.
    func related(by relationship: Property) throws -> [Self]
}

extension Condition {
    /// Whether it holds for one object. To ask about many, use a `matcher`.
    package func holds<Subject: QuerySubject>(for scopes: [Subject]) throws -> Bool {
        try Evaluation<Subject>.test(of: self, depth: scopes.count - 1)(.init(subjects: scopes))
    }

    /// A test for many objects, which goes through each to-many once however many of them lead to it. It remembers what
    /// it found there, so no object may change while it is in use.
    package func matcher<Subject: QuerySubject>(for type: Subject.Type) -> (Subject) throws -> Bool {
        let test = Evaluation<Subject>.test(of: self, depth: 0)
        return { try test(.init(subjects: [$0])) }
    }
}

extension Operand {
    /// Its value for one object.
    package func value<Subject: QuerySubject>(for scopes: [Subject]) throws -> SQLValue {
        try Evaluation<Subject>.reader(of: self, depth: scopes.count - 1)(.init(subjects: scopes))
    }
}

extension Query {
    /// Gives the values by which an object sorts. No object may change while it is in use.
    package func ranker<Subject: QuerySubject>(for type: Subject.Type) -> (Subject) throws -> [SQLValue] {
        let readers = sorts.map { (read: Evaluation<Subject>.reader(of: $0.operand, depth: 0), order: $0.order) }
        return { subject in try readers.map { $0.order.key(for: try $0.read(.init(subjects: [subject]))) } }
    }

    /// Whether one object comes before another, as in SQL.
    package func isInOrder(_ left: (rank: [SQLValue], id: Bytes), _ right: (rank: [SQLValue], id: Bytes)) -> Bool {
        for (index, sort) in sorts.enumerated() {
            let order = (sort.operand.type ?? .string).compare(left.rank[index], right.rank[index])
            if order != 0 { return (order < 0) != sort.isDescending }
        }
        return left.id < right.id
    }

    /// Sorts as SQL would.
    package func sorted<Subject: QuerySubject>(_ subjects: [Subject]) throws -> [Subject] {
        let rank = ranker(for: Subject.self)
        let ranked = try subjects.map { (subject: $0, position: (rank: try rank($0), id: $0.queryID)) }
        return ranked.sorted { isInOrder($0.position, $1.position) }.map(\.subject)
    }
}

/// Turns conditions and operands into closures. Each takes the scopes: the object, and then the member that each of the
/// `depth` enclosing `exists` has reached.
private enum Evaluation<Subject: QuerySubject> {
    struct Scopes {
        var subjects: [Subject]
        /// The element that each enclosing `countOfElements` has reached.
        var elements: [Bytes] = []

        func entering(_ member: Subject) -> Scopes { Scopes(subjects: subjects + [member], elements: elements) }
    }

    static func test(of condition: Condition, depth: Int) -> (Scopes) throws -> Bool {
        switch condition {
        case .constant(let answer):
            return { _ in answer }
        case .not(let inner):
            let inner = test(of: inner, depth: depth)
            return { try !inner($0) }
        case .all(let parts):
            let parts = parts.map { test(of: $0, depth: depth) }
            return { scopes in try parts.allSatisfy { try $0(scopes) } }
        case .any(let parts):
            let parts = parts.map { test(of: $0, depth: depth) }
            return { scopes in try parts.contains { try $0(scopes) } }
        case .compare(let left, let comparison, let right):
            let type = left.type ?? right.type
            let readLeft = reader(of: left, depth: depth)
            let readRight = reader(of: right, depth: depth)
            return { comparison.holds(try readLeft($0), try readRight($0), as: type) }
        case .oneOf(let operand, let choices):
            let read = reader(of: operand, depth: depth)
            return { scopes in
                let value = try read(scopes)
                return choices.contains { Comparison.equal.holds(value, $0, as: operand.type) }
            }
        case .exists(let path, let inner):
            let meets = test(of: inner, depth: depth + 1)
            let remembers = path.mayRepeat(atDepth: depth) && !inner.reads(scopesThrough: depth)
            let ask = askingMembers(of: path, remembers: remembers) { scopes, members in
                try members.contains { try meets(scopes.entering($0)) }
            }
            return { try ask($0) ?? false }
        }
    }

    static func reader(of operand: Operand, depth: Int) -> (Scopes) throws -> SQLValue {
        switch operand {
        case .constant(let value):
            return { _ in value }
        case .count(let path):
            let count = askingMembers(of: path, remembers: path.mayRepeat(atDepth: depth)) { $1.count }
            return { try count($0).map(SQLValue.integer) ?? .null }
        case .value(let path):
            return { try value(at: path, in: $0) }
        case .column(let path):
            return { scopes in try path.property.flatMap { try subject(at: path, in: scopes)?.column($0) } ?? .null }
        case .countOfMembers(let path, let inner):
            let meets = test(of: inner, depth: depth + 1)
            let remembers = path.mayRepeat(atDepth: depth) && !inner.reads(scopesThrough: depth)
            let count = askingMembers(of: path, remembers: remembers) { scopes, members in
                try members.count { try meets(scopes.entering($0)) }
            }
            return { try count($0).map(SQLValue.integer) ?? .null }
        case .countOfElements(let array, let inner):
            let read = reader(of: array, depth: depth)
            let meets = test(of: inner, depth: depth)
            return { scopes in
                let count = try read(scopes).jsonElements.count {
                    try meets(Scopes(subjects: scopes.subjects, elements: scopes.elements + [$0]))
                }
                return .integer(count)
            }
        case .element(let depth):
            return { .text($0.elements[depth]) }
        case .computed(let computation):
            let readers = computation.inputs.map { reader(of: $0, depth: depth) }
            return { scopes in computation.function(try readers.map { try $0(scopes) }) }
        }
    }

    /// Returns a closure that asks about the members of the to-many at `path`, and gives nil where a to-one on the
    /// way leads nowhere. If it `remembers`, it asks once for each object that has the to-many.
    private static func askingMembers<Answer>(
        of path: PropertyPath, remembers: Bool, _ ask: @escaping (Scopes, _ members: [Subject]) throws -> Answer
    ) -> (Scopes) throws -> Answer? {
        var answers: [Bytes: Answer] = [:]
        return { scopes in
            guard let owner = try subject(at: path, in: scopes) else { return nil }
            if let known = answers[owner.queryID] { return known }
            let answer = try ask(scopes, path.property.map(owner.related) ?? [])
            if remembers { answers[owner.queryID] = answer }
            return answer
        }
    }

    private static func value(at path: PropertyPath, in scopes: Scopes) throws -> SQLValue {
        guard let subject = try subject(at: path, in: scopes) else { return .null }
        switch path.end {
        case .id: return .text(subject.queryID)
        case .undeclared: return SQLValue(at: path.members, in: try subject.undeclaredJSON())
        case .property(let property):
            let column = try subject.column(property)
            return property.columnType.holdsJSON ? SQLValue(at: path.members, in: column.text) : column
        }
    }

    private static func subject(at path: PropertyPath, in scopes: Scopes) throws -> Subject? {
        var subject = scopes.subjects[path.scope]
        for hop in path.hops {
            guard let next = try subject.related(by: hop).first else { return nil }
            subject = next
        }
        return subject
    }
}
