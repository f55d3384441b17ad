import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// Reads the bytes behind a reference, a chunk at a time. No transaction lasts between two chunks, and the cache keeps the
/// file for as long as this lives.
package final class StoredFile: Sendable {
    /// A use is noted only if the last one is older than this, in microseconds.
    private static let useSpan: Int = 1_000_000

    package let reference: FileReference
    package let store: Store
    /// The object through which it was asked for, if any.
    package let referrer: ObjectKey?
    private let lockFile: LockFile?

    package init(_ reference: FileReference, in store: Store, referrer: ObjectKey? = nil) throws {
        self.referrer = referrer
        self.reference = reference
        self.store = store
        lockFile = try store.database.isWritable ? store.database.path.map { try LockFile(database: $0) } : nil
        _ = try lockFile?.take(.reading(reference.content))
    }

    /// Whether the store has the bytes. It throws if they are not what the reference says.
    package func isHere() throws -> Bool {
        try store.read { try record(in: $0)?.isHere ?? false }
    }

    /// The bytes from an offset to the end of their chunk. It throws if the store lacks them, or finds them damaged.
    package func chunk(from offset: Int) throws -> Bytes {
        guard offset < reference.size else { return "" }
        let (record, chunk) = try store.read { snapshot -> (FileRecord?, Bytes?) in
            let record = try self.record(in: snapshot)
            return (
                record, try record?.content.flatMap { try snapshot.connection.contents.chunk(of: $0, from: offset) }
            )
        }
        if let chunk { return chunk }
        guard let record, record.content != nil else { throw absence }
        if store.database.isWritable { try store.write { try $0.files.markAsDamaged(record) } }
        throw damage
    }

    /// The error for a file that the store does not have.
    package var absence: TidemarkError {
        TidemarkError(
            .notFound,
            "\(reference.title.asSentence) is not on this device. Fetch it, or run 'tidemark sync --files all'.")
    }

    private var damage: TidemarkError {
        TidemarkError(
            .store,
            "The copy of \(reference.title) in this store is damaged. Fetch it from the hub, or attach it again.")
    }

    /// Tells the cache that the file is in use, unless that would mean waiting for a writer.
    package func noteUse() {
        let database = store.database
        guard database.isWritable, !database.hasWriters, database.lockHolder == nil else { return }
        let now = store.environment.now().microseconds
        // Reading must work on a full disk, and the order of the cache is only a guess.
        _ = try? database.write(isDurable: false) { connection in
            try connection["UPDATE tm_files SET used = ?1 WHERE hash = ?2 AND abs(used - ?1) > ?3"]
                .run([.integer(now), reference.content.column, .integer(Self.useSpan)])
        }
    }

    private func record(in snapshot: Snapshot) throws -> FileRecord? {
        let record = try FileCatalog(in: snapshot)?.record(of: reference.content)
        guard let size = record?.size, record?.content != nil, size != reference.size else { return record }
        throw TidemarkError(
            .invalidData,
            "The reference to \(reference.title) is malformed: it says \(reference.size.counting("byte")), and the file "
                + "has \(size.grouped). Attach the file again.")
    }
}
