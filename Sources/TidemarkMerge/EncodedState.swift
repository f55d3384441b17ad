import TidemarkBase

/// An object's state as it travels and as a hub stores it, divided into its three parts but not decoded.
///
/// Names and stamps come before values, since together they repeat from object to object and compress to little.
package struct EncodedState {
    /// A decoded cell is many times the size of its encoding, so their number has a bound of its own.
    package static let maxCells: Int = 1 << 20

    /// The number of cells.
    package let count: Int
    /// The count and then each name with its length, so equal bytes mean equal names.
    package let names: Bytes
    /// The stamps as `append(stampsOf:)` writes them.
    package let stamps: Bytes
    /// Each value with its length, in the order of the names.
    package let values: Bytes

    /// Checks the lengths and the stamps, but neither names nor values.
    package init(from reader: inout ByteReader) throws(MalformedData) {
        var inner = ByteReader(reader.bytes.unsafelyBorrowed.slice(from: reader.offset))
        count = try inner.count()
        guard (1...Self.maxCells).contains(count) else { throw MalformedData("it has no cells, or too many") }
        for _ in 0..<count { _ = try inner.sized() }
        names = try reader.take(inner.offset)
        let distinctStamps = try inner.count()
        _ = try inner.take(16 * distinctStamps)
        // A sole stamp belongs to every cell. Otherwise each cell gives the number of its own.
        if distinctStamps != 1 {
            for _ in 0..<count {
                guard try inner.varint() < distinctStamps else {
                    throw MalformedData("a cell names a stamp that is not there")
                }
            }
        }
        stamps = try reader.take(inner.offset - names.count)
        for _ in 0..<count { _ = try inner.sized() }
        values = try reader.take(inner.offset - names.count - stamps.count)
    }

    package func cellNames() throws(MalformedData) -> [Bytes] { try Self.decode(names: names) }

    package static func decode(names: Bytes) throws(MalformedData) -> [Bytes] {
        var reader = ByteReader(names)
        return try (0..<reader.count()).map { _ throws(MalformedData) in try reader.sized() }
    }

    /// Replaces the contents of `list` with the values.
    package func readValues(into list: inout [Bytes]) throws(MalformedData) {
        var reader = ByteReader(values)
        list.removeAll(keepingCapacity: true)
        for _ in 0..<count { list.append(try reader.sized()) }
    }

    /// Whether that replica wrote any of the cells.
    package func hasStamp(of replica: UInt64) throws(MalformedData) -> Bool {
        var reader = ByteReader(stamps)
        for _ in 0..<(try reader.count()) where try reader.stamp().replica == replica { return true }
        return false
    }

    /// The replicas that wrote the cells of an encoded state.
    package static func replicas(in encoded: Bytes) throws(MalformedData) -> [UInt64] {
        var reader = ByteReader(encoded)
        reader = ByteReader(try EncodedState(from: &reader).stamps)
        return try (0..<reader.count()).map { _ throws(MalformedData) in try reader.stamp().replica }
    }

    /// Whether all cells of an encoded state have one stamp, as they do until the object is edited.
    package static func hasOneStamp(_ encoded: Bytes) throws(MalformedData) -> Bool {
        var reader = ByteReader(encoded)
        reader = ByteReader(try EncodedState(from: &reader).stamps)
        return try reader.count() == 1
    }

    /// The number of the first value that is not as it must be: canonical JSON, or empty for one of the `marks`.
    package func firstFaultyValue(marks: Range<Int>) throws(MalformedData) -> Int? {
        var reader = ByteReader(values)
        for index in 0..<count {
            let value = try reader.sized()
            let isValid = marks.contains(index) ? value.isEmpty : JSONScanner.isCanonical(value)
            guard isValid else { return index }
        }
        return nil
    }

    /// Joins the three parts.
    package static func join(names: Bytes, stamps: Bytes, values: [Bytes]) -> Bytes {
        var capacity = names.count + stamps.count
        for value in values {
            let maxLengthBytes = value.count < 0x80 ? 1 : 5
            capacity += maxLengthBytes + value.count
        }
        return Bytes(capacity: capacity) { buffer in
            var writer = ByteWriter(buffer)
            writer.write(names)
            writer.write(stamps)
            for value in values { writer.write(sized: value) }
            return writer.count
        }
    }

    package static func encode(names: [Bytes]) -> Bytes {
        var bytes = [UInt8](capacity: 16 * names.count)
        bytes.append(varint: names.count)
        for name in names { bytes.append(sized: name) }
        return Bytes(bytes)
    }
}

extension ObjectState {
    /// Decodes a state without checking its names and values.
    package init(decoding bytes: Bytes) throws(MalformedData) {
        var reader = ByteReader(bytes)
        let encoded = try EncodedState(from: &reader)
        var values = ByteReader(encoded.values)
        var stamps = ByteReader(encoded.stamps)
        self.init(
            cells: try encoded.cellNames().map { name throws(MalformedData) in
                Cell(name: name, value: try values.sized())
            })
        try stamps.readStamps(into: &cells)
    }

    /// The state as it travels, without what is pending.
    package var encoded: Bytes {
        var stamps: [UInt8] = []
        stamps.append(stampsOf: cells)
        return EncodedState.join(
            names: EncodedState.encode(names: cells.map(\.name)), stamps: Bytes(stamps), values: cells.map(\.value))
    }
}
