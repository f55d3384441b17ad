import TidemarkBase
import TidemarkMerge
import TidemarkProtocol

/// The merge of one pushed object into the state that the hub has, by the rules of `docs/merging.md`. It writes nothing.
struct ObjectMerge {
    /// The cells that were pushed, without any that are left out.
    private(set) var pushed: ObjectState
    /// The hub's cells before the merge.
    let old: ObjectState
    /// The hub's cells after the merge.
    private(set) var merged: ObjectState = ObjectState()
    /// The encoding of `old`.
    let oldState: Bytes
    /// The encoding of `merged`, or nil if the merge changes nothing.
    private(set) var newState: Bytes?

    init(of object: WireObject, into stored: StoredVersions) throws {
        let current = try stored.load(stored.current)
        pushed = try object.state
        oldState = current.encoded
        old = current.state
        merge()
    }

    /// Merges again as if the cells with these names had not been pushed.
    mutating func leaveOut(_ names: Set<Bytes>) {
        pushed.cells.removeAll { names.contains($0.name) }
        merge()
    }

    private mutating func merge() {
        merged = old.merged(with: pushed)
        newState = merged == old ? nil : merged.encoded
    }

    /// The floor, if the push raised it.
    var newFloor: Stamp? { merged.floor == old.floor ? nil : merged.floor }

    /// Whether it is an erasure that is meant as one. A device that may create must not destroy anything for good.
    var isErasure: Bool { newFloor != nil && merged.existence == .erased }

    /// The cells whose values the merge takes away, if there are any. The hub cannot tell which the pusher had seen.
    func lostValues(includingErased: Bool) -> ObjectState? {
        let floor = newFloor
        let lost = old.cells.filter { cell in
            if let floor, cell.stamp <= floor { return includingErased }
            guard let winner = merged[cell.name] else { return true }
            // A winner with the same stamp is a seed or a delete rule's null, and neither makes a conflict.
            return winner.stamp > cell.stamp && winner.value != cell.value
        }
        return lost.isEmpty ? nil : ObjectState(cells: lost)
    }
}
