import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// One space inside an open transaction.
///
/// A version's `key` is the space's number, the entity and the id in one value. So each lookup has only one index to
/// choose, whatever the planner knows of the table.
final class PostgresSpace: SpaceWriter {
    /// A scan fetches a page of about this many bytes of states at a time.
    private static let scanBytes: Int = 4 << 20

    let name: String
    let head: Checkpoint
    let storedRules: Bytes?
    let hasHistory: Bool
    /// The head after this transaction, if it has advanced.
    private(set) var newHead: Checkpoint?
    private let number: Int
    private let connection: PostgresConnection

    /// With `locking`, it creates the space if need be, and keeps other writers out of it until the
    /// transaction ends. `format` is the database's, which on a standby may be an earlier one.
    init(named name: String, on connection: PostgresConnection, format: Int, locking: Bool) throws {
        let rules = format >= 2 ? "rules" : "NULL::text"
        let lock = locking ? " FOR UPDATE" : ""
        let sql = "SELECT number, head, token, \(rules) FROM tidemark_spaces WHERE name = $1" + lock
        var row = try connection.rows(sql, [SQLValue(name)]).first
        if row == nil, locking {
            try connection.rows(
                "INSERT INTO tidemark_spaces(name) VALUES ($1) ON CONFLICT DO NOTHING", [SQLValue(name)])
            row = try connection.rows(sql, [SQLValue(name)]).first
        }
        self.name = name
        self.connection = connection
        storedRules = row?[3].bytes
        hasHistory = format >= 2
        if let row {
            number = row[0].integer ?? 0
            head = Self.checkpoint(position: row[1], token: row[2])
        } else {
            // No space has the number 0, so one that is not there reads as empty.
            number = 0
            head = .start
        }
    }

    var tables: SpaceTables { SpaceTables(space: .integer(number), run: connection.rows) }

    func setRules(_ text: Bytes) throws {
        let sql = "UPDATE tidemark_spaces SET rules = $1, indexed = head WHERE name = $2"
        try connection.rows(sql, [.text(text), SQLValue(name)])
        try PostgresListener.announce(.accessChanged, on: connection)
    }

    func tokenOfCommit(from position: Int) throws -> UInt64? {
        try commits(from: position, limit: 1).first?.token
    }

    func scanEntries(
        _ positions: ClosedRange<Int>, skippingDisplaced: Bool, _ visit: (ObjectKey, VersionEntry) throws -> Bool
    ) throws {
        let sql = """
            SELECT position, octet_length(state), displaced::int,
                CASE WHEN octet_length(state) <= \(VersionEntry.bytesInScan) THEN state END, key
            FROM (
                SELECT *, sum(octet_length(state)) OVER (ORDER BY position) - octet_length(state)
                    AS before
                FROM tidemark_versions
                WHERE space = $1 AND position BETWEEN $2 AND $3
                    \(skippingDisplaced ? "AND NOT displaced" : "")
                ORDER BY position LIMIT 5000) AS page
            WHERE before < \(Self.scanBytes) ORDER BY position
            """
        var next = positions.lowerBound
        while next <= min(positions.upperBound, head.position) {
            let rows = try connection.rows(sql, [number, next, positions.upperBound].map(SQLValue.integer))
            guard let last = rows.last?[0].integer else { return }
            for row in rows {
                guard try visit(key(in: row[4]), entry(in: row)) else { return }
            }
            next = last + 1
        }
    }

    func entries(of keys: [ObjectKey]) throws -> [[VersionEntry]] {
        let sql = """
            SELECT position, octet_length(state), displaced::int,
                CASE WHEN NOT displaced AND octet_length(state) <= \(VersionEntry.bytesInLookup)
                    THEN state END,
                wanted.index
            FROM unnest($1::bytea[]) WITH ORDINALITY AS wanted(key, index),
                LATERAL (SELECT * FROM tidemark_versions WHERE key = wanted.key OFFSET 0) AS found
            """
        var found = [[VersionEntry]](repeating: [], count: keys.count)
        for row in try connection.rows(sql, [SQLValue(array: keys.map(encoded), ofIntegers: false)]) {
            // PostgreSQL counts the keys from 1.
            guard let ordinal = row[4].integer, keys.indices.contains(ordinal - 1) else { continue }
            found[ordinal - 1].append(entry(in: row))
        }
        return found.map { $0.sorted { $0.position < $1.position } }
    }

    func versions(at positions: [Int]) throws -> [Int: (key: ObjectKey, entry: VersionEntry)] {
        let sql = """
            SELECT position, octet_length(state), displaced::int,
                CASE WHEN octet_length(state) <= \(VersionEntry.bytesInLookup) THEN state END, key
            FROM unnest($2::bigint[]) AS wanted(at),
                LATERAL (SELECT * FROM tidemark_versions WHERE space = $1 AND position = wanted.at OFFSET 0) AS found
            """
        var versions: [Int: (key: ObjectKey, entry: VersionEntry)] = [:]
        for row in try connection.rows(sql, [.integer(number), integers(positions)]) {
            let entry = entry(in: row)
            versions[entry.position] = (try key(in: row[4]), entry)
        }
        return versions
    }

