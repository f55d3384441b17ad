import TidemarkBase
import TidemarkModel
import TidemarkSQLite

/// Drops the indexes of a table's attributes and to-ones while an import or a batch writes many of its rows. Building one from all rows at once takes a
/// fraction of the time that adding to it at random places does.
///
/// Whatever looks a row up by one of them calls `rebuild` first, and so does `Transaction.settle`.
final class SuspendedIndexes {
    private static let minWrites: Int = 4000

    private unowned let snapshot: Snapshot
    /// By the number of the entity, how many more writes it takes until its indexes go. They go once at most.
    private var writesToGo: [Int: Int] = [:]
    /// The statements that make the dropped indexes again.
    private var creations: [String] = []

    init(for snapshot: Snapshot) { self.snapshot = snapshot }

    /// The indexes go once half as many rows are written as the table had. So building them again costs no more than a few times what
    /// those writes cost, however large the table is. No statement may be running.
    func noteWrites(_ count: Int, of entity: Entity) throws {
        let remaining = try writesToGo[entity.number] ?? max(Self.minWrites, committedRows(of: entity) / 2)
        writesToGo[entity.number] = remaining - count
        guard remaining > 0, remaining <= count else { return }
        let sql = "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = ? AND sql IS NOT NULL"
        let prefix = "tm_\(entity.name)_"
        for (name, creation) in try snapshot.connection[sql].all(
            [SQLValue(entity.name)], { ($0.string(0), $0.string(1)) })
        {
            // The layout numbers them, unlike those of the key and of what is unsent.
            guard name.hasPrefix(prefix), Int(name.dropFirst(prefix.count)) != nil else { continue }
            try snapshot.connection.execute("DROP INDEX " + name.sqlName)
            creations.append(creation)
        }
    }

    func rebuild() throws {
        guard !creations.isEmpty else { return }
        try snapshot.connection.sortingInLittleMemory(exchange(&creations, with: []).joined(separator: ";"))
    }

    private func committedRows(of entity: Entity) throws -> Int {
        try snapshot.connection.integer("SELECT visible FROM tm_entities WHERE name = ?", [.text(entity.originalName)])
    }
}
