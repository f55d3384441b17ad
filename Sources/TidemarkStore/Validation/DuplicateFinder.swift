import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Finds which of the rows that were inserted in bulk share the values of a unique list with another. Only those are then
/// checked one by one.
final class DuplicateFinder {
    private struct Inserts {
        let entity: Entity
        /// The latest change before the first of them.
        let start: Int
        var count: Int = 0
    }

    /// Reading a whole index costs about this much less for each row than looking one row up in it.
    private static let rowsPerLookup: Int = 8

    private let snapshot: Snapshot
    /// By the number of the entity.
    private var inserts: [Int: Inserts] = [:]

    init(in snapshot: Snapshot) { self.snapshot = snapshot }

    /// Call it just after the rows have gone in.
    func noteInserts(_ count: Int, of entity: Entity) {
        guard !entity.unique.isEmpty else { return }
        inserts[entity.number, default: Inserts(entity: entity, start: snapshot.lastChange - count)].count += count
    }

    func queueChecks(in queue: MaintenanceQueue) throws {
        for inserts in exchange(&inserts, with: [:]).values {
            let layout = snapshot.layout(of: inserts.entity)
            for list in inserts.entity.unique {
                let test = try isMuchOfFamily(inserts.count, list.scope) ? isAmongDuplicates(list) : hasTwin(list)
                let sql = "SELECT \(layout.id) FROM \(layout.name) own WHERE tm_change > ? AND (\(test))"
                try snapshot.connection[sql].scan([.integer(inserts.start)]) { row in
                    try queue.add(.check, ObjectKey(entity: inserts.entity.originalName, id: row.bytes(0)))
                    return true
                }
            }
        }
    }

    private func isMuchOfFamily(_ count: Int, _ scope: Entity) throws -> Bool {
        let names = scope.family.map(\.originalName)
        let committed = try snapshot.counts().filter { names.contains($0.original) }.reduce(0) { $0 + $1.count }
        return count * Self.rowsPerLookup > committed
    }

    private func isAmongDuplicates(_ list: BreachFinder.UniqueList) -> String {
        let named = columns(of: list, in: "other").enumerated().map { "\($1) AS c\($0)" }.joined(separator: ", ")
        let names = list.properties.indices.map { "c\($0)" }.joined(separator: ", ")
        let all = list.scope.family.map { "SELECT \(named) FROM \(snapshot.layout(of: $0).name) other" }.joined(
            separator: " UNION ALL ")
        let own = columns(of: list, in: "own").joined(separator: ", ")
        return "(\(own)) IN (SELECT \(names) FROM (\(all)) GROUP BY \(names) HAVING count(*) > 1)"
    }

    private func hasTwin(_ list: BreachFinder.UniqueList) -> String {
        let isAlike = zip(columns(of: list, in: "other"), columns(of: list, in: "own")).map { "\($0) = \($1)" }.joined(
            separator: " AND ")
        return list.scope.family.map { entity in
            "EXISTS (SELECT 1 FROM \(snapshot.layout(of: entity).name) other WHERE \(isAlike) AND other.tm_change != own.tm_change)"
        }.joined(separator: " OR ")
    }

    private func columns(of list: BreachFinder.UniqueList, in alias: String) -> [String] {
        list.properties.map { TableLayout.comparable("\(alias).\($0.name.sqlName)", as: $0.type) }
    }
}
