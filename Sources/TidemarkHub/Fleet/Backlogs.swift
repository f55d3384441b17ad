import TidemarkBase
import TidemarkProtocol

/// Counts the changes that devices with roles have yet to pull, as of one commit of their space.
///
/// Only what is in a device's scope counts. Devices share most terms, so it asks the index once for each.
struct Backlogs {
    private struct Question: Hashable {
        let term: Term
        let cursor: Int
    }

    private let space: any SpaceReader
    private let rules: SpaceRules?
    /// It stops counting a term's changes here.
    private let limit: Int
    private var latestByTerm: [Term: Int] = [:]
    private var counts: [Question: Int] = [:]

    /// Damaged rules count as none, since the fleet is wanted most when something is wrong.
    init(in space: any SpaceReader, countingUpTo limit: Int) {
        self.space = space
        self.limit = limit
        rules = space.storedRules.flatMap { try? SpaceRules(stored: $0) }
    }

    /// Nil if the rules lack the token's role. A change that matches by two values counts twice.
    mutating func changes(for grant: Grant, after cursor: Int, at now: Instant) throws -> Int? {
        guard let assignment = grant.assignment, let rights = rules?.rights(of: assignment) else { return nil }
        let allChanges = space.head.position - cursor
        guard allChanges > 0 else { return 0 }
        let request = HubRequest(.wait, cursor: cursor, checkpoints: [])
        let viewer = Viewer(rights, of: grant, asking: request, in: space.name, at: now)
        var total = 0
        for term in viewer.terms where term != viewer.ownTerm {
            total += try changes(Question(term: term, cursor: cursor))
        }
        return min(total, allChanges)
    }

    private mutating func changes(_ question: Question) throws -> Int {
        if let count = counts[question] { return count }
        let latest =
            try latestByTerm[question.term] ?? ScopeIndex(tables: space.tables).latestPosition(of: [question.term])
        latestByTerm[question.term] = latest
        guard latest > question.cursor else { return 0 }
        var count = 0
        for table in [ScopeIndex.matchesTable, ScopeIndex.departuresTable] {
            let sql =
                "SELECT count(*) FROM (SELECT 1 FROM \(table) WHERE term = $1 AND position > $2 LIMIT $3) AS later"
            let rows = try space.tables.run(sql, [question.term, question.cursor, limit].map(SQLValue.integer))
            count += rows.first?[0].integer ?? 0
        }
        counts[question] = count
        return count
    }
}
