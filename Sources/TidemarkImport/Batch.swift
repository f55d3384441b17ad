import Tidemark

/// Edits that are ready to write.
struct Batch: Sendable {
    struct Item: Sendable {
        let prepared: PreparedEdit
        /// The required properties that it lacks, which matters only if its object is new.
        let missing: [Property]
        /// Where its top-level record starts.
        let place: InputPlace
        /// Whether it is its record's only edit, so that leaving it out leaves out the record.
        var isAlone: Bool = true
    }

    /// A few batches are alive at once, and a prepared cell takes about this much beyond its text.
    private static let mostBytes: Int = 12 << 20
    private static let bytesPerCell: Int = 200

    private(set) var items: [Item] = []
    /// The indexes of the items, in the order to write them.
    private(set) var order: [Int] = []
    /// The objects of records that were left out.
    private(set) var spared: [ObjectKey] = []
    private var bytes: Int = 0

    var isFull: Bool { bytes >= Self.mostBytes }

    mutating func add(_ record: [Item], inputBytes: Int) {
        bytes += 3 * inputBytes
        for var item in record {
            bytes += (item.prepared.edit.fields.count + 3) * Self.bytesPerCell
            item.isAlone = record.count == 1
            items.append(item)
        }
    }

    mutating func spare(_ keys: [ObjectKey]) {
        bytes += keys.count * Self.bytesPerCell
        spared += keys.map { $0.detached() }
    }

    /// Empties this batch into one that is sorted by entity, as they first came, and then by id, so that writing it
    /// touches each part of an index once. Repeats of a key keep their order.
    mutating func takeSorted() -> Batch {
        var batch = exchange(&self, with: Batch())
        items.reserveCapacity(batch.items.count)
        var (ranks, latest) = ([Bytes: Int](), (entity: Bytes?.none, rank: 0))
        let keys = batch.items.indices.map { index -> (rank: Int, prefix: UInt64, index: Int) in
            let key = batch.items[index].prepared.edit.key
            if key.entity != latest.entity {
                latest = (key.entity, ranks[key.entity] ?? ranks.count)
                ranks[key.entity] = latest.rank
            }
            return (latest.rank, (0..<8).reduce(0) { $0 << 8 | UInt64($1 < key.id.count ? key.id[$1] : 0) }, index)
        }
        batch.order = keys.sorted { $0 < $1 }.map(\.index)
        return batch
    }
}
