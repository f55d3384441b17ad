import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// Reads which files a store has, what refers to them, and which are to be sent or fetched.
package struct FileCatalog: FileSchedule {
    let snapshot: Snapshot
    let connection: Connection

    /// Nil for a store that has never had a file or a reference.
    package init?(in snapshot: Snapshot) throws {
        guard try snapshot.hasFileTables() else { return nil }
        self.snapshot = snapshot
        connection = snapshot.connection
    }

    package func record(of hash: FileHash) throws -> FileRecord? {
        try records(where: "hash = ?", [hash.column]).first
    }

    func records(where clauses: String, _ values: [SQLValue] = []) throws -> [FileRecord] {
        try connection["SELECT \(FileRecord.columns) FROM tm_files WHERE \(clauses)"].all(values) {
            try FileRecord($0, on: connection)
        }
    }

    /// Appends some of a file's bytes to `target`. Returns false, and appends nothing, if they are damaged.
    package func read(_ range: Range<Int>, of file: FileRecord, into target: inout [UInt8]) throws -> Bool {
        guard let content = file.content else { return false }
        return try connection.contents.read(range, of: content, into: &target)
    }

    // MARK: References

    /// An object that refers to the file. If possible it is one that the hub has as it is here, and in this store's scope.
    package func referrer(of hash: FileHash) throws -> ObjectKey? {
        let sql = """
            SELECT entity, id FROM (SELECT * FROM tm_file_references WHERE hash = ? AND ended IS NULL ORDER BY is_pending LIMIT 16)
            LEFT JOIN tm_leaving USING (entity, id)
            ORDER BY is_pending, object_is_pending, due IS \(Evictor.afterItsFiles) LIMIT 1
            """
        return try snapshot.keys(selectedBy: sql, [hash.column]).first
    }

    /// An object that refers to the file or has done so, as one with a conflict entry has.
    package func pastOrPresentReferrer(of hash: FileHash) throws -> ObjectKey? {
        let sql = "SELECT entity, id FROM tm_file_references WHERE hash = ? ORDER BY ended LIMIT 1"
        return try snapshot.keys(selectedBy: sql, [hash.column]).first
    }

    /// What a message calls a file, such as "the file 'till.jpg' of Sale '7'".
    package func title(of hash: FileHash) throws -> String {
        let short = "the file \(hash.description.prefix(12))"
        guard let key = try referrer(of: hash), let object = try snapshot.load(key) else { return short }
        let references = object.state.cells.lazy.compactMap { FileReference(JSONValue(canonical: $0.value)) }
        return "\(references.first { $0.content == hash }?.title ?? short) of \(object.objectID)"
    }

    /// The files that the conflict list refers to. It reads the whole list.
    func listedInConflicts(number: Int? = nil) throws -> Set<FileHash> {
        let sql = """
            SELECT kept, discarded FROM tm_conflicts
            WHERE number BETWEEN ?1 AND ?2 AND (instr(kept, ?3) OR instr(discarded, ?3))
            """
        var hashes: Set<FileHash> = []
        try connection[sql].scan([.integer(number ?? 0), .integer(number ?? .max), .text(FileHash.label)]) { row in
            hashes.formUnion(FileHash.all(in: row.bytes(0)))
            hashes.formUnion(FileHash.all(in: row.bytes(1)))
            return true
        }
        return hashes
    }

    // MARK: Transfers

    package func nextToSend(limit: Int) throws -> [FileRecord] {
        try next(where: "\(FileTables.isUnsettled) AND NOT is_damaged", limit: limit)
    }

    /// The files of deleted objects stay on the hub.
    package func nextToFetch(limit: Int) throws -> [FileRecord] {
        try next(where: "\(FileTables.isAbsent) AND \(FileTables.isShown)", limit: limit)
    }

    private func next(where condition: String, limit: Int) throws -> [FileRecord] {
        try records(where: "\(condition) AND due = 0 ORDER BY progress IS NOT NULL, size LIMIT ?", [.integer(limit)])
    }

    package func retryTimes() throws -> ClosedRange<Instant>? {
        var times: [Instant] = []
        for condition in [FileTables.isUnsettled, FileTables.isAbsent] {
            for order in ["ASC", "DESC"] {
                let sql =
                    "SELECT due FROM tm_files WHERE \(condition) AND due > 0 AND due < ? ORDER BY due \(order) LIMIT 1"
                times += try connection[sql].all([.integer(FileTables.never)]) { Instant(microseconds: $0.integer(0)) }
            }
        }
        guard let first = times.min(), let last = times.max() else { return nil }
        return first...last
    }

    /// How many bytes are left of the transfers that the hub has agreed to.
    package func bytesLeft(includingFetches: Bool) throws -> Int {
        let conditions = [FileTables.isUnsettled] + (includingFetches ? [FileTables.isAbsent] : [])
        return try conditions.reduce(0) { sum, condition in
            let sql = "SELECT min(total(size - progress), 1e18) FROM tm_files WHERE \(condition) AND due = 0"
            return try sum + connection.integer(sql)
        }
    }

    /// How many files the visible objects refer to that the store lacks.
    package func missingCount() throws -> Int {
        try connection.integer("SELECT count(*) FROM tm_files WHERE \(FileTables.isAbsent) AND \(FileTables.isShown)")
    }

    /// What a message calls one of the missing files.
    package func titleOfMissingFile() throws -> String? {
        try records(where: "\(FileTables.isAbsent) AND \(FileTables.isShown) LIMIT 1").first.map {
            try title(of: $0.hash)
        }
    }

    /// Why one of the missing files could not be fetched, if that takes a person.
    package func problemOfFetching() throws -> String? {
        let condition = "\(FileTables.isAbsent) AND problem IS NOT NULL AND \(FileTables.isShown)"
        return try records(where: "\(condition) LIMIT 1").first?.problem
    }

    /// How much of a file has been fetched.
    package func bytesFetched(of file: FileRecord) throws -> Int { try connection.contents.size(ofDraft: file.draft) }

    package func room() throws -> DiskRoom { try DiskRoom(on: connection) }

    package func checkpoint() throws -> Checkpoint {
        let found = try connection["SELECT position, token FROM tm_file_sync"].first {
            Checkpoint(position: $0.integer(0), token: $0.bits(1))
        }
        return found ?? .start
    }
}