    func state(at position: Int) throws -> Bytes? {
        let sql = "SELECT state FROM tidemark_versions WHERE space = $1 AND position = $2"
        return try connection.rows(sql, [.integer(number), .integer(position)]).first?[0].bytes
    }

    /// Only the server sees its disk, and refuses a write once that is full.
    func room() -> DiskRoom { DiskRoom() }

    func removeDisplaced(at positions: [Int]) throws -> Bool {
        let sql = """
            DELETE FROM tidemark_versions
            WHERE space = $1 AND position = ANY($2::bigint[]) AND displaced RETURNING 1
            """
        return try !connection.rows(sql, [.integer(number), integers(positions)]).isEmpty
    }

    func replace(_ positions: [Int], with versions: [Version]) throws {
        if !positions.isEmpty {
            try connection.rows(
                "DELETE FROM tidemark_versions WHERE space = $1 AND position = ANY($2::bigint[])",
                [.integer(number), integers(positions)])
        }
        try connection.rows(
            """
            INSERT INTO tidemark_versions SELECT $1::bigint, position, key, displaced = 1, state
            FROM unnest($2::bigint[], $3::bytea[], $4::bigint[], $5::bytea[])
                AS new(position, key, displaced, state)
            """,
            [
                .integer(number), integers(versions.map(\.position)),
                SQLValue(array: versions.map { encoded($0.key) }, ofIntegers: false),
                integers(versions.map { $0.isDisplaced ? 1 : 0 }),
                SQLValue(array: versions.map { .blob($0.state) }, ofIntegers: false),
            ])
    }

    /// PostgreSQL's own vacuum and log recycling decide when the old bytes go.
    func noteErasure() {}

    func advance(to head: Checkpoint) throws {
        try connection.rows(
            """
            WITH added AS (INSERT INTO tidemark_commits VALUES ($1, $2, $3))
            UPDATE tidemark_spaces SET head = $2, token = $3, indexed = CASE WHEN rules IS NOT NULL THEN $2 END,
                files_indexed = CASE WHEN files_indexed = head THEN $2 ELSE files_indexed END
            WHERE name = $4
            """, [.integer(number), .integer(head.position), SQLValue(bits: head.token), SQLValue(name)])
        newHead = head
    }

    /// Writes all that it holds to an empty space, so that devices go on there from the checkpoints that they have.
    func copy(to target: any SpaceWriter) throws {
        try scan(0...head.position) { version in
            try target.replace([], with: [version])
            return true
        }
        if let storedRules {
            try ScopeIndex(tables: tables).copy(to: target.tables, through: head.position)
            try target.setRules(storedRules)
        }
        if hasHistory {
            try PushLog(tables: tables).copy(to: target.tables)
            try ChangeLog(tables: tables).copy(to: target.tables)
            try DeviceNames(tables: tables).copy(to: target.tables)
        }
        var next = 0
        while case let checkpoints = try commits(from: next, limit: 10_000), let last = checkpoints.last {
            for checkpoint in checkpoints { try target.advance(to: checkpoint) }
            next = last.position + 1
        }
        if hasHistory { try HubShelf(tables: tables).copy(to: target.tables) }
        try FileReferences(in: self).copy(to: target)
    }

    private func commits(from position: Int, limit: Int) throws -> [Checkpoint] {
        let sql = """
            SELECT position, token FROM tidemark_commits
            WHERE space = $1 AND position >= $2 ORDER BY position LIMIT $3
            """
        let rows = try connection.rows(sql, [number, position, limit].map(SQLValue.integer))
        return rows.map { Self.checkpoint(position: $0[0], token: $0[1]) }
    }

    private static func checkpoint(position: SQLValue, token: SQLValue) -> Checkpoint {
        let bits = UInt64(truncatingIfNeeded: token.integer ?? 0)
        return Checkpoint(position: position.integer ?? 0, token: bits)
    }

    /// The value of the `key` column for an object of this space.
    private func encoded(_ key: ObjectKey) -> SQLValue {
        var bytes = [UInt8](capacity: key.entity.count + key.id.count + 6)
        bytes.append(varint: number)
        bytes.append(sized: key.entity)
        bytes.append(bytes: key.id)
        return .blob(Bytes(bytes))
    }

    private func key(in value: SQLValue) throws -> ObjectKey {
        var reader = ByteReader(value.bytes ?? "")
        do {
            _ = try reader.varint()
            return ObjectKey(entity: try reader.sized(), id: try reader.take(reader.remaining))
        } catch {
            throw TidemarkError(.store, "A key in the space \(name.quoted) is damaged. Restore the hub from a backup.")
        }
    }

    /// Reads a row that starts with the position, the size, whether it is displaced, and a small state.
    private func entry(in row: [SQLValue]) -> VersionEntry {
        VersionEntry(
            position: row[0].integer ?? 0, size: row[1].integer ?? 0, isDisplaced: row[2].integer == 1,
            smallState: row[3].bytes)
    }

    private func integers(_ numbers: [Int]) -> SQLValue {
        SQLValue(array: numbers.map(SQLValue.integer), ofIntegers: true)
    }
}
