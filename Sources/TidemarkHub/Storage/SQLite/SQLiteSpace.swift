import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// One space inside an open transaction.
///
/// A row's key, its slot, is the space's number above its position. So each space is one stretch of the table, in
/// commit order, without an index.
final class SQLiteSpace: SpaceWriter {
    private static let positionBits: Int = 42

    let name: String
    let head: Checkpoint
    let storedRules: Bytes?
    /// Whether this transaction has erased values, which must then leave the log too.
    private(set) var hasErased: Bool = false
    private let number: Int
    private let connection: Connection
    /// The slot of position 0 in this space.
    private var base: Int { number << Self.positionBits }

    init(named name: String, on connection: Connection) throws {
        self.name = name
        self.connection = connection
        let rules = connection.format >= 2 ? "rules" : "NULL"
        let sql = "SELECT number, head, token, \(rules) FROM tidemark_spaces WHERE name = ?"
        let found = try connection[sql].first([SQLValue(name)]) { row in
            let head = Checkpoint(position: row.integer(1), token: row.bits(2))
            return (number: row.integer(0), head: head, rules: row.isNull(3) ? nil : row.bytes(3))
        }
        // No space has the number 0, so one that is not there reads as empty.
        number = found?.number ?? 0
        head = found?.head ?? .start
        storedRules = found?.rules
    }

    var hasHistory: Bool { connection.format >= 2 }
    var tables: SpaceTables { SpaceTables(space: .integer(number), run: connection.rows) }

    func setRules(_ text: Bytes) throws {
        let sql = "UPDATE tidemark_spaces SET rules = ?, indexed = head WHERE number = ?"
        try connection[sql].run([.text(text), .integer(number)])
        try connection.announceChangeOfAccess()
    }

    func tokenOfCommit(from position: Int) throws -> UInt64? {
        try connection["SELECT token FROM tidemark_commits WHERE slot >= ? ORDER BY slot LIMIT 1"]
            .first([.integer(base + position)]) { $0.bits(0) }
    }

    func scanEntries(
        _ positions: ClosedRange<Int>, skippingDisplaced: Bool, _ visit: (ObjectKey, VersionEntry) throws -> Bool
    ) throws {
        // SQLite knows the length of a blob without reading it.
        let sql = """
            SELECT slot, length(state), displaced,
                CASE WHEN length(state) <= \(VersionEntry.bytesInScan) THEN state END, entity, id
            FROM tidemark_versions WHERE slot BETWEEN ? AND ?
                \(skippingDisplaced ? "AND NOT displaced" : "") ORDER BY slot
            """
        let last = min(positions.upperBound, head.position)
        try connection[sql].scan([.integer(base + positions.lowerBound), .integer(base + last)]) { row in
            try visit(ObjectKey(entity: row.bytes(4), id: row.bytes(5)), entry(in: row))
        }
    }

    func entries(of keys: [ObjectKey]) throws -> [[VersionEntry]] {
        let sql = """
            SELECT slot, length(state), displaced,
                CASE WHEN NOT displaced AND length(state) <= \(VersionEntry.bytesInLookup) THEN state END
            FROM tidemark_versions WHERE space = ? AND entity = ? AND id = ? ORDER BY slot
            """
        let finding = try connection[sql]
        return try keys.map { try finding.all([.integer(number), .text($0.entity), .text($0.id)], entry) }
    }

    func versions(at positions: [Int]) throws -> [Int: (key: ObjectKey, entry: VersionEntry)] {
        let sql = """
            SELECT slot, length(state), displaced,
                CASE WHEN length(state) <= \(VersionEntry.bytesInLookup) THEN state END, entity, id
            FROM tidemark_versions WHERE slot = ?
            """
        let finding = try connection[sql]
        var versions: [Int: (key: ObjectKey, entry: VersionEntry)] = [:]
        for position in positions {
            versions[position] = try finding.first([.integer(base + position)]) { row in
                (ObjectKey(entity: row.bytes(4), id: row.bytes(5)), entry(in: row))
            }
        }
        return versions
    }

    func state(at position: Int) throws -> Bytes? {
        try connection["SELECT state FROM tidemark_versions WHERE slot = ?"].first([.integer(base + position)]) {
            $0.bytes(0)
        }
    }

    func room() throws -> DiskRoom { try DiskRoom(on: connection) }

    func removeDisplaced(at positions: [Int]) throws -> Bool {
        let removing = try connection["DELETE FROM tidemark_versions WHERE slot = ? AND displaced"]
        var removed = 0
        // The slot of a position past the head could lie in another space.
        for position in positions where position <= head.position {
            removed += try removing.run([.integer(base + position)])
        }
        return removed > 0
    }

    func replace(_ positions: [Int], with versions: [Version]) throws {
        let removing = try connection["DELETE FROM tidemark_versions WHERE slot = ?"]
        for position in positions { try removing.run([.integer(base + position)]) }
        let adding = try connection["INSERT INTO tidemark_versions VALUES (?, ?, ?, ?, ?, ?)"]
        for version in versions {
            try adding.run([
                .integer(base + version.position), .integer(number), .text(version.key.entity), .text(version.key.id),
                .integer(version.isDisplaced ? 1 : 0), .blob(version.state),
            ])
        }
    }

    func noteErasure() { hasErased = true }

    func advance(to head: Checkpoint) throws {
        let token = SQLValue(bits: head.token)
        // `changed` numbers the commits of all spaces, so that an observer finds the latest ones.
        let update = """
            UPDATE tidemark_spaces
            SET head = ?1, token = ?2, changed = 1 + (SELECT max(changed) FROM tidemark_spaces),
                indexed = CASE WHEN rules IS NOT NULL THEN ?1 END,
                files_indexed = CASE WHEN files_indexed = head THEN ?1 ELSE files_indexed END
            WHERE number = ?3
            """
        try connection[update].run([.integer(head.position), token, .integer(number)])
        let insert = "INSERT INTO tidemark_commits VALUES (?, ?)"
        try connection[insert].run([.integer(base + head.position), token])
    }

    /// Reads a row that starts with the slot, the size, whether it is displaced, and a small state.
    private func entry(in row: SQLRow) -> VersionEntry {
        VersionEntry(
            position: row.integer(0) - base, size: row.integer(1), isDisplaced: row.integer(2) != 0,
            smallState: row.isNull(3) ? nil : row.bytes(3))
    }
}
