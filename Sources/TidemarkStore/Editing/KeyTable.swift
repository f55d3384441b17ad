import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// A set of keys in the order in which they came. It lies in a temporary table, since a delete may reach every object of a store.
package final class KeyTable {
    private static let keysPerRead: Int = 2000

    package private(set) var count: Int = 0
    private let name: String
    private let connection: Connection

    private init(named name: String, on connection: Connection) {
        self.name = "temp." + name
        self.connection = connection
    }

    /// Lends an empty table to `body`. Tables that are in use at one time need different names.
    static func lend<Result>(named name: String, on connection: Connection, to body: (KeyTable) throws -> Result) throws
        -> Result
    {
        let table = KeyTable(named: name, on: connection)
        let result = try body(table)
        if table.count > 0 { try table.deleteRows() }
        return result
    }

    /// Returns whether the key is new.
    @discardableResult
    func insert(_ key: ObjectKey) throws -> Bool {
        if count == 0 {
            try connection["CREATE TABLE IF NOT EXISTS \(name)(entity, id, UNIQUE(entity, id))"].run()
            // A use that ended in an error has left its rows.
            try deleteRows()
        }
        let sql = "INSERT OR IGNORE INTO \(name)(rowid, entity, id) VALUES (?, ?, ?)"
        let inserted = try connection[sql].run([.integer(count + 1), .text(key.entity), .text(key.id)])
        count += inserted
        return inserted == 1
    }

    func contains(_ key: ObjectKey) throws -> Bool {
        guard count > 0 else { return false }
        let sql = "SELECT 1 FROM \(name) WHERE entity = ? AND id = ?"
        return try connection.integer(sql, [.text(key.entity), .text(key.id)]) == 1
    }

    /// Visits the keys in their order. `visit` may write, and the keys that it inserts are visited too.
    package func forEach(_ visit: (ObjectKey) throws -> Void) throws {
        let sql = "SELECT entity, id FROM \(name) WHERE rowid BETWEEN ? AND ? ORDER BY rowid"
        var visited = 0
        while visited < count {
            let last = min(visited + Self.keysPerRead, count)
            let keys = try connection[sql].all([.integer(visited + 1), .integer(last)]) { row in
                ObjectKey(entity: row.bytes(0), id: row.bytes(1))
            }
            try keys.forEach(visit)
            visited = last
        }
    }

    private func deleteRows() throws { try connection["DELETE FROM \(name)"].run() }
}
