import TidemarkBase
import TidemarkContent
import TidemarkSQLite

/// The bytes of one new file on their way into a store.
///
/// They are written a mebibyte at a time, so other writers get their turns, and neither memory nor the write-ahead log grows
/// with the file. None of it counts until `commit`, which can share a transaction with the write of the reference. A draft
/// that is dropped before then is removed, and so is one that a crash leaves, at the next collection.
package final class FileDraft {
    private static let batchBytes: Int = 1 << 20

    private let store: Store
    /// What messages call the file.
    private let name: String
    private let expectedSize: Int?
    private let number: Int
    /// Held from the first write on, to show that the draft is not abandoned.
    private var lockFile: LockFile?
    private var buffer: [Bytes] = []
    /// How many bytes are in the store already, and how many wait in `buffer`.
    private var writtenBytes: Int = 0
    package private(set) var bufferedBytes: Int = 0

    package init(in store: Store, named name: String, expectedSize: Int?) {
        self.store = store
        self.name = name
        self.expectedSize = expectedSize
        number = ContentTable.newNumber(from: store.environment.random())
    }

    /// A failure here leaves the draft to the next collection.
    deinit {
        guard writtenBytes > 0 else { return }
        try? store.write(isDurable: false) { [number] transaction in
            let isUncommitted = try transaction.snapshot.connection.contents.size(ofDraft: number) > 0
            if isUncommitted { try transaction.files.discard(number) }
        }
    }

    package func append(_ bytes: Bytes) throws {
        buffer.append(bytes)
        bufferedBytes += bytes.count
        guard bufferedBytes >= Self.batchBytes else { return }
        if writtenBytes == 0 {
            lockFile = try store.database.path.map { try LockFile(database: $0) }
            _ = try lockFile?.take(.writing(draft: number))
        }
        try store.write(isDurable: false) { transaction in
            let size = try writeBuffer(in: transaction)
            try transaction.snapshot.connection.contents.saveDraft(number, size: size, at: transaction.clock.now)
        }
        writtenBytes += exchange(&bufferedBytes, with: 0)
        buffer = []
    }

    /// Makes the bytes the content of the file with this hash, unless the store has that already.
    package func commit(as hash: FileHash, in transaction: Transaction) throws {
        let record = try transaction.files.note(hash)
        if record.isHere, try isSound(record, in: transaction) { return try transaction.files.offerAgain(hash) }
        let size = try writeBuffer(in: transaction)
        try transaction.snapshot.connection.contents.keep(number, size: size)
        try transaction.files.place(number, size: size, as: record)
    }

    /// Attaching a file again must mend its stored copy. A large one has been checked outside the transaction.
    private func isSound(_ record: FileRecord, in transaction: Transaction) throws -> Bool {
        guard writtenBytes == 0 else { return true }
        var bytes: [UInt8] = []
        return try transaction.files.catalog().read(0..<bufferedBytes, of: record, into: &bytes)
    }

    /// Returns the size so far.
    private func writeBuffer(in transaction: Transaction) throws -> Int {
        let contents = transaction.snapshot.connection.contents
        let size = max(expectedSize ?? 0, writtenBytes + bufferedBytes)
        guard try transaction.files.catalog().room().fits(size - writtenBytes, ofFile: size) else {
            let cause = "The store's disk is too full for \(name), which needs \(ByteSize.text(size))"
            let amount = expectedSize == nil ? " or more" : ""
            throw TidemarkError(.diskFull, "\(cause)\(amount). Nothing was stored. Free some space and try again.")
        }
        if writtenBytes > 0, try contents.renewDraft(number, at: transaction.clock.now) == nil {
            throw TidemarkError(.store, "The start of \(name) expired before the rest had come. Try again.")
        }
        try contents.append(joinedBuffer, to: number, at: writtenBytes)
        return writtenBytes + bufferedBytes
    }

    private var joinedBuffer: Bytes {
        guard buffer.count != 1 else { return buffer[0] }
        var bytes = [UInt8](capacity: bufferedBytes)
        for piece in buffer { bytes.append(bytes: piece) }
        return Bytes(bytes)
    }
}
