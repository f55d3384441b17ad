import Tidemark

/// Records that are ready to write.
struct Batch: Sendable {
    struct Item: Sendable {
        let prepared: PreparedEdit
        /// The required properties that it lacks, which matters only if its object is new.
        let missing: [Property]
        let place: InputPlace
    }

    /// A few batches are alive at once, and a prepared cell takes about this much beyond its text.
    private static let mostBytes: Int = 12 << 20
    private static let bytesPerCell: Int = 200

    private(set) var items: [Item] = []
    /// The indexes of the items, in the order to write them.
    private(set) var order: [Int] = []
    private var bytes: Int = 0

    var isFull: Bool { bytes >= Self.mostBytes }

    mutating func add(_ item: Item, bytes inputBytes: Int) {
        bytes += 3 * inputBytes + (item.prepared.edit.fields.count + 3) * Self.bytesPerCell
        items.append(item)
    }

    /// Empties this batch into one whose runs of one entity are sorted by id, so that writing it touches each part of an
    /// index once. Repeats of a key keep their order.
    mutating func takeSorted() -> Batch {
        var batch = exchange(&self, with: Batch())
        items.reserveCapacity(batch.items.count)
        var (run, entity) = (0, Bytes?.none)
        let keys = batch.items.indices.map { index -> (run: Int, prefix: UInt64, index: Int) in
            let key = batch.items[index].prepared.edit.key
            if key.entity != entity { (run, entity) = (run + 1, key.entity) }
            return (run, (0..<8).reduce(0) { $0 << 8 | UInt64($1 < key.id.count ? key.id[$1] : 0) }, index)
        }
        batch.order = keys.sorted { $0 < $1 }.map(\.index)
        return batch
    }
}
