import TidemarkCore
import TidemarkSQLite

/// The store as of one commit. It is valid only inside the closure that it is lent to.
package class Snapshot {
    package let replica: UInt64
    /// The number of the latest change.
    package internal(set) var lastChange: Int
    let connection: Connection
    let entities: NameTable
    let authors: NameTable
    let looseTable: ObjectTable

    init(on connection: Connection) throws {
        let state = try connection["SELECT replica, last_change FROM tm_state"].first { ($0.bits(0), $0.integer(1)) }
        guard let state else { throw connection.damaged("tm_state is empty") }
        (replica, lastChange) = state
        self.connection = connection
        entities = NameTable("tm_entities", on: connection)
        authors = NameTable("tm_authors", on: connection)
        looseTable = ObjectTable(on: connection, entities: entities)
    }

    /// Every table that holds objects.
    var tables: [ObjectTable] { [looseTable] }

    /// The object with this key, visible or not.
    package func load(_ key: ObjectKey) throws -> StoredObject? {
        try looseTable.load(key)
    }

    /// How many objects each entity shows, sorted by name, without the entities that show none.
    package func counts() throws -> [(entity: Bytes, count: Int)] {
        try connection["SELECT name, visible FROM tm_entities WHERE visible > 0 ORDER BY name"].all {
            ($0.bytes(0), $0.integer(1))
        }
    }

    /// What the object shows, as a JSON object, or nil if it is not visible.
    package func values(of key: ObjectKey) throws -> Bytes? {
        try load(key).flatMap { $0.standing.isVisible ? LooseCells($0.state.cells).json ?? "{}" : nil }
    }

    /// Visits the visible objects of an entity in the order of their ids.
    package func scanValues(of entity: Bytes, _ visit: (_ id: Bytes, _ values: Bytes) throws -> Void) throws {
        guard let number = try entities.existingNumber(of: entity) else { return }
        let sql = "SELECT tm_id, tm_extra FROM tm_objects WHERE tm_entity = ? AND tm_visible ORDER BY tm_id"
        try connection[sql].scan([.integer(number)]) { row in
            try visit(row.bytes(0), row.isNull(1) ? "{}" : row.bytes(1))
            return true
        }
    }
}
