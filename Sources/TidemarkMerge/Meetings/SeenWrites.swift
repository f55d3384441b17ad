import TidemarkBase

/// Which writes a state of an object has met: for each replica, the time of its latest.
///
/// A replica stamps each write above all that it has of the object, and passes an object's cells on together. So a state that has
/// one write of a replica has met all its earlier ones. The cells' own stamps say most of that. The *record* is a companion of
/// the whole object that has the rest: the writers whose latest write was overwritten or erased.
package struct SeenWrites {
    /// The record's name. It is that of a companion of the property with the empty name.
    package static let cellName: Bytes = Companion.name(.seenWrites, of: "")

    private static let maxWriters: Int = 16
    private static let maxRecordBytes: Int = 2048

    private var latest: [UInt64: UInt64] = [:]

    /// What a state's stamps and its record say.
    package init(in state: ObjectState) {
        self.init(stampsOf: state)
        formUnion(SeenWrites(recordOf: state))
    }

    /// A record is a JSON array of stamps, each as 32 hexadecimal digits. What is malformed says nothing.
    package init(recordOf state: ObjectState) {
        guard let json = state[Self.cellName]?.value, json.count <= Self.maxRecordBytes else { return }
        for text in JSONValue(canonical: json).all(\.string) ?? [] where text.utf8.count == 32 {
            guard let time = UInt64(text.prefix(16), radix: 16), let replica = UInt64(text.suffix(16), radix: 16) else {
                continue
            }
            insert(Stamp(time: time, replica: replica))
        }
    }

    fileprivate init(stampsOf state: ObjectState) {
        var last = Stamp.lowest
        for cell in state.cells where cell.stamp != last && !cell.isRecordOfSeenWrites {
            last = cell.stamp
            insert(cell.originalStamp)
        }
    }

    /// A seed counts as seen by everyone.
    package func includes(_ stamp: Stamp) -> Bool { latest[stamp.replica, default: 0] >= stamp.time }

    package mutating func formUnion(_ other: SeenWrites) { latest.merge(other.latest, uniquingKeysWith: max) }

    private mutating func insert(_ stamp: Stamp) {
        if !includes(stamp) { latest[stamp.replica] = stamp.time }
    }

    /// The latest writes that another does not include, as many as a record has room for.
    fileprivate func stamps(beyond other: SeenWrites) -> [Stamp] {
        let stamps = latest.map { Stamp(time: $0.value, replica: $0.key) }.filter { !other.includes($0) }
        return Array(stamps.sorted(by: >).prefix(Self.maxWriters))
    }
}

extension Cell {
    package var isRecordOfSeenWrites: Bool { name.count == 2 && name == SeenWrites.cellName }
}

extension ObjectState {
    /// Makes the state say that it has met these writes too. It writes the record only if nothing says so yet.
    ///
    /// The record's stamp has no replica, and lies above the floor. Two records merge like any cells, and whoever merges them
    /// then writes what the loser alone had.
    package mutating func record(_ seen: SeenWrites) {
        let shown = SeenWrites(stampsOf: self)
        let recorded = SeenWrites(recordOf: self)
        var all = seen
        all.formUnion(recorded)
        let wanted = all.stamps(beyond: shown)
        guard !wanted.allSatisfy(recorded.includes) else { return }
        let lowest = Stamp(time: greatestStamp.time, replica: 0)
        guard let stamp = lowest.raised(above: max(self[SeenWrites.cellName]?.stamp ?? .lowest, floor ?? .lowest))
        else { return }
        let json = JSONValue(wanted.map { JSONValue($0.time.hexadecimal + $0.replica.hexadecimal) }).json
        set(Cell(name: SeenWrites.cellName, value: json, stamp: stamp, pending: Cell.Pending()))
    }

    /// Records the writes that a local change has taken out of an earlier state.
    package mutating func recordWrites(replacedIn earlier: ObjectState, by replica: UInt64) {
        // Mostly a replica writes over its own cells, or adds new ones.
        let mayHaveReplacedOthers =
            floor != earlier.floor
            || earlier.cells.contains { $0.stamp.replica != replica && self[$0.name]?.stamp != $0.stamp }
        if mayHaveReplacedOthers { record(SeenWrites(in: earlier)) }
    }

    /// The cells that people have written.
    package var withoutRecord: ObjectState { ObjectState(cells: cells.filter { !$0.isRecordOfSeenWrites }) }

    /// Whether both have the same cells, whatever is pending on either.
    package func hasSameWrites(as other: ObjectState) -> Bool {
        cells.elementsEqual(other.cells) { $0.name == $1.name && $0.isSameWrite(as: $1) }
    }
}
