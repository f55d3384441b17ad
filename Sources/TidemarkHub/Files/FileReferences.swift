import TidemarkBase
import TidemarkMerge

/// Which objects of a space refer to which files, and when each has ceased to.
///
/// A row is the reference itself, written in the same transaction as the state that has it. One that has *ended* stands for
/// the replaced value in the history, so it stays for as long as that, and a day more. A file is kept while it has any row.
struct FileReferences {
    private static let table: String = "tidemark_file_references"
    private static let versionsAtOnce: Int = 20_000

    private let space: any SpaceReader
    private let tables: SpaceTables

    init(in space: any SpaceReader) {
        self.space = space
        tables = space.tables
    }

    // MARK: Reading

    func hasAny(to hash: FileHash) throws -> Bool {
        try !tables.run(
            "SELECT 1 FROM \(Self.table) WHERE hash = $1 AND space = $2 LIMIT 1", [hash.column, tables.space]
        )
        .isEmpty
    }

    /// Whether no space of the hub has a reference.
    func areNoneAnywhere() throws -> Bool { try tables.run("SELECT 1 FROM \(Self.table) LIMIT 1", []).isEmpty }

    /// False after release 1 has written to the space, which passes references on without knowing them. Until `catchUp` has
    /// seen those writes, no file may be refused or removed for lack of a reference.
    func areComplete() throws -> Bool { try indexedPosition() >= space.head.position }

    /// Some of the references that ended before a time.
    func ended(before time: Int, limit: Int) throws -> [(key: SQLValue, hash: FileHash)] {
        let sql = "SELECT key, hash FROM \(Self.table) WHERE space = $1 AND ended < $2 LIMIT \(limit)"
        return try tables.run(sql, [tables.space, .integer(time)]).compactMap { row in
            FileHash(bytes: row[1].bytes).map { (row[0], $0) }
        }
    }

    /// The files that an object refers to, and if asked those that it used to.
    func files(of key: ObjectKey, includingEnded: Bool) throws -> Set<FileHash> {
        let sql = "SELECT hash, ended FROM \(Self.table) WHERE key = $1 AND space + 0 = $2"
        let rows = try tables.run(sql, [ScopeIndex.column(of: key), tables.space])
        return Set(rows.filter { includingEnded || $0[1].isNull }.compactMap { FileHash(bytes: $0[0].bytes) })
    }

    // MARK: Writing

    /// Notes that an object refers to the files `new` in place of `old`.
    func replace(_ old: Set<FileHash>, with new: Set<FileHash>, of key: ObjectKey, at time: Instant) throws {
        try save(new.subtracting(old), of: key, ended: .null)
        try save(old.subtracting(new), of: key, ended: .integer(time.microseconds))
    }

    /// Makes the next collection take these references of an object.
    func expire(_ hashes: Set<FileHash>, of key: ObjectKey) throws { try save(hashes, of: key, ended: .integer(.min)) }

    /// Removes a reference, and its file if that was the last. Returns whether it discarded any bytes.
    func remove(to hash: FileHash, ofKey key: SQLValue) throws -> Bool {
        _ = try tables.run(
            "DELETE FROM \(Self.table) WHERE key = $1 AND hash = $2 AND space + 0 = $3",
            [key, hash.column, tables.space])
        return try !hasAny(to: hash) && HubShelf(tables: tables).remove(hash)
    }

    /// Indexes the next versions that release 1 has written.
    func catchUp(at time: Instant) throws {
        let start = try indexedPosition()
        guard start < space.head.position else { return }
        let end = min(start + Self.versionsAtOnce, space.head.position)
        let hadNone = try areNoneAnywhere()
        try space.scanEntries(start + 1...end, skippingDisplaced: true) { key, entry in
            let indexed = hadNone ? [] : try files(of: key, includingEnded: false)
            try replace(indexed, with: FileHash.all(in: space.state(of: entry)), of: key, at: time)
            return true
        }
        try setIndexedPosition(end)
    }

    /// Copies them to a space that has been given this one's versions and commits.
    func copy(to target: any SpaceWriter) throws {
        try FileReferences(in: target).setIndexedPosition(space.hasHistory ? indexedPosition() : 0)
        guard space.hasHistory else { return }
        let sql = """
            SELECT key, hash, ended FROM \(Self.table) WHERE (key, hash) > ($1, $2) AND space + 0 = $3
            ORDER BY key, hash LIMIT 256
            """
        var last: [SQLValue] = [.blob(""), .blob("")]
        while case let rows = try tables.run(sql, last + [tables.space]), let end = rows.last {
            try target.tables.insert(rows, into: Self.table, onConflict: "DO NOTHING")
            last = Array(end.prefix(2))
        }
    }

    private func save(_ hashes: Set<FileHash>, of key: ObjectKey, ended: SQLValue) throws {
        guard !hashes.isEmpty else { return }
        let column = ScopeIndex.column(of: key)
        try tables.insert(
            hashes.map { [column, $0.column, ended] }, into: Self.table,
            onConflict: "(key, hash, space) DO UPDATE SET ended = excluded.ended")
    }

    private func indexedPosition() throws -> Int {
        try tables.run("SELECT files_indexed FROM tidemark_spaces WHERE name = $1", [SQLValue(space.name)]).first?[0]
            .integer
            ?? 0
    }

    private func setIndexedPosition(_ position: Int) throws {
        _ = try tables.run(
            "UPDATE tidemark_spaces SET files_indexed = $1 WHERE name = $2", [.integer(position), SQLValue(space.name)])
    }
}
