import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// Keeps the index of which objects refer to which files, as the row writer writes them. It lives as long as its transaction.
///
/// The index follows from the cells, as `tm_links` does. A reference that has ended keeps its row for a day, so that erasing
/// the object takes its earlier files too.
///
/// A hub keeps a file only while something there refers to it. So whenever a reference appears, or the hub acknowledges one,
/// what the hub has said of that file stops counting, and sync asks again.
final class FileIndex {
    /// How one object stands to one file.
    struct Reference: Equatable {
        /// When the object ceased to refer to it.
        var ended: Int?
        /// Whether the hub may be about to hear of it.
        var isPending: Bool
        var isVisible: Bool
        var objectIsPending: Bool
    }

    /// The files that objects which this transaction has erased referred to.
    private(set) var erasedFiles: Set<FileHash> = []

    private let snapshot: Snapshot
    private let connection: Connection
    private let now: Int

    init(in snapshot: Snapshot, now: Instant) {
        self.snapshot = snapshot
        connection = snapshot.connection
        self.now = now.microseconds
    }

    /// Brings the index up to date with an object that is being written.
    func follow(_ object: StoredObject, isNew: Bool) throws {
        let current = Self.references(of: object)
        guard try !current.isEmpty || !isNew && snapshot.hasFileTables() else { return }
        try snapshot.makeFileTables()
        let key = try snapshot.columns(of: object.key)
        let earlier = try Self.indexedReferences(ofKey: key, on: connection)
        for (hash, reference) in current where earlier[hash] != reference {
            try save(reference, to: hash, of: key, after: earlier[hash])
        }
        for (hash, old) in earlier where current[hash] == nil {
            // A push with the old value may still be on its way, and would put it in the hub's history.
            let isPending = old.isPending && object.state.hasPendingCells
            let ended = Reference(
                ended: old.ended ?? now, isPending: isPending, isVisible: false, objectIsPending: false)
            if ended != old { try save(ended, to: hash, of: key, after: old) }
        }
        if !isNew { try offerAgainFilesWrittenAnew(in: object) }
        let isErased = object.state.existence == .erased && object.state.floor != object.stateBefore.floor
        if isErased { erasedFiles.formUnion(earlier.keys) }
    }

    /// A reference may end on the hub and come back between two pulls, so that only its stamp shows it here. If the hub was asked
    /// meanwhile, it has said that it does not need the file.
    private func offerAgainFilesWrittenAnew(in object: StoredObject) throws {
        for cell in object.state.cells where cell.value.mayReferToFile {
            guard let old = object.stateBefore[cell.name], !old.isSameWrite(as: cell) else { continue }
            for hash in FileHash.all(in: cell.value) { try connection[FileTables.offerAgain].run([hash.column]) }
        }
    }

    /// Notes that an object's conflict entries are being erased, which may have been all that kept its earlier files.
    func noteErasure(of key: ObjectKey) throws {
        guard try snapshot.hasFileTables() else { return }
        erasedFiles.formUnion(try Self.indexedReferences(ofKey: snapshot.columns(of: key), on: connection).keys)
    }

    /// Follows objects whose rows were marked as acknowledged without being written.
    func followAcknowledged(_ keys: some Sequence<ObjectKey>) throws {
        guard try snapshot.hasFileTables() else { return }
        let finding = try connection["SELECT 1 FROM tm_file_references WHERE entity = ? AND id = ?"]
        for key in keys where try finding.first(snapshot.columns(of: key), { _ in true }) != nil {
            if let object = try snapshot.load(key) { try follow(object, isNew: false) }
        }
    }

    /// Follows a store in which any rows may have been marked so.
    func followAllAcknowledged() throws {
        guard try snapshot.hasFileTables() else { return }
        let sql = "SELECT DISTINCT entity, id FROM tm_file_references WHERE is_pending OR object_is_pending"
        try followAcknowledged(snapshot.keys(selectedBy: sql, []))
    }

