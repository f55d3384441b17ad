import TidemarkBase

/// How the value of a sealed attribute lies in its cell: `{"$sealed":"BASE64"}`. Knowing that takes no key.
///
/// A value that is sealed anew gets the stamp just above its own, with the replica's id raised by one. It then says in a member
/// `resealed` how often that was done, so that nobody takes it for an edit.
package struct SealedValue {
    private static let start: Bytes = #"{"$sealed":""#
    private static let counted: Bytes = #"","resealed":"#

    package let base64: Bytes
    package var resealings: Int = 0

    package init(base64: Bytes) { self.base64 = base64 }

    /// Nil for any other value.
    package init?(json: Bytes) {
        guard Self.mayBe(json), case let rest = json.slice(from: Self.start.count),
            let end = rest.offset(of: UInt8(ascii: "\""))
        else {
            return nil
        }
        base64 = rest.slice(0..<end)
        let ending = rest.slice(from: end)
        guard ending != #""}"# else { return }
        guard ending.starts(with: Self.counted), ending.count > Self.counted.count,
            let count = UInt16(ending.slice(Self.counted.count..<ending.count - 1).string)
        else { return nil }
        resealings = Int(count)
    }

    package static func mayBe(_ json: Bytes) -> Bool {
        json.count > start.count && json[2] == start[2] && json.starts(with: start)
    }

    package var json: Bytes {
        var bytes = [UInt8](capacity: base64.count + 32)
        bytes.append(bytes: Self.start)
        bytes.append(bytes: base64)
        bytes.append(bytes: resealings == 0 ? #""}"# : Bytes("\(Self.counted)\(resealings)}"))
        return Bytes(bytes)
    }
}

extension Cell {
    /// The stamp of the write that it stands for. That is its own, unless it was sealed anew.
    package var originalStamp: Stamp {
        guard SealedValue.mayBe(value), let resealings = SealedValue(json: value)?.resealings else { return stamp }
        return Stamp(time: stamp.time, replica: stamp.replica &- UInt64(resealings))
    }
}

extension Cell {
    /// How often it will have been sealed anew after one more time, or nil if there is no room for that.
    package var nextResealing: Int? {
        let next = (SealedValue(json: value)?.resealings ?? 0) + 1
        return next <= UInt16.max && stamp.replica < .max ? next : nil
    }

    /// The greatest stamp that sealing anew could give it.
    var stampOfLastResealing: Stamp {
        guard SealedValue.mayBe(value) else { return stamp }
        let (replica, overflows) = originalStamp.replica.addingReportingOverflow(UInt64(UInt16.max))
        return max(stamp, Stamp(time: stamp.time, replica: overflows ? .max : replica))
    }
}

extension ObjectState {
    /// Replaces a cell with another form of its value. That is no edit, but a write that the hub lacks stays one.
    package mutating func reseal(_ cell: Cell, as value: Bytes) {
        let stamp = Stamp(time: cell.stamp.time, replica: cell.stamp.replica + 1)
        let name = Companion.name(.seen, of: cell.name)
        if let record = record(of: cell) { set(Cell(name: name, value: record, stamp: stamp, pending: Cell.Pending())) }
        set(Cell(name: cell.name, value: value, stamp: stamp, pending: cell.pending ?? Cell.Pending(replacing: cell)))
    }
}

extension LostWrite {
    /// Whether all that was discarded is another form of a write which nobody has lost, or which was judged before.
    package func isOnlyResealing(for local: ObjectState) -> Bool {
        let original = discarded.originalStamp
        let isResealed = original != discarded.stamp
        if kept.originalStamp == original, isResealed || kept.stamp != original { return true }
        let mine = local[discarded.name]
        guard isResealed, mine?.isSameWrite(as: discarded) != true else { return false }
        if let replaced = mine?.pending?.replacedStamp, replaced >= original, replaced <= discarded.stamp {
            return true
        }
        return SeenWrites(in: local).includes(original)
    }
}
