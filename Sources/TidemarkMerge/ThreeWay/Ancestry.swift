import TidemarkBase

/// One write of a property, with the earlier writes that it had seen: the latest of each writer, for the latest writers.
///
/// That record is a companion of the property's cell, and holds only while the two have the same stamp. So a write by a
/// device that keeps no record is not taken for one that has seen what the write before it had.
package struct Ancestry {
    private static let maxWriters: Int = 16
    private static let maxRecordBytes: Int = 2048

    let stamp: Stamp
    /// Nil if the write has no record, or a malformed one.
    let seen: [Stamp]?

    package init(of cell: Cell, in state: ObjectState) {
        self.init(stamp: cell.stamp, record: state.record(of: cell) ?? "")
    }

    /// A record is a JSON array of stamps, each as 32 hexadecimal digits.
    package init(stamp: Stamp, record: Bytes) {
        self.stamp = stamp
        seen = record.count > Self.maxRecordBytes ? nil : JSONValue(canonical: record).all(Self.stamp)
    }

    /// The record of a write that has seen these.
    package static func record(after writes: [Ancestry]) -> Bytes {
        var writers: Set<UInt64> = []
        let latestFirst = writes.flatMap(\.stamps).sorted(by: >)
        let kept = latestFirst.filter { writers.insert($0.replica).inserted }.prefix(maxWriters)
        return JSONValue(kept.map { JSONValue($0.time.hexadecimal + $0.replica.hexadecimal) }).json
    }

    /// The time of the latest write of a replica that this one is, or had seen.
    func latestTime(of replica: UInt64) -> UInt64? { stamps.filter { $0.replica == replica }.map(\.time).max() }

    /// Whether it is, or had seen, that write or a later one of the same replica.
    ///
    /// Copies of a store share their replica id for a while, so this is no proof. `names(_:)` is one.
    func includes(_ other: Stamp) -> Bool {
        guard other != .lowest else { return true }
        guard let time = latestTime(of: other.replica) else { return false }
        return time >= other.time
    }

    /// Whether its record has that very write.
    func names(_ other: Stamp) -> Bool { seen?.contains(other) ?? false }

    private var stamps: [Stamp] { [stamp] + (seen ?? []) }

    private static func stamp(in json: JSONValue) -> Stamp? {
        guard json.json.isString, case let digits = json.json.unquoted, digits.count == 32 else { return nil }
        guard let time = UInt64(digits.slice(0..<16).string, radix: 16) else { return nil }
        guard let replica = UInt64(digits.slice(from: 16).string, radix: 16) else { return nil }
        return Stamp(time: time, replica: replica)
    }
}

extension ObjectState {
    /// The record of what a cell's write had seen, if it has one.
    func record(of cell: Cell) -> Bytes? {
        guard let companion = self[Companion.name(.seen, of: cell.name)], companion.stamp == cell.stamp else {
            return nil
        }
        return companion.value
    }
}
