import TidemarkCore
import TidemarkSQLite

/// The rows of one table as stored objects. It holds prepared statements, so it lives no longer than its transaction.
final class ObjectTable {
    let sqlName: String = "tm_objects"
    private let connection: Connection
    private let entities: NameTable
    private var finding: Statement?
    private var inserting: Statement?

    init(on connection: Connection, entities: NameTable) {
        self.connection = connection
        self.entities = entities
    }

    private var selection: String {
        "SELECT tm_change, tm_id, tm_pending, tm_unsent, tm_clock, tm_extra, tm_entity FROM \(sqlName)"
    }

    func load(_ key: ObjectKey) throws -> StoredObject? {
        guard let entity = try entities.existingNumber(of: key.entity) else { return nil }
        let statement = try finding ?? connection[selection + " WHERE tm_entity = ? AND tm_id = ?"]
        finding = statement
        return try statement.first([.integer(entity), .text(key.id)], decode)
    }

    /// Visits the objects that `clauses` select while `visit` returns true.
    func scan(_ clauses: String, _ values: [SQLValue], _ visit: (StoredObject) throws -> Bool) throws {
        try connection["\(selection) \(clauses)"].scan(values) { try visit(decode($0)) }
    }

    /// Returns false, and writes nothing, if the table has a row for this key.
    func insert(_ object: StoredObject) throws -> Bool {
        let loose = LooseCells(object.state.cells)
        let statement = try inserting ?? connection["INSERT OR IGNORE INTO \(sqlName) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"]
        inserting = statement
        let changed = try statement.run([
            .integer(object.change), .text(object.key.id), object.pendingSince.map(SQLValue.integer) ?? .null,
            object.pendingSince.flatMap { _ in UnsentCells.pack(object.state.cells) }.map(SQLValue.blob) ?? .null,
            .blob(PackedClock.pack(object, columnMask: [], innerCells: loose.inner)),
            loose.json.map(SQLValue.text) ?? .null, .integer(try entities.number(of: object.key.entity)),
            .integer(object.standing.isVisible ? 1 : 0),
        ])
        return changed == 1
    }

    func remove(change: Int) throws {
        try connection["DELETE FROM \(sqlName) WHERE tm_change = ?"].run([.integer(change)])
    }

    private func decode(_ row: SQLRow) throws -> StoredObject {
        var object = StoredObject(key: ObjectKey(entity: try entities.name(of: row.integer(6)), id: row.bytes(1)))
        object.change = row.integer(0)
        do {
            let clock = try PackedClock(row.bytes(4), into: &object)
            try LooseCells.read(
                json: row.isNull(5) ? nil : row.bytes(5), inner: clock.innerCells, into: &object.state.cells)
            try clock.stamp(&object.state.cells)
            if !row.isNull(2) {
                object.pendingSince = row.integer(2)
                try UnsentCells.unpack(row.isNull(3) ? nil : row.bytes(3), into: &object.state.cells)
            }
        } catch {
            throw connection.damaged("the row of \(object.key): \(error.reason)")
        }
        return object
    }
}
