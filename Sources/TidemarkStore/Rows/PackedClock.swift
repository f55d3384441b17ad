import TidemarkBase
import TidemarkMerge

/// Everything about a row that its columns do not say. `docs/formats.md` gives the layout.
package struct PackedClock {
    /// Bit n is set if the row's nth typed column reproduces a cell.
    package let columnMask: Bytes
    /// The cells that neither a column nor the JSON reproduces: marks, members, and values that show otherwise.
    package let innerCells: [Cell]
    private var stamps: ByteReader

    static func pack(_ object: StoredObject, columnMask: [UInt8], innerCells: [Cell]) -> Bytes {
        var bytes = start(of: object, columnMask: columnMask, innerCells: innerCells)
        bytes.append(stampsOf: object.state.cells)
        return Bytes(bytes)
    }

    /// What comes before the stamps of a new, visible object whose only inner cell is its creation.
    static func startOfPlainRow(author: Int, columnMask: [UInt8]) -> Bytes {
        var object = StoredObject(key: ObjectKey(entity: "", id: ""))
        object.visibility = .plain
        object.author = author
        return Bytes(start(of: object, columnMask: columnMask, innerCells: [Cell(name: CellName.created, value: "")]))
    }

    /// The mask and the stamps of a clock, if its object is plain and its only inner cell is its creation.
    static func partsOfPlainRow(_ clock: Bytes) throws(MalformedData) -> (columnMask: Bytes, stamps: Bytes)? {
        var reader = ByteReader(clock)
        guard try reader.byte() == StoredObject.Visibility.plain.rawValue else { return nil }
        for _ in 0..<3 { _ = try reader.varint() }
        let mask = try reader.sized()
        guard try reader.varint() == 1, try reader.sized() == CellName.created, try reader.varint() == 0 else {
            return nil
        }
        return (mask, clock.slice(from: reader.offset))
    }

    /// The mask of a clock, if its object is plain and it `hasOnlyMarksInside`. One that does not parse is left to the usual way,
    /// which explains the damage.
    static func maskOfPlainObject(_ clock: Bytes) -> Bytes? {
        if let parts = try? partsOfPlainRow(clock) { return parts.columnMask }
        var object = StoredObject(key: ObjectKey(entity: "", id: ""))
        object.change = .max
        guard let parsed = try? PackedClock(clock, into: &object), object.visibility == .plain else { return nil }
        return parsed.hasOnlyMarksInside ? parsed.columnMask : nil
    }

    /// A clock whose tail is ready.
    static func pack(_ object: StoredObject, tail: Bytes) -> Bytes {
        var bytes = head(of: object, capacity: 16 + tail.count)
        bytes.append(bytes: tail)
        return Bytes(bytes)
    }

    /// The part of a clock that speaks of the cells: the mask, the inner cells and the stamps.
    static func tail(of cells: [Cell], columnMask: [UInt8], innerCells: [Cell]) -> Bytes {
        var bytes: [UInt8] = []
        append(columnMask: columnMask, innerCells: innerCells, to: &bytes)
        bytes.append(stampsOf: cells)
        return Bytes(bytes)
    }

    private static func start(of object: StoredObject, columnMask: [UInt8], innerCells: [Cell]) -> [UInt8] {
        var bytes = head(of: object, capacity: 48)
        append(columnMask: columnMask, innerCells: innerCells, to: &bytes)
        return bytes
    }

    private static func head(of object: StoredObject, capacity: Int) -> [UInt8] {
        var bytes = [UInt8](capacity: capacity)
        bytes.append(object.visibility.rawValue)
        bytes.append(varint: object.author)
        bytes.append(varint: object.change - object.shownAt)
        bytes.append(varint: object.change - object.flippedAt)
        return bytes
    }

    private static func append(columnMask: [UInt8], innerCells: [Cell], to bytes: inout [UInt8]) {
        bytes.append(varint: columnMask.count)
        bytes.append(contentsOf: columnMask)
        bytes.append(varint: innerCells.count)
        for cell in innerCells {
            bytes.append(sized: cell.name)
            bytes.append(sized: cell.value)
        }
    }

    static func visibility(in clock: UnsafeRawBufferPointer) -> StoredObject.Visibility? {
        clock.first.flatMap(StoredObject.Visibility.init)
    }

    /// Fills in the visibility and history of `object`, whose `change` must be set. Returns the rest, and the mask that it starts with.
    static func readHead(of bytes: Bytes, into object: inout StoredObject) throws(MalformedData) -> (
        columnMask: Bytes, tail: Bytes
    ) {
        var reader = ByteReader(bytes)
        guard let visibility = StoredObject.Visibility(rawValue: try reader.byte()), object.change >= 0 else {
            throw MalformedData("unknown visibility")
        }
        object.visibility = visibility
        object.author = try reader.varint()
        object.shownAt = try object.change - reader.varint()
        object.flippedAt = try object.change - reader.varint()
        guard object.shownAt >= 0, object.flippedAt >= 0 else { throw MalformedData("a change before the first") }
        let tail = bytes.slice(from: reader.offset)
        return (try reader.sized(), tail)
    }

    /// Reads a clock, and fills in the visibility and history of `object`, whose `change` must be set.
    package init(_ bytes: Bytes, into object: inout StoredObject) throws(MalformedData) {
        var reader = ByteReader(try Self.readHead(of: bytes, into: &object).tail)
        columnMask = try reader.sized()
        var cells: [Cell] = []
        for _ in 0..<(try reader.count()) { cells.append(Cell(name: try reader.sized(), value: try reader.sized())) }
        innerCells = cells
        stamps = reader
    }

    /// Whether each cell that its columns lack only says when the object was created, or which writes it has met.
    var hasOnlyMarksInside: Bool { innerCells.allSatisfy { $0.name == CellName.created || $0.isRecordOfSeenWrites } }

    /// The tail for when a null column comes to show what no cell of the row says. A null cell that it stood for moves inside.
    func tail(onceFilling name: Bytes, maskBit: Int) -> Bytes {
        var mask = [UInt8](columnMask)
        var cells = innerCells
        if columnMask.hasBit(maskBit) {
            mask.clearBit(maskBit)
            cells.append(Cell(name: name, value: .null))
        }
        var bytes = [UInt8](capacity: stamps.bytes.count)
        Self.append(columnMask: mask, innerCells: cells, to: &bytes)
        bytes.append(bytes: stamps.bytes.slice(from: stamps.offset))
        return Bytes(bytes)
    }

    /// Sorts all the cells of a row and gives them their stamps.
    package func stamp(_ cells: inout [Cell]) throws(MalformedData) {
        if !cells.indices.dropFirst().allSatisfy({ cells[$0 - 1].name < cells[$0].name }) {
            cells.sort { $0.name < $1.name }
            guard cells.indices.dropFirst().allSatisfy({ cells[$0 - 1].name != cells[$0].name }) else {
                throw MalformedData("a cell is stored twice")
            }
        }
        var reader = stamps
        try reader.readStamps(into: &cells)
    }
}
