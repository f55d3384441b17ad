import TidemarkBase

/// The adds that one writer has made to one counter, as their cell holds them.
///
/// Only that writer adds to it, so of two copies the one with the later add includes the other. The cell's name says who
/// the writer is and when its first add was. Its value is `[number, sum, time, revived, start]`, and the last two
/// may be left out if they are 0.
package struct Total: Equatable, Sendable {
    /// What names one add among all that a writer has made.
    package struct Add: Equatable, Sendable {
        /// It grows with each add.
        package let number: Int
        /// The writer's clock. It tells apart the adds of two stores that share a writer without knowing.
        package let time: Int

        package init(number: Int, time: Int) {
            self.number = number
            self.time = time
        }
    }

    private static let maxValueBytes: Int = 400

    package let name: Bytes
    package let writer: UInt64
    /// The time in the stamp of its first add.
    package let begun: UInt64
    package var latest: Add
    package var sum: Amount
    /// The time in the stamp of the latest revival that brought it back, or 0.
    var revived: Int = 0
    /// The counter's default when the first add was made.
    let start: Amount

    /// A total that has yet to get its first add.
    package init(of property: Bytes, writer: UInt64, begun: UInt64, start: Amount = .zero) {
        self.start = start
        name = Companion.name(.total, of: property, label: Bytes(writer.hexadecimal + begun.hexadecimal))
        self.writer = writer
        self.begun = begun
        latest = Add(number: 0, time: 0)
        sum = .zero
    }

    /// Nil unless the cell is a well-formed total. Any other counts for nothing.
    package init?(_ cell: Cell?) {
        guard let cell, let companion = Companion(named: cell.name), companion.kind == .total else { return nil }
        guard companion.label.count == 32, cell.value.count <= Self.maxValueBytes,
            let writer = UInt64(companion.label.slice(0..<16).string, radix: 16),
            let begun = UInt64(companion.label.slice(from: 16).string, radix: 16),
            let parts = JSONValue(canonical: cell.value).elements, parts.count >= 3,
            let number = parts[0].integer, let sum = Amount(json: parts[1].json), let time = parts[2].integer
        else { return nil }
        name = cell.name
        self.writer = writer
        self.begun = begun
        self.sum = sum
        latest = Add(number: number, time: time)
        revived = parts.dropFirst(3).first?.integer ?? 0
        start = parts.dropFirst(4).first.flatMap { Amount(json: $0.json) } ?? .zero
    }

    package var field: Field {
        var parts = [JSONValue(latest.number), JSONValue(canonical: sum.json), JSONValue(latest.time)]
        if revived != 0 || !start.isZero { parts.append(JSONValue(revived)) }
        if !start.isZero { parts.append(JSONValue(canonical: start.json)) }
        return Field(name: name, value: JSONValue(parts).json)
    }

    /// What it shares with every copy of it, and with no other total of its counter.
    var label: Bytes { name.slice(from: name.count - 32) }

    /// How far it has come.
    package var progress: Progress { Progress(number: latest.number, sum: sum) }

    /// Whether its first add came after the object was last erased.
    package func isAboveFloor(of state: ObjectState) -> Bool { begun > state.floor?.time ?? 0 }

    /// Whether it belongs to the object as that is now. An erasure ends it, unless the object's present create is a
    /// revival that brought it back.
    package func counts(in state: ObjectState) -> Bool {
        if isAboveFloor(of: state) { return true }
        guard revived > 0, let created = state[CellName.created] else { return false }
        return created.stamp.time == revived
    }

    /// A total as of one of its adds.
    package struct Progress: Sendable {
        package let number: Int
        package let sum: Amount

        /// What was added after the latest of some earlier points, or nil if there was no add since.
        package func amount(since points: Progress?...) -> Amount? {
            guard let start = points.compactMap({ $0 }).max(by: { $0.number < $1.number }) else { return sum }
            return number > start.number ? sum - start.sum : nil
        }
    }
}
