import Tidemark
import TidemarkMerge
import TidemarkModel
import TidemarkStore

/// A bounded run of edits that are ready to write, which the reading thread hands to the writing
/// one.
///
/// Most edits are encoded as rows. One that a row cannot express keeps a slot among the rows, and
/// is an item.
struct ImportBatch: Sendable {
    /// An edit, with what is needed to reject its record later.
    struct Item: Sendable {
        let edit: Edit
        /// The required properties that it lacks, which matters only if its object is new.
        let missing: [Property]
        /// Where its top-level record starts.
        let location: InputLocation
        /// Whether it is its record's only edit, so that leaving it out leaves out the record.
        var isAlone: Bool = true
    }

    /// A few batches are alive at once, and a cell of an edit takes about this much beyond its
    /// text.
    private static let maxBytes: Int = 16 << 20
    private static let bytesPerCell: Int = 150

    let rows: RowBatch = RowBatch()
    /// The edits that are not encoded, by their index among the rows.
    private(set) var items: [Int: Item] = [:]
    /// The indexes of the rows, in the order to write them.
    private(set) var order: [Int] = []
    /// The objects of records that were left out, which pruning must not delete.
    private(set) var spared: [ObjectKey] = []
    /// Where the last record starts, for showing progress.
    var latestLocation: InputLocation?
    /// Whether its records are lines of an export. A batch has only those, or none.
    var isExported: Bool = false
    /// An estimate of the memory that it holds beside its rows.
    private var bytes: Int = 0
    private var limit: Int

    /// The first batches are small, since nothing is written until one is ready.
    init(isFirst: Bool = true) { limit = isFirst ? Self.maxBytes / 8 : Self.maxBytes }

    var isFull: Bool { bytes + rows.bytes >= limit }

    /// Says of which kind the next records are, and emits those before them if they are of the other.
    mutating func startRecords(areExported: Bool, emit: (ImportBatch) throws -> Void) rethrows {
        guard isExported != areExported else { return }
        if rows.count > 0 { try emit(takeSorted()) }
        isExported = areExported
    }

    /// Adds the edits of one record. Without shapes, every edit is kept as an item.
    mutating func add(_ record: [Item], inputBytes: Int, using shapes: inout RowShapes?) {
        if record.count > 1 { placeTargets(of: record) }
        for var item in record {
            if shapes == nil || !item.missing.isEmpty {
                rows.appendPlaceholder(for: item.edit.key)
            } else {
                let isEncoded = shapes?.append(item.edit, to: rows) ?? false
                if isEncoded { continue }
            }
            if record.count > 1 { item.isAlone = false }
            items[rows.count - 1] = item
            bytes += (item.edit.fields.count + 3) * Self.bytesPerCell
        }
        // An item keeps its whole window of the input alive.
        if !items.isEmpty { bytes += 2 * inputBytes }
    }

    /// Has what a record nests in a to-one written before it, even if the batch's first records nested nothing there.
    private func placeTargets(of record: [Item]) {
        for item in record.reversed() {
            for toOne in item.edit.entity?.relationships ?? [] where toOne.isToOne {
                for target in toOne.target.family { rows.place(target.originalName, before: item.edit.key.entity) }
            }
        }
    }

    mutating func spare(_ keys: [ObjectKey]) {
        bytes += keys.count * Self.bytesPerCell
        spared += keys.map { $0.detached() }
    }

    /// Returns this batch with its order worked out, and leaves an empty one with a higher limit.
    mutating func takeSorted() -> ImportBatch {
        order = rows.order()
        var next = ImportBatch()
        next.isExported = isExported
        next.limit = min(2 * limit, Self.maxBytes)
        return exchange(&self, with: next)
    }
}