    /// Follows a store whose every cell has become pending, for a hub that may lack any file too.
    func followAllPending() throws {
        guard try snapshot.hasFileTables() else { return }
        try connection["UPDATE tm_file_references SET is_pending = 1, object_is_pending = 1 WHERE ended IS NULL"].run()
        try connection["UPDATE tm_files SET \(FileTables.doubt), due = 0, progress = NULL"].run()
    }

    /// Indexes the rows that release 1 has written. It knows no files, but passes references on.
    func catchUp() throws {
        let change = try snapshot.lastIndexedChange()
        guard change != snapshot.lastChange else { return }
        try connection["UPDATE tm_state SET indexed_change = last_change"].run()
        let hadFiles = try snapshot.hasFileTables()
        let label = "'\(FileHash.label)'"
        for table in snapshot.tables {
            let tests = table.columnsWithJSON.map { "instr(CAST(\($0) AS BLOB), CAST(\(label) AS BLOB))" }
            // A row that has lost its reference shows no sign of that.
            let filter = hadFiles ? "1" : "(\(tests.joined(separator: " OR ")))"
            try table.forEach(where: filter, after: change, through: snapshot.lastChange) {
                try follow($0, isNew: false)
            }
        }
    }

    /// The files that an object's cells refer to.
    static func references(of object: StoredObject) -> [FileHash: Reference] {
        var references: [FileHash: Reference] = [:]
        for cell in object.state.cells where cell.value.mayReferToFile {
            for hash in FileHash.all(in: cell.value) {
                let isPending = cell.pending != nil || references[hash]?.isPending ?? false
                references[hash] = Reference(
                    isPending: isPending, isVisible: object.visibility.isVisible,
                    objectIsPending: object.pendingSince != nil)
            }
        }
        return references
    }

    static func indexedReferences(ofKey key: [SQLValue], on connection: Connection) throws -> [FileHash: Reference] {
        let sql = """
            SELECT hash, ended, is_pending, is_visible, object_is_pending FROM tm_file_references WHERE entity = ? AND id = ?
            """
        var references: [FileHash: Reference] = [:]
        try connection[sql].scan(key) { row in
            guard let hash = FileHash(bytes: row.bytes(0)) else { throw connection.damaged("a file's hash is faulty") }
            references[hash] = Reference(
                ended: row.isNull(1) ? nil : row.integer(1), isPending: row.integer(2) != 0,
                isVisible: row.integer(3) != 0, objectIsPending: row.integer(4) != 0)
            return true
        }
        return references
    }

    private func save(_ new: Reference, to hash: FileHash, of key: [SQLValue], after old: Reference?) throws {
        let flags = [new.isPending, new.isVisible, new.objectIsPending].map { SQLValue($0) }
        try connection["REPLACE INTO tm_file_references VALUES (?, ?, ?, ?, ?, ?, ?)"]
            .run(key + [hash.column, new.ended.map(SQLValue.integer) ?? .null] + flags)
        let wasCurrent = old.map { $0.ended == nil } ?? false
        let isCurrent = new.ended == nil
        if isCurrent, !wasCurrent {
            let sql = """
                INSERT INTO tm_files(hash, noted, doubts, due) VALUES (?1, ?2, ?2, \(FileTables.never))
                ON CONFLICT DO UPDATE SET released = NULL, claimed = NULL
                """
            try connection[sql].run([hash.column, .integer(now)])
        } else if wasCurrent, !isCurrent {
            let sql = "UPDATE tm_files SET released = ? WHERE hash = ? AND NOT \(FileTables.isReferred)"
            try connection[sql].run([.integer(now), hash.column])
        }
        let hasAppeared = isCurrent && !wasCurrent || new.isVisible && !(old?.isVisible ?? false)
        guard hasAppeared || new.isPending != old?.isPending else { return }
        let sql = """
            UPDATE tm_files SET \(FileTables.doubt), noted = ?, due = iif(content IS NOT NULL OR ?, 0, due) WHERE hash = ?
            """
        try connection[sql].run([.integer(now), SQLValue(new.isVisible), hash.column])
    }
}
