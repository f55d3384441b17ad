import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// The changes that an undo reverses, in a temporary table that gives them back object by object, the newest first.
///
/// Each change comes as two halves: the cells that it wrote, and those that it replaced, if there were any.
package struct StagedChanges {
    private let connection: Connection

    init(on connection: Connection) throws {
        self.connection = connection
        try connection.execute(
            """
            DROP TABLE IF EXISTS temp.tm_staged;
            CREATE TEMP TABLE tm_staged(
                entity, id, position, is_replaced, state,
                PRIMARY KEY(entity, id, position DESC, is_replaced DESC)) WITHOUT ROWID
            """)
    }

    /// `position` is the change's place in the hub's order.
    package func add(_ encodedState: Bytes, of key: ObjectKey, at position: Int, isReplaced: Bool) throws {
        try connection["INSERT OR IGNORE INTO temp.tm_staged VALUES (?, ?, ?, ?, ?)"].run([
            .text(key.entity), .text(key.id), .integer(position), SQLValue(isReplaced), .blob(encodedState),
        ])
    }

    func count() throws -> Int { try connection.integer("SELECT count(*) FROM temp.tm_staged WHERE NOT is_replaced") }

    /// Visits each change with the cells that it wrote and those that it replaced.
    func forEach(_ visit: (ObjectKey, _ written: ObjectState, _ replaced: ObjectState) throws -> Void) throws {
        let sql = """
            SELECT entity, id, position, is_replaced, state FROM temp.tm_staged
            ORDER BY entity, id, position DESC, is_replaced DESC
            """
        var replaced: (position: Int, state: ObjectState)?
        try connection[sql].scan { row in
            let state = try ObjectState(decoding: row.bytes(4))
            if row.integer(3) != 0 {
                replaced = (row.integer(2), state)
            } else {
                let earlier = replaced?.position == row.integer(2) ? replaced?.state : nil
                try visit(ObjectKey(entity: row.bytes(0), id: row.bytes(1)), state, earlier ?? ObjectState())
            }
            return true
        }
    }

    func includesDelete(of key: ObjectKey) throws -> Bool { try includes(key) { $0[CellName.deleted] != nil } }

    /// Whether any of the changes wrote such cells of an object.
    func includes(_ key: ObjectKey, where isWanted: (_ written: ObjectState) -> Bool) throws -> Bool {
        var isFound = false
        let sql = "SELECT state FROM temp.tm_staged WHERE entity = ? AND id = ? AND NOT is_replaced"
        try connection[sql].scan([.text(key.entity), .text(key.id)]) { row in
            isFound = isWanted(try ObjectState(decoding: row.bytes(0)))
            return !isFound
        }
        return isFound
    }

    func drop() throws { try connection.execute("DROP TABLE temp.tm_staged") }
}
