import TidemarkBase
import TidemarkContent
import TidemarkSQLite

/// Puts the bytes of files into a store and takes them out. It lives as long as its transaction.
package final class FileShelf {
    /// Whether this transaction has left bytes to purge after its commit.
    private(set) var hasDiscarded: Bool = false
    /// Whether the status of the files has changed.
    var hasChanged: Bool = false

    private let snapshot: Snapshot
    private let connection: Connection
    private let now: Instant

    init(in snapshot: Snapshot, now: Instant) {
        self.snapshot = snapshot
        connection = snapshot.connection
        self.now = now
    }

    /// The store's files, whose tables it makes if need be.
    package func catalog() throws -> FileCatalog {
        try snapshot.makeFileTables()
        guard let catalog = try FileCatalog(in: snapshot) else { throw connection.damaged("tm_files is gone") }
        return catalog
    }

    /// Makes sure that a file has a record, and returns it. One that nothing comes to refer to goes after a day.
    package func note(_ hash: FileHash) throws -> FileRecord {
        let catalog = try catalog()
        let sql = """
            INSERT INTO tm_files(hash, noted, doubts, released, due) VALUES (?1, ?2, ?2, ?2, \(FileTables.never))
            ON CONFLICT DO UPDATE SET released = iif(released IS NULL, NULL, ?2)
            """
        try connection[sql].run([hash.column, .integer(now.microseconds)])
        guard let record = try catalog.record(of: hash) else { throw connection.damaged("tm_files has lost a row") }
        return record
    }

    /// Makes a whole content the file's, in place of a damaged or an unfinished one.
    func place(_ content: Int, size: Int, as file: FileRecord) throws {
        try discard(file.content)
        if file.draft != content { try discard(file.draft) }
        let sql = """
            UPDATE tm_files SET content = ?, size = ?, used = ?, is_damaged = 0, draft = NULL, progress = NULL,
                problem = NULL, due = 0, delivery = \(FileRecord.Delivery.unsettled.rawValue)
            WHERE hash = ?
            """
        try connection[sql].run([.integer(content), .integer(size), .integer(now.microseconds), file.hash.column])
        hasChanged = true
    }

    /// Makes sync ask the hub about a file that it had given up, since a person has added it again.
    func offerAgain(_ hash: FileHash) throws {
        let count = try connection[FileTables.offerAgain].run([hash.column])
        hasChanged = hasChanged || count > 0
    }

    /// Keeps a file for a day, or until something refers to it, even from the cache's limit and from the erasure of another
    /// object with the same content.
    package func claim(_ hash: FileHash) throws {
        try connection["UPDATE tm_files SET claimed = ? WHERE hash = ?"].run([.integer(now.microseconds), hash.column])
    }

    package func endClaim(of hash: FileHash) throws {
        try connection["UPDATE tm_files SET claimed = NULL WHERE hash = ?"].run([hash.column])
    }

    /// Makes a file count as missing. Its bytes stay until a sound copy comes, since most of them are still right.
    package func markAsDamaged(_ file: FileRecord) throws {
        let problem = "The copy of \(try catalog().title(of: file.hash)) in this store is damaged. Attach it again."
        let sql = """
            UPDATE tm_files SET is_damaged = 1, progress = NULL, due = 0, problem = ? WHERE hash = ? AND content = ?
            """
        try connection[sql].run([SQLValue(problem), file.hash.column, file.content.map(SQLValue.integer) ?? .null])
        hasChanged = true
    }

    /// Drops a file's bytes, and goes on knowing of it.
    func evict(_ file: FileRecord) throws {
        try discard(file.content)
        let sql = """
            UPDATE tm_files SET content = NULL, is_damaged = 0, progress = NULL, problem = NULL, due = 0 WHERE hash = ?
            """
        try connection[sql].run([file.hash.column])
        hasChanged = true
    }

    /// Removes all trace of a file that nothing refers to.
    func remove(_ file: FileRecord) throws {
        try discard(file.content)
        try discard(file.draft)
        if snapshot.roams {
            try connection["DELETE FROM tm_side_files WHERE hub IN (SELECT number FROM tm_side_hubs) AND file = ?"].run(
                [file.hash.column])
        }
        try connection["DELETE FROM tm_files WHERE hash = ?"].run([file.hash.column])
        try connection["DELETE FROM tm_file_references WHERE hash = ?"].run([file.hash.column])
    }

    /// Removes those files of erased objects that nothing else refers to.
    func removeUnlessReferred(_ hashes: Set<FileHash>) throws {
        guard !hashes.isEmpty else { return }
        let catalog = try catalog()
        let condition = "hash = ? AND NOT \(FileTables.isReferred) AND coalesce(claimed < ?, 1)"
        for hash in try hashes.subtracting(catalog.listedInConflicts()) {
            try catalog.records(where: condition, [hash.column, .integer(now.microseconds - FileTables.daySpan)])
                .forEach(remove)
        }
    }

    /// Starts the last day of the files of a conflict entry, or of all entries, before that is dismissed.
    func releaseFiles(ofConflict number: Int?) throws {
        guard let catalog = try FileCatalog(in: snapshot) else { return }
        for hash in try catalog.listedInConflicts(number: number) {
            let sql = "UPDATE tm_files SET released = ? WHERE hash = ? AND released IS NOT NULL"
            try connection[sql].run([.integer(now.microseconds), hash.column])
        }
    }

    func discard(_ content: Int?) throws {
        guard content != nil else { return }
        try connection.contents.discard(content)
        hasDiscarded = true
    }
}
