import TidemarkBase

/// When and where a cell was written. Stamps order by time, then by replica.
package struct Stamp: Hashable, Comparable, Sendable {
    /// Microseconds since 1970, raised above whatever the writer had seen of the object.
    package var time: UInt64
    /// The replica that wrote the cell. It settles a tie in time.
    package var replica: UInt64

    package init(time: UInt64, replica: UInt64) {
        self.time = time
        self.replica = replica
    }

    /// The stamp of seeded cells, which lose to every real write.
    package static var lowest: Stamp { Stamp(time: 0, replica: 0) }

    package static func < (left: Stamp, right: Stamp) -> Bool {
        (left.time, left.replica) < (right.time, right.replica)
    }

    /// No hub takes a time past this, since a hub's limit is 2^62 plus its own clock, and this allows for the year 4000.
    private static let greatestWritableTime: UInt64 = 1 << 62 + 1 << 56

    /// This stamp, with its time raised above `other`'s if it is not there yet. It is nil if that leaves no room.
    package func raised(above other: Stamp) -> Stamp? {
        guard other.time < Self.greatestWritableTime else { return nil }
        return Stamp(time: max(time, other.time + 1), replica: replica)
    }

    /// The time as a moment, for showing to people.
    package var instant: Instant { Instant(microseconds: Int(clamping: time)) }
}

extension [UInt8] {
    package mutating func append(stamp: Stamp) {
        append(fixed: stamp.time)
        append(fixed: stamp.replica)
    }

    /// Writes each distinct stamp once and then, if there are several, which one each cell has.
    package mutating func append(stampsOf cells: [Cell]) {
        let base = cells.first?.stamp ?? .lowest
        if cells.allSatisfy({ $0.stamp == base }) {
            append(varint: 1)
            append(stamp: base)
            return
        }
        // Mostly there are two or three, for which a set would take longer than all the rest.
        var distinct: [Stamp] = []
        if cells.count > 32 { distinct = [Stamp](Set(cells.map(\.stamp))) }
        for cell in cells where cells.count <= 32 && !distinct.contains(cell.stamp) { distinct.append(cell.stamp) }
        distinct.sort()
        append(varint: distinct.count)
        for stamp in distinct { append(stamp: stamp) }
        for cell in cells { append(varint: distinct.countOfFirstElements { $0 < cell.stamp }) }
    }
}

extension ByteReader {
    package mutating func stamp() throws(MalformedData) -> Stamp { Stamp(time: try fixed(), replica: try fixed()) }

    /// Gives `cells` the stamps that `append(stampsOf:)` wrote.
    package mutating func readStamps(into cells: inout [Cell]) throws(MalformedData) {
        let count = try count()
        if count == 1 {
            let base = try stamp()
            for index in cells.indices { cells[index].stamp = base }
            return
        }
        var distinct: [Stamp] = []
        for _ in 0..<count { distinct.append(try stamp()) }
        for index in cells.indices {
            let number = try varint()
            guard number < count else { throw MalformedData("a cell names a stamp that is not there") }
            cells[index].stamp = distinct[number]
        }
    }
}
