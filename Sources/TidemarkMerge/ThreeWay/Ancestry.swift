import TidemarkBase

/// One write of a property, with the earlier writes that it had seen: the latest of each writer, for the latest writers.
///
/// That record is a companion of the property's cell, and holds only while the two have the same stamp. So a write by a
/// device that keeps no record is not taken for one that has seen what the write before it had.
package struct Ancestry {
    /// Two copies of a store can give different values one stamp, so a write is known by a check of its value too.
    struct Write: Equatable {
        let stamp: Stamp
        /// It is too short to give away a value that has been erased.
        let check: UInt16
    }

    private static let maxWriters: Int = 16
    private static let maxRecordBytes: Int = 2048

    private let own: Write
    /// Nil if the write has no record, or a malformed one.
    let seen: [Write]?

    package init(of cell: Cell, in state: ObjectState) {
        self.init(of: cell, record: state.record(of: cell) ?? "")
    }

    /// A record is a JSON array of writes, each as 36 hexadecimal digits.
    init(of cell: Cell, record: Bytes) {
        own = Write(cell)
        seen = record.count > Self.maxRecordBytes ? nil : JSONValue(canonical: record).all(Write.init(json:))
    }

    /// The record of a write that has seen these.
    package static func record(after ancestries: [Ancestry]) -> Bytes {
        var writers: Set<UInt64> = []
        let latestFirst = ancestries.flatMap(\.writes).sorted { $0.stamp > $1.stamp }
        let kept = latestFirst.filter { writers.insert($0.stamp.replica).inserted }.prefix(maxWriters)
        return JSONValue(kept.map(\.json)).json
    }

    /// The time of the latest write of a replica that this one is, or had seen.
    func latestTime(of replica: UInt64) -> UInt64? {
        writes.filter { $0.stamp.replica == replica }.map(\.stamp.time).max()
    }

    /// Whether it is, or had seen, that write or a later one of the same replica.
    ///
    /// Copies of a store share their replica id for a while, so this is no proof. `names(_:)` is one.
    func includes(_ other: Stamp) -> Bool {
        guard other != .lowest else { return true }
        guard let time = latestTime(of: other.replica) else { return false }
        return time >= other.time
    }

    /// Whether its record has that very write.
    func names(_ other: Cell) -> Bool { seen?.contains(Write(other)) ?? false }

    private var writes: [Write] { [own] + (seen ?? []) }
}

extension Ancestry.Write {
    fileprivate init(_ cell: Cell) {
        self.init(stamp: cell.originalStamp, check: UInt16(truncatingIfNeeded: cell.value.fingerprint))
    }

    fileprivate init?(json: JSONValue) {
        guard json.json.isString, case let digits = json.json.unquoted, digits.count == 36 else { return nil }
        guard let time = UInt64(digits.slice(0..<16).string, radix: 16) else { return nil }
        guard let replica = UInt64(digits.slice(16..<32).string, radix: 16) else { return nil }
        guard let check = UInt16(digits.slice(from: 32).string, radix: 16) else { return nil }
        self.init(stamp: Stamp(time: time, replica: replica), check: check)
    }

    fileprivate var json: JSONValue {
        JSONValue(stamp.time.hexadecimal + stamp.replica.hexadecimal + UInt64(check).hexadecimal.suffix(4))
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
