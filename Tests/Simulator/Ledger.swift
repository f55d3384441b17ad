import Tidemark

/// Every acknowledged write of a history, and what may account for one that is gone in the end.
struct Ledger {
    struct Write: Hashable {
        let key: ObjectKey
        let cell: Bytes
        let value: Bytes
    }

    typealias States = [ObjectKey: ObjectState]

    private var writes: [Write: Stamp] = [:]
    /// Overwritten by someone who had seen it, listed and then settled, or thrown away by a restore.
    private var accounted: Set<Write> = []
    private var ruleNulls: [Write: Stamp] = [:]
    private var seenByADeleter: Set<Write> = []

    /// Each write with the greatest stamp that a copy of it has.
    typealias Copies = [Write: Stamp]

    static func add(_ states: States, to copies: inout Copies) {
        for (key, state) in states {
            copies.merge(
                state.cells.map { (Write(key: key, cell: $0.name, value: $0.value), $0.stamp) }, uniquingKeysWith: max)
        }
    }

    mutating func recordLocalWrite(from before: States, to after: States) {
        for (key, state) in after where state != before[key] {
            let old = before[key] ?? ObjectState()
            for cell in state.cells
            where !cell.isMark && cell.value != old[cell.name]?.value && cell.stamp != old[cell.name]?.stamp {
                let write = Write(key: key, cell: cell.name, value: cell.value)
                writes[write] = max(writes[write] ?? .lowest, cell.stamp)
            }
            // An erasure accounts for what it drops, even if a restore later throws the floor away.
            if let floor = state.floor, floor != old.floor {
                accounted.formUnion(writes.filter { $0.key.key == key && $0.value <= floor }.keys)
            }
            // An earlier null merges into a delete rule's null as an equal value, and that yields to a move unlisted.
            for cell in state.cells
            where cell.value.isNull && cell.stamp == old[cell.name]?.stamp && old[cell.name]?.value != .null {
                let write = Write(key: key, cell: cell.name, value: .null)
                ruleNulls[write] = max(ruleNulls[write] ?? .lowest, cell.stamp)
            }
            let deletes = state.existence != .live && state[CellName.deleted]?.stamp != old[CellName.deleted]?.stamp
            for cell in old.cells where state[cell.name]?.value != cell.value {
                accounted.insert(Write(key: key, cell: cell.name, value: cell.value))
            }
            // A rule may null a link of a tombstone. Another device's null is then an equal value, and no conflict.
            for cell in state.cells where deletes || state.existence != .live && cell.value != old[cell.name]?.value {
                seenByADeleter.insert(Write(key: key, cell: cell.name, value: cell.value))
            }
        }
    }

    mutating func excuse(_ some: Set<Write>) { accounted.formUnion(some) }

    /// Where a restore throws away only the later of two writes of one value, the earlier is still to be accounted for.
    mutating func noteRestore(from before: Copies, to after: Copies) {
        for (write, stamp) in before where after[write] != stamp {
            if let left = after[write] {
                writes[write] = writes[write].map { min($0, left) }
            } else {
                accounted.insert(write)
            }
        }
    }

    /// A write that is neither present, accounted for, erased nor listed. One in a tombstone counts as present only if a
    /// deleter had seen it.
    func lostWrite(in states: States, listed: Set<Write>) -> Write? {
        writes.filter { write, stamp in
            guard !accounted.contains(write), !listed.contains(write), stamp > states[write.key]?.floor ?? .lowest
            else { return false }
            guard stamp > ruleNulls[write] ?? .lowest else { return false }
            guard let state = states[write.key], state[write.cell]?.value == write.value else { return true }
            return state.existence == .deleted && !seenByADeleter.contains(write)
        }.keys.min { ($0.key, $0.cell, $0.value) < ($1.key, $1.cell, $1.value) }
    }
}
