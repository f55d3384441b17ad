import TidemarkBase
import TidemarkContent
import TidemarkSQLite

/// Removes the files that a store no longer needs, in short transactions.
///
/// A file goes once no object, deleted object or conflict entry has referred to it for a day. `released` only says where to
/// look and since when: the references themselves are asked before anything goes. A store with a hub also waits for the hub's
/// answer about the file, since the hub's history may refer to it and this may be the only copy.
package struct FileCollector {
    private static let filesAtOnce: Int = 500
    private static let purgedBytesAtOnce: Int = 2 << 20

    private let store: Store

    package init(in store: Store) { self.store = store }

    package func collect() throws {
        guard try store.read({ try $0.hasFileTables() }) else { return }
        let dayAgo = SQLValue.integer(store.environment.now().microseconds - FileTables.daySpan)
        let hasHub = try store.read { try $0.hasSynced() }
        let isSettled = "(is_damaged OR NOT (\(FileTables.isUnsettled)))"
        let condition = "released < ?1 AND NOT \(FileTables.isReferred) AND coalesce(claimed < ?1, 1)"
        try forEachUnlisted(where: hasHub ? "\(condition) AND \(isSettled)" : condition, [dayAgo], by: "released") {
            try $1.remove($0)
            return true
        }
        try forgetEndedReferences(before: dayAgo)
        try discardAbandonedDrafts()
        try purge()
    }

    /// How many bytes the store has of files that the hub has too.
    package func cachedBytes() throws -> Int {
        try store.read { snapshot in
            guard try snapshot.hasFileTables() else { return 0 }
            return try snapshot.connection.integer("SELECT sum(size) FROM tm_files WHERE \(Self.isCached)")
        }
    }

    /// Drops files that the hub has, the least recently used first, until the rest fit the limit.
    package func trimCache(toBytes limit: Int) throws {
        let idleDrafts = try idleDrafts()
        var excess = try cachedBytes() - limit
        if !idleDrafts.files.isEmpty, excess + idleDrafts.bytes > 0 {
            try store.write(.repair, isDurable: false) { try idleDrafts.files.forEach(FileLedger(in: $0).dropDraft) }
        }
        guard excess > 0 else { return }
        let dayAgo = SQLValue.integer(store.environment.now().microseconds - FileTables.daySpan)
        try forEachUnlisted(where: "\(Self.isCached) AND coalesce(claimed < ?1, 1)", [dayAgo], by: "used") {
            file, shelf in
            try shelf.evict(file)
            excess -= file.size ?? 0
            return excess > 0
        }
    }

    /// The files that were fetched in part and have not grown for an hour. They count towards the cache's size.
    private func idleDrafts() throws -> (files: [FileRecord], bytes: Int) {
        let expiry = store.environment.now().unixSeconds + ContentTable.draftSeconds - 3600
        return try store.read { snapshot in
            guard let catalog = try FileCatalog(in: snapshot) else { return ([], 0) }
            let isIdle = "draft IN (SELECT number FROM tm_contents WHERE expires BETWEEN 0 AND ?)"
            let files = try catalog.records(where: "\(FileTables.isAbsent) AND \(isIdle)", [.integer(expiry)])
            return (files, try files.map(catalog.bytesFetched).reduce(0, +))
        }
    }

    /// A new file whose writer has died can never be finished. Only such a draft lacks the state of its hash.
    private func discardAbandonedDrafts() throws {
        guard let path = store.database.path else { return }
        let sql = "SELECT number FROM tm_contents WHERE expires >= 0 AND length(hash_state) = 0"
        let drafts = try store.database.read { try $0[sql].all { $0.integer(0) } }
        for draft in drafts where !LockFile.isHeld(.writing(draft: draft), database: path) {
            // Its writer may have finished it just now.
            try store.database.write(isDurable: false) { connection in
                if try connection.contents.size(ofDraft: draft) > 0 { try connection.contents.discard(draft) }
            }
        }
    }

    /// Removes the bytes of what is discarded, and the drafts that have expired.
    func purge() throws {
        let now = store.environment.now()
        guard try store.database.read({ try $0.contents.hasGarbage(at: now) }) else { return }
        var isDone = false
        while !isDone {
            isDone = try store.database.write(isDurable: false) {
                try $0.contents.purge(at: now, bytes: Self.purgedBytesAtOnce)
            }
        }
    }

    private static let isCached: String = "content IS NOT NULL AND delivery = \(FileRecord.Delivery.onHub.rawValue)"

    /// Gives `act` the files that meet a condition, while it returns true, but none that the conflict list refers to or that
    /// is being read. Each is looked at again inside the transaction that acts on it.
    private func forEachUnlisted(
        where condition: String, _ values: [SQLValue], by order: String, _ act: (FileRecord, FileShelf) throws -> Bool
    ) throws {
        var hashes: [UInt8] = []
        try store.database.read { connection in
            try connection["SELECT hash FROM tm_files WHERE \(condition) ORDER BY \(order)"].scan(values) { row in
                if let hash = FileHash(bytes: row.bytes(0)) { hashes.append(bytes: hash.bytes) }
                return true
            }
        }
        var rest = hashes[...]
        while !rest.isEmpty {
            try store.write(.repair, isDurable: false) { transaction in
                let catalog = try transaction.files.catalog()
                let listed = try catalog.listedInConflicts()
                for _ in 0..<Self.filesAtOnce where !rest.isEmpty {
                    let hash = SQLValue.blob(Bytes(Array(rest.prefix(FileHash.length))))
                    rest = rest.dropFirst(FileHash.length)
                    guard let file = try catalog.records(where: "\(condition) AND hash = ?2", values + [hash]).first,
                        !listed.contains(file.hash), !isBeingRead(file)
                    else { continue }
                    if try !act(file, transaction.files) { rest = [] }
                }
            }
        }
    }

    private func isBeingRead(_ file: FileRecord) -> Bool {
        store.database.path.map { LockFile.isHeld(.reading(file.hash), database: $0) } ?? false
    }

    /// Those of a file that only a conflict entry keeps stay, so that erasing their object still finds it.
    private func forgetEndedReferences(before time: SQLValue) throws {
        let rows = """
            tm_file_references WHERE ended < ? AND NOT is_pending
            AND NOT EXISTS (SELECT 1 FROM tm_files WHERE hash = tm_file_references.hash AND released IS NOT NULL)
            """
        guard try store.database.read({ try $0.integer("SELECT 1 FROM \(rows)", [time]) }) == 1 else { return }
        try store.database.write(isDurable: false) { _ = try $0["DELETE FROM \(rows)"].run([time]) }
    }
}
