import CVector
import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Objects of a bulk write, as rows that are ready to bind where they can be: new, visible, with no check to fail.
///
/// The rows and their texts lie in a few large blocks, and no value counts a reference. So nothing that is read from a batch
/// may outlive it unless it is detached. It is `Sendable` because one thread fills it and then hands it over.
package final class RowBatch: @unchecked Sendable {
    struct Entry {
        /// Nil for an object that only holds its place in the order.
        let shape: Unmanaged<RowShape>?
        let values: UnsafeMutableBufferPointer<SQLValue>
        /// Whether the row says all that there is to write, as it does not for an object with lists.
        let isWhole: Bool
        fileprivate let rank: Int32
        fileprivate let prefix: UInt64
    }

    private static let blockBytes: Int = 256 << 10

    private(set) var entries: [Entry] = []
    /// About how much memory it holds.
    package private(set) var bytes: Int = 0
    private var shapes: [ObjectIdentifier: RowShape] = [:]
    private var latestShape: Unmanaged<RowShape>?
    private var ranks: [Bytes: Int32] = [:]
    /// The ranks in the order in which their entities are written.
    private var sequence: [Int32] = []
    private var latestRank: (entity: Bytes, rank: Int32) = ("", 0)
    private var blocks: [UnsafeMutableRawBufferPointer] = []
    private var free: UnsafeMutableRawBufferPointer = UnsafeMutableRawBufferPointer(start: nil, count: 0)

    package init() {}

    deinit { for block in blocks { block.deallocate() } }

    package var count: Int { entries.count }

    /// The entries by entity, as those first came or were placed, and then nearly by id, so that writing them touches each
    /// part of an index once. Repeats of a key keep their order.
    package func order() -> [Int] {
        typealias Key = (place: Int32, index: Int32, prefix: UInt64)
        var places = sequence
        for (place, rank) in sequence.enumerated() { places[Int(rank)] = Int32(place) }
        var keys = entries.indices.map { Key(places[Int(entries[$0].rank)], Int32($0), entries[$0].prefix) }
        keys.sort { (left: Key, right: Key) in
            left.place != right.place ? left.place < right.place : left.prefix < right.prefix
        }
        return keys.map { Int($0.index) }
    }

    /// Has an entity that is new to the batch written just before one that is not. Otherwise it does nothing.
    package func place(_ entity: Bytes, before other: Bytes) {
        guard entity != other, ranks[entity] == nil, let rank = ranks[other], let place = sequence.firstIndex(of: rank)
        else { return }
        _ = addRank(of: entity.detached(), at: place)
    }

    /// Rows are written in another order than they lie in, so each would wait for memory unless it is asked for early.
    func prefetch(_ order: [Int], after position: Int) {
        guard position + 8 < order.count else { return }
        entries.withUnsafeBufferPointer { entries in
            tidemark_prefetch(entries.baseAddress?.advanced(by: order[position + 8]), 1)
            // Its texts follow it.
            let row = UnsafeRawBufferPointer(entries[order[position + 4]].values)
            tidemark_prefetch(row.baseAddress, min(row.count, 1024) * 3 / 2)
        }
    }

    package func appendPlaceholder(for key: ObjectKey) {
        entries.append(
            Entry(
                shape: nil, values: UnsafeMutableBufferPointer(start: nil, count: 0), isWhole: false,
                rank: rank(of: key.entity), prefix: key.id.sortPrefix))
    }

    /// Returns false, and adds nothing, if a value needs more care than this gives.
    func append(
        _ shape: RowShape, id given: Bytes?, values: [Bytes], stamps: Bytes, pendingSince: Int?, isWhole: Bool = true,
        isCarried: Bool = false
    ) -> Bool {
        guard BulkPolicy.allows(values: values) else { return false }
        let row = allocate(shape.width * MemoryLayout<SQLValue>.stride).bindMemory(to: SQLValue.self)
        var id = given
        var place = RowValue.firstTyped
        for index in shape.columns.indices {
            guard let column = self.column(shape.columns[index], of: values, origin: shape.origin, id: &id) else {
                return false
            }
            guard !shape.columns[index].isID else { continue }
            row.initializeElement(at: place, to: column)
            place += 1
        }
        guard let id, (1...Limits.idBytes).contains(id.count) else { return false }
        row.initializeElement(at: RowValue.id, to: .text(copy(id)))
        row.initializeElement(at: RowValue.pending, to: pendingSince.map(SQLValue.integer) ?? .null)
        row.initializeElement(at: RowValue.unsent, to: isCarried ? .blob(UnsentCells.allResent) : .null)
        row.initializeElement(
            at: RowValue.clock,
            to: .blob(
                write(shape.clockStart.count + stamps.count) {
                    $0.write(shape.clockStart)
                    $0.write(stamps)
                }))
        row.initializeElement(
            at: RowValue.extra, to: shape.undeclared.isEmpty ? .null : .text(extra(of: values, in: shape)))
        if latestShape?.toOpaque() != Unmanaged.passUnretained(shape).toOpaque() {
            shapes[ObjectIdentifier(shape)] = shape
            latestShape = .passUnretained(shape)
        }
        entries.append(
            Entry(
                shape: latestShape, values: row, isWhole: isWhole, rank: rank(of: shape.entityName),
                prefix: id.sortPrefix))
        return true
    }

    /// The edit that a local row stands for, for when its object turns out not to be new.
    package func edit(at index: Int) throws -> Edit? {
        guard let shape = entries[index].shape?.takeUnretainedValue(), case let values = entries[index].values,
            let id = values[RowValue.id].text?.detached()
        else { return nil }
        var fields = try values[RowValue.extra].text?.detached().jsonFields() ?? []
        var place = RowValue.firstTyped
        for column in shape.columns {
            if column.source != nil {
                fields.append(
                    Field(
                        name: column.property.originalName,
                        value: column.property.columnType.json(of: values[column.isID ? RowValue.id : place]).detached()
                    ))
            }
            if !column.isID { place += 1 }
        }
        fields.sort { $0.name < $1.name }
        guard var edit = shape.entity.map({ Edit(entity: $0, id: id) }) else {
            return Edit(key: ObjectKey(entity: shape.entityName, id: id), fields: fields)
        }
        edit.fields = fields
        return edit
    }

    @inline(__always)
    private func column(
        _ column: borrowing RowShape.Column, of values: [Bytes], origin: RowShape.Origin, id: inout Bytes?
    ) -> SQLValue? {
        let property = column.property
        // The batch keeps the shape, and that the default.
        guard let source = column.source else { return keeping(property.defaultValue.column, \.unsafelyBorrowed) }
        let json = values[source]
        guard let value = origin == .cells ? property.columnType.read(json) : property.importingAtOnce(json),
            origin != .cells || value.json == json,
            property.accepts(value.column)
        else { return nil }
        if property.isKey {
            guard property.owner.key.count == 1, let own = value.json.asID, own == id ?? own else { return nil }
            id = own
        }
        return column.isID ? .null : keeping(value.column, copy)
    }

    private func extra(of values: [Bytes], in shape: RowShape) -> Bytes {
        write(shape.undeclared.reduce(1) { $0 + $1.label.count + values[$1.source].count }) { writer in
            for index in shape.undeclared.indices {
                writer.write(shape.undeclared[index].label)
                writer.write(values[shape.undeclared[index].source])
            }
            writer.write(UInt8(ascii: "}"))
        }
    }

    private func rank(of entity: Bytes) -> Int32 {
        if entity != latestRank.entity {
            let name = entity.detached()
            latestRank = (name, ranks[name] ?? addRank(of: name, at: sequence.count))
        }
        return latestRank.rank
    }

    private func addRank(of entity: Bytes, at place: Int) -> Int32 {
        let rank = Int32(sequence.count)
        ranks[entity] = rank
        sequence.insert(rank, at: place)
        return rank
    }

    // MARK: Memory

    @inline(__always)
    private func keeping(_ value: SQLValue, _ keep: (Bytes) -> Bytes) -> SQLValue {
        switch value {
        case .text(let text): .text(keep(text))
        case .blob(let bytes): .blob(keep(bytes))
        default: value
        }
    }

    private func copy(_ source: Bytes) -> Bytes { write(source.count) { $0.write(source) } }

    @inline(__always)
    private func write(_ count: Int, _ fill: (inout ByteWriter) -> Void) -> Bytes {
        let buffer = allocate(count)
        var writer = ByteWriter(buffer)
        fill(&writer)
        return Bytes(unsafelyBorrowing: UnsafeRawBufferPointer(buffer))
    }

    private func allocate(_ count: Int) -> UnsafeMutableRawBufferPointer {
        let size = (count + 7) & ~7
        if free.count < size {
            // A small write takes a small block.
            free = .allocate(byteCount: max(size, min(Self.blockBytes, 4096 + bytes)), alignment: 16)
            blocks.append(free)
            bytes += free.count
        }
        defer { free = UnsafeMutableRawBufferPointer(rebasing: free[size...]) }
        return UnsafeMutableRawBufferPointer(rebasing: free[..<count])
    }
}
