import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Makes and remembers the shapes of one transaction's rows, on any one thread.
package struct RowShapes: Sendable {
    private struct Key: Hashable {
        let entity: Bytes
        let names: Bytes
    }

    /// Shapes for this many fields and columns take about 5 MiB. Past it, making a shape costs more than it saves.
    package static let maxRememberedValues: Int = 50_000

    let model: Model?
    let author: Int
    /// The stamps of a new local object, and since when it is pending. Nil where none can be written this way.
    let local: (stamps: Bytes, pendingSince: Int)?
    private var known: [Key: RowShape?] = [:]
    private var rememberedValues: Int = 0
    private var latest: (key: Key, shape: RowShape?)?

    init(model: Model?, author: Int, stamp: Stamp?) {
        self.model = model
        self.author = author
        local = stamp.map { stamp in
            var stamps: [UInt8] = []
            stamps.append(stampsOf: [Cell(name: "", value: "", stamp: stamp)])
            return (Bytes(stamps), stamp.instant.unixSeconds)
        }
    }

    /// Shapes for rows that are made outside a transaction. They have no true stamp, so they must only be read back as edits.
    package static func unstamped(for model: Model?) -> RowShapes { RowShapes(model: model, author: 0, stamp: .lowest) }

    /// The shape of records of a foreign file. Each cell has its stored name and the index of its value.
    package func shape(of entity: Bytes, foreignCells cells: [(name: Bytes, source: Int)]) -> RowShape? {
        guard local != nil else { return nil }
        return makeShape(of: entity, cells: cells.sorted { $0.name < $1.name }, origin: .foreignFile)
    }

    /// Adds the row of a local edit to a batch if it can have one, and else a placeholder. Returns whether the row says all
    /// that the edit does.
    @discardableResult
    package mutating func append(_ edit: Edit, to batch: RowBatch) -> Bool {
        guard appendRow(of: edit, to: batch) else {
            batch.appendPlaceholder(for: edit.key)
            return false
        }
        return edit.lists.isEmpty
    }

    /// Adds the row of a foreign record, or nothing. `id` is nil where the key attribute gives it.
    package func append(_ values: [Bytes], id: Bytes?, as shape: RowShape, to batch: RowBatch) -> Bool {
        guard let local else { return false }
        return batch.append(
            shape, id: id, values: values, stamps: local.stamps.unsafelyBorrowed, pendingSince: local.pendingSince)
    }

    /// The shape of objects whose encoded cell names these are. The last must be the mark of their creation.
    mutating func shape(of entity: Bytes, encodedNames names: Bytes) -> RowShape? {
        if let latest, latest.key.names == names, latest.key.entity == entity { return latest.shape }
        let key = Key(entity: entity.detached(), names: names.detached())
        if known[key] == nil {
            guard rememberedValues < Self.maxRememberedValues else { return nil }
            // Names that do not parse get no shape, and the usual way then explains what is wrong.
            let cellNames = (try? EncodedState.decode(names: key.names)) ?? []
            let cells = cellNames.dropLast().enumerated().map { (name: $1, source: $0) }
            let shape = makeShape(of: entity, cells: cells, origin: .cells)
            rememberedValues += cellNames.count + (shape?.width ?? 0) + names.count / 100
            known.updateValue(cellNames.last == CellName.created ? shape : nil, forKey: key)
        }
        latest = (key, known[key] ?? nil)
        return latest?.shape
    }

    @inline(__always)
    private mutating func appendRow(of edit: Edit, to batch: RowBatch) -> Bool {
        guard let local, edit.failures.isEmpty, edit.key.isWithinLimits else { return false }
        let listsAddNothing = edit.lists.allSatisfy { $0.isImplied || $0.added.isEmpty && $0.replaces }
        guard listsAddNothing else { return false }
        let names = EncodedState.encode(names: edit.fields.map(\.name.unsafelyBorrowed) + [CellName.created])
        guard let shape = shape(of: edit.key.entity, encodedNames: names) else { return false }
        return batch.append(
            shape, id: edit.key.id, values: edit.fields.map(\.value.unsafelyBorrowed), stamps: local.stamps,
            pendingSince: local.pendingSince, isWhole: edit.lists.isEmpty)
    }

    private func makeShape(of entity: Bytes, cells: [(name: Bytes, source: Int)], origin: RowShape.Origin) -> RowShape?
    {
        let declared = model?.concreteEntity(originallyNamed: entity)
        return RowShape(entity: declared, entityName: entity, cells: cells, origin: origin, author: author)
    }
}
