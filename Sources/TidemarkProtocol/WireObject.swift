import TidemarkCore

/// An object, or the pending part of one, as it travels. A hub stores the same bytes.
package struct WireObject {
    package let key: ObjectKey
    package let state: ObjectState
    /// The state's encoding.
    package let encodedState: Bytes

    /// Reads one object and checks all of it, since whatever a hub takes reaches every replica.
    package init(from reader: inout ByteReader) throws(MalformedData) {
        key = ObjectKey(entity: try reader.sized(), id: try reader.sized())
        guard key.isWithinLimits, key.entity.isValidUTF8, key.id.isValidUTF8 else {
            throw MalformedData("an entity or id is empty, too long or not UTF-8")
        }
        let start = reader.offset
        state = try ObjectState(from: &reader)
        encodedState = reader.bytes.slice(start..<reader.offset)
        try Self.check(state)
    }

    /// Reads objects that follow one another.
    package static func all(in bytes: Bytes) throws(Wire.Fault) -> [WireObject] {
        var reader = ByteReader(bytes)
        var objects: [WireObject] = []
        var cells = 0
        do throws(MalformedData) {
            while !reader.isAtEnd {
                objects.append(try WireObject(from: &reader))
                cells += objects[objects.count - 1].state.cells.count + 1
                guard cells <= 2 * ObjectState.mostCells else { throw MalformedData("the message has too many cells") }
            }
        } catch {
            throw .malformed("object \(objects.count + 1): \(error.reason)")
        }
        return objects
    }

    private static func check(_ state: ObjectState) throws(MalformedData) {
        let floor = state.floor
        var previous: Bytes?
        for cell in state.cells {
            guard previous.map({ $0 < cell.name }) ?? true else {
                throw MalformedData("its cells are not sorted by name")
            }
            previous = cell.name
            if let floor, cell.stamp <= floor, cell.name != CellName.floor {
                throw MalformedData("a cell is at or below the floor")
            }
            if cell.isMark {
                guard cell.value.isEmpty else { throw MalformedData("a mark has a value") }
                continue
            }
            let isNamed =
                cell.name.isValidUTF8
                || CellName.splitMember(cell.name).map { $0.property.isValidUTF8 && $0.id.isValidUTF8 } == true
            guard isNamed else { throw MalformedData("a cell's name is not UTF-8") }
            guard JSONScanner.isCanonical(cell.value) else {
                throw MalformedData("the value of \(cell.name.quoted) is not canonical JSON")
            }
        }
    }
}

extension ObjectState {
    /// A decoded cell is many times the size of its encoding, so their number has a bound of its own.
    package static let mostCells: Int = 1 << 20

    /// Decodes a state without checking its names and values.
    package init(from reader: inout ByteReader) throws(MalformedData) {
        let count = try reader.count()
        guard (1...Self.mostCells).contains(count) else { throw MalformedData("it has no cells, or too many") }
        self.init()
        cells.reserveCapacity(count)
        for _ in 0..<count { cells.append(Cell(name: try reader.sized(), value: "")) }
        try reader.readStamps(into: &cells)
        for index in cells.indices { cells[index].value = try reader.sized() }
    }

    /// Names and stamps come before values, since together they repeat from object to object and compress to little.
    package var encoded: Bytes {
        var bytes = [UInt8](capacity: cells.reduce(24) { $0 + $1.name.count + $1.value.count + 3 })
        bytes.append(varint: cells.count)
        for cell in cells { bytes.append(sized: cell.name) }
        bytes.append(stampsOf: cells)
        for cell in cells { bytes.append(sized: cell.value) }
        return Bytes(bytes)
    }
}

extension [UInt8] {
    package mutating func append(object key: ObjectKey, encodedState: Bytes) {
        append(sized: key.entity)
        append(sized: key.id)
        append(bytes: encodedState)
    }
}
