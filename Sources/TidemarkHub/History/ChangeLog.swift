import TidemarkBase
import TidemarkMerge

/// What the logged pushes of one space changed: by position, the cells that were written and those that they replaced.
///
/// The first version of an object gets its row only when it is replaced. Until then the version itself says what was
/// written, so a first push of many objects costs nothing here.
struct ChangeLog {
    struct Change {
        let position: Int
        let key: ObjectKey
        let written: Half
        let replaced: Half
    }

    /// The written or the replaced cells of a change, which come along only if they are small.
    struct Half {
        let size: Int
        let smallState: Bytes?
    }

    private static let table: String = "tidemark_changes"
    private static let smallBytes: Int = 4096
    private static let maxRowsOfOneObject: Int = 10_000
    private static let selection: String = """
        SELECT position, key, length(written), CASE WHEN length(written) <= \(smallBytes) THEN written END,
               length(replaced), CASE WHEN length(replaced) <= \(smallBytes) THEN replaced END
        FROM \(table)
        """

    let tables: SpaceTables

    // MARK: Reading

    /// In order. The caller keeps the range short.
    func changes(at positions: ClosedRange<Int>) throws -> [Change] {
        let sql = "\(Self.selection) WHERE space = $1 AND position BETWEEN $2 AND $3 ORDER BY position"
        return try tables.run(sql, [tables.space, .integer(positions.lowerBound), .integer(positions.upperBound)]).map(
            Self.change)
    }

    /// The latest changes of an object up to a position, the newest first.
    func changes(of key: ObjectKey, through position: Int, limit: Int) throws -> [Change] {
        let sql =
            "\(Self.selection) WHERE key = $1 AND position <= $2 AND space + 0 = $3 ORDER BY position DESC LIMIT \(limit)"
        return try tables.run(sql, [ScopeIndex.column(of: key), .integer(position), tables.space]).map(Self.change)
    }

    /// The names of the cells that an object's changes after a position wrote. It is nil if no such change is logged, or if
    /// they hold more bytes than `limit`.
    func namesWritten(to key: ObjectKey, after position: Int, readingAtMost limit: Int) throws -> Set<Bytes>? {
        // Each row has at least a stamp, and one row too many shows that the limit is passed.
        let maxRows = min(limit / 16, Self.maxRowsOfOneObject)
        let sql = """
            SELECT position, length(written), CASE WHEN length(written) <= \(Self.smallBytes / 8) THEN written END
            FROM \(Self.table) WHERE key = $1 AND position > $2 AND space + 0 = $3 LIMIT $4
            """
        let values: [SQLValue] = [ScopeIndex.column(of: key), .integer(position), tables.space, .integer(maxRows + 1)]
        let rows = try tables.run(sql, values)
        let bytes = rows.reduce(0) { $0 + ($1[1].integer ?? 0) }
        guard !rows.isEmpty, rows.count <= maxRows, bytes <= limit else { return nil }
        var names: Set<Bytes> = []
        for row in rows where row[1].integer != 0 {
            var reader = ByteReader(try row[2].bytes ?? state(at: row[0].integer ?? 0, isReplaced: false))
            names.formUnion(try EncodedState(from: &reader).cellNames())
        }
        return names
    }

    /// The encoded cells of a change that did not come along.
    func state(at position: Int, isReplaced: Bool) throws -> Bytes {
        let sql = "SELECT \(isReplaced ? "replaced" : "written") FROM \(Self.table) WHERE space = $1 AND position = $2"
        return try tables.run(sql, [tables.space, .integer(position)]).first?[0].bytes ?? ""
    }

    /// Whether a version whose state has this size may still lack its row. For a small one it is quicker to try the insert.
    func mayLackRow(at position: Int, size: Int) throws -> Bool {
        guard size > Self.smallBytes else { return true }
        let sql = "SELECT 1 FROM \(Self.table) WHERE space = $1 AND position = $2"
        return try tables.run(sql, [tables.space, .integer(position)]).isEmpty
    }

    // MARK: Writing

    /// `replaced` is empty if nothing was.
    static func row(at position: Int, of key: ObjectKey, written: Bytes, replaced: Bytes) -> [SQLValue] {
        [.integer(position), ScopeIndex.column(of: key), .blob(written), .blob(replaced)]
    }

    /// A position that has a row keeps it.
    func insert(_ rows: [[SQLValue]]) throws { try tables.insert(rows, into: Self.table, onConflict: "DO NOTHING") }

    func removeAll(of key: ObjectKey) throws {
        // The sum keeps the database from reading the whole space by its primary key.
        _ = try tables.run(
            "DELETE FROM \(Self.table) WHERE key = $1 AND space + 0 = $2", [ScopeIndex.column(of: key), tables.space])
    }

    func remove(before position: Int) throws {
        _ = try tables.run(
            "DELETE FROM \(Self.table) WHERE space = $1 AND position < $2", [tables.space, .integer(position)])
    }

    func copy(to target: SpaceTables) throws {
        let sql = "\(Self.selection) WHERE space = $1 AND position > $2 ORDER BY position LIMIT 1000"
        var last = 0
        while case let changes = try tables.run(sql, [tables.space, .integer(last)]).map(Self.change), !changes.isEmpty
        {
            for change in changes {
                last = change.position
                let written = try change.written.smallState ?? state(at: last, isReplaced: false)
                let replaced = try change.replaced.smallState ?? state(at: last, isReplaced: true)
                try ChangeLog(tables: target).insert([
                    Self.row(at: last, of: change.key, written: written, replaced: replaced)
                ])
            }
        }
    }

    private static func change(in row: [SQLValue]) throws -> Change {
        Change(
            position: row[0].integer ?? 0, key: try ScopeIndex.key(in: row[1]),
            written: Half(size: row[2].integer ?? 0, smallState: row[3].bytes),
            replaced: Half(size: row[4].integer ?? 0, smallState: row[5].bytes))
    }
}
