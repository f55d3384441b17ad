import TidemarkBase
import TidemarkOS

/// Keys that are written once and read back in batches. All but the latest batches wait in a scratch file beside the store.
package struct KeySpool {
    private let batchSize: Int
    private var spool: Spool
    /// The encoded keys of the batch that is not full yet.
    private var batch: [UInt8] = []
    private var countInBatch: Int = 0

    package init(beside store: Store, batchSize: Int) {
        self.batchSize = batchSize
        spool = Spool(folder: store.spoolFolder)
    }

    package mutating func append(_ key: PresentKey) throws {
        batch.append(sized: key.entity)
        batch.append(sized: key.id)
        countInBatch += 1
        guard countInBatch >= batchSize else { return }
        do {
            try spool.append(Bytes(batch))
        } catch {
            throw error.explained(
                .store, "The ids of a large fetch cannot be kept beside the store", remedy: "Check that folder.")
        }
        batch = []
        countInBatch = 0
    }

    /// Visits the keys in the order in which they were appended.
    package func forEachBatch(_ visit: ([PresentKey]) throws -> Void) throws {
        try spool.forEach { try visit(Self.keys(in: $0)) }
        if !batch.isEmpty { try visit(Self.keys(in: Bytes(batch))) }
    }

    private static func keys(in batch: Bytes) throws -> [PresentKey] {
        var reader = ByteReader(batch)
        var keys: [PresentKey] = []
        while !reader.isAtEnd {
            keys.append(try PresentKey(entity: reader.sized(), id: reader.sized()))
        }
        return keys
    }
}
