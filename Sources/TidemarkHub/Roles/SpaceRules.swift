import TidemarkBase
import TidemarkOS
import TidemarkRoles

/// A space's rules as the hub stores them.
package struct SpaceRules: Sendable {
    package let book: RuleBook
    /// What the space's objects are indexed by.
    let facets: Facets
    /// For each role, a number that changes whenever its rules do. Devices of the other roles need not start again.
    private let revisions: [String: Int]

    /// The rules that follow `earlier` ones. A role that has changed gets `revision`.
    init(_ book: RuleBook, after earlier: SpaceRules?, revision: Int) {
        var revisions: [String: Int] = [:]
        for (name, role) in book.roles {
            let isUnchanged = earlier?.book.roles[name] == role
            revisions[name] = isUnchanged ? earlier?.revisions[name] : revision
        }
        self.init(book, revisions: revisions)
    }

    /// Reads what `stored` wrote.
    init(stored text: Bytes) throws(TidemarkError) {
        let json = JSONValue(canonical: text)
        guard let file = json["file"], let members = json["revisions"]?.members,
            let book = try? RuleBook(text: file.json, name: "The stored rules")
        else {
            throw TidemarkError(
                .store, "The hub's rules are damaged. Apply them again with 'tidemark hub rules apply'.")
        }
        let revisions = members.map { ($0.name, $0.value.integer ?? 0) }
        self.init(book, revisions: Dictionary(revisions) { _, later in later })
    }

    private init(_ book: RuleBook, revisions: [String: Int]) {
        self.book = book
        self.revisions = revisions
        facets = Facets(of: book)
    }

    var stored: Bytes {
        let members = revisions.sorted { $0.key < $1.key }.map { (name: $0.key, value: JSONValue($0.value)) }
        let json: JSONValue = ["file": book.json, "revisions": JSONValue(members: members)]
        return json.json
    }

    /// Nil if there is no such role.
    package func rights(of assignment: Assignment) -> Rights? {
        guard let role = book.roles[assignment.role] else { return nil }
        return Rights(assignment, rules: role, revision: revisions[assignment.role] ?? 0)
    }
}

/// Keeps the rules of recent requests parsed. Each request reads their text in its own transaction, so none is out of date.
final class RulesCache: Sendable {
    private static let maxBytes: Int = 4 << 20

    private let byText: Locked<[Bytes: SpaceRules]> = Locked([:])

    /// Nil if the space has no rules.
    func rules(of space: any SpaceReader) throws -> SpaceRules? {
        guard let text = space.storedRules else { return nil }
        if let known = byText.with({ $0[text] }) { return known }
        let rules = try SpaceRules(stored: text)
        byText.with { cache in
            if cache.keys.reduce(text.count, { $0 + $1.count }) > Self.maxBytes { cache = [:] }
            cache[text] = rules
        }
        return rules
    }
}
