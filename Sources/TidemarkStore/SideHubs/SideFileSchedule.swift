import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// The files that a store and one side hub may not both have.
///
/// A file is listed whenever an object that refers to it passes between the two, and stays until both have it or the hub says that
/// nothing there refers to it. Whichever of the two has it sends it to the other.
package struct SideFileSchedule: FileSchedule, FileScheduleWriter {
    /// Those of `FileRecord`, with this hub's in place of the main hub's.
    private static let columns: String = "hash, noted, size, content, draft, is_damaged, 0, mark, reached, refusal"
    private static let rows: String = "tm_side_files CROSS JOIN tm_files ON hash = file WHERE hub = ?1"
    private static let isHere: String = "content IS NOT NULL AND NOT is_damaged"

    private let connection: Connection
    private let hub: SQLValue

    /// Nil for a store without files.
    package init?(of hub: Int, in snapshot: Snapshot) throws {
        guard try snapshot.hasFileTables() else { return nil }
        connection = snapshot.connection
        self.hub = .integer(hub)
    }

    // MARK: Reading

    package func record(of hash: FileHash) throws -> FileRecord? {
        let sql =
            "SELECT \(Self.columns) FROM tm_files LEFT JOIN tm_side_files ON hub = ? AND file = hash WHERE hash = ?"
        return try connection[sql].first([hub, hash.column]) { try FileRecord($0, on: connection) }
    }

    package func nextToSend(limit: Int) throws -> [FileRecord] { try next(where: Self.isHere, limit: limit) }

    package func nextToFetch(limit: Int) throws -> [FileRecord] {
        try next(where: "\(FileTables.isAbsent) AND \(FileTables.isShown)", limit: limit)
    }

    /// It orders only the first that it finds, so that the cost of a message does not grow with the length of the list.
    private func next(where condition: String, limit: Int) throws -> [FileRecord] {
        let some = "SELECT \(Self.columns) FROM \(Self.rows) AND retry = 0 AND \(condition) LIMIT 512"
        return try connection["SELECT * FROM (\(some)) ORDER BY reached IS NOT NULL, size LIMIT ?2"].all([
            hub, .integer(limit),
        ]) {
            try FileRecord($0, on: connection)
        }
    }

    package func retryTimes() throws -> ClosedRange<Instant>? {
        let sql = "SELECT min(retry), max(retry) FROM tm_side_files WHERE hub = ? AND retry > 0 HAVING count(*) > 0"
        return try connection[sql].first([hub]) {
            Instant(microseconds: $0.integer(0))...Instant(microseconds: $0.integer(1))
        }
    }

    package func checkpoint() throws -> Checkpoint {
        let found = try connection["SELECT file_position, file_token FROM tm_side_hubs WHERE number = ?"].first([hub]) {
            Checkpoint(position: $0.integer(0), token: $0.bits(1))
        }
        return found ?? .start
    }

    /// Why the hub does not take one of the files, if that is so.
    package func refusal() throws -> String? {
        let sql =
            "SELECT refusal FROM \(Self.rows) AND refusal IS NOT NULL AND \(Self.isHere) AND \(FileTables.isReferred) LIMIT 1"
        return try connection[sql].first([hub]) { $0.string(0) }
    }

    // MARK: Writing

    /// Lists the files that some encoded objects refer to. The mark makes an answer to an earlier question count for nothing.
    package func add(filesIn objects: Bytes, at time: Instant) throws {
        let sql =
            "INSERT INTO tm_side_files(hub, file, mark) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET mark = mark + 1, retry = 0"
        for hash in FileHash.all(in: objects).sorted() {
            guard try connection.integer("SELECT 1 FROM tm_files WHERE hash = ?", [hash.column]) == 1 else { continue }
            try connection[sql].run([hub, hash.column, .integer(time.microseconds)])
        }
    }

    package func noteOnHub(_ file: FileRecord) throws { try noteUnneeded(file) }

    package func noteUnneeded(_ file: FileRecord) throws {
        try connection["DELETE FROM tm_side_files WHERE hub = ? AND file = ? AND mark = ?"].run([
            hub, file.hash.column, .integer(file.doubts),
        ])
    }

    package func noteSent(_ bytes: Int, of file: FileRecord) throws { try noteFetched(bytes, of: file) }

    package func noteFetched(_ bytes: Int, of file: FileRecord) throws {
        let sql =
            "INSERT INTO tm_side_files(hub, file, mark, reached) VALUES (?1, ?2, 0, ?3) ON CONFLICT DO UPDATE SET reached = ?3, refusal = NULL"
        try connection[sql].run([hub, file.hash.column, .integer(bytes)])
    }

    package func putOff(_ file: FileRecord, until time: Instant, problem: String?) throws {
        try connection["UPDATE tm_side_files SET reached = NULL, retry = ?, refusal = ? WHERE hub = ? AND file = ?"]
            .run([.integer(max(time.microseconds, 1)), problem.map { SQLValue($0) } ?? .null, hub, file.hash.column])
    }

    package func retry(except waiting: Range<Instant>?) throws {
        let bounds = [waiting?.lowerBound, waiting?.upperBound].map { SQLValue.integer($0?.microseconds ?? 1) }
        try connection["UPDATE tm_side_files SET retry = 0 WHERE hub = ? AND retry > 0 AND (retry < ? OR retry >= ?)"]
            .run([hub] + bounds)
    }

    package func startOver() throws {
        let sql = """
            INSERT INTO tm_side_files(hub, file, mark) SELECT ?, hash, noted FROM tm_files WHERE 1
            ON CONFLICT DO UPDATE SET mark = mark + 1, reached = NULL, retry = 0
            """
        try connection[sql].run([hub])
        try save(.start)
    }

    package func save(_ checkpoint: Checkpoint) throws {
        try connection["UPDATE tm_side_hubs SET file_position = ?, file_token = ? WHERE number = ?"]
            .run([.integer(checkpoint.position), SQLValue(bits: checkpoint.token), hub])
    }
}
