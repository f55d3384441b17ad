/// Follows every value of `x` and `y` that a user of a chain has written, and finds those that were lost without a trace.
///
/// Each such value is written once in a history. It is accounted for if it stands in the end, if a device that held it
/// replaced or deleted it, if a conflict list ever had it, or if its user gave it up. Three things excuse a loss: a lying
/// device overwrote it and listed nothing, a restore threw away its last copy, or it met an erasure after a restore.
package struct ChainLedger {
    private struct Value: Hashable {
        let object: Ref
        let slot: Slot
        let json: String

        init(_ copy: Copy) {
            object = copy.object
            slot = copy.slot
            json = copy.value.json
        }
    }

    private static let followed: [Slot] = [.property("x"), .property("y")]

    private var written: [Copy] = []
    private var known: Set<Value> = []
    private var accountedFor: Set<Value> = []
    private var hubWasRestored: Bool = false
    private var erasedObjects: Set<Ref> = []

    package init() {}

    /// Records a command that has committed.
    package mutating func record(_ command: Command, from before: Holdings, to after: Holdings) {
        for (ref, cells) in after.sorted(by: { $0.key < $1.key }) where cells != before[ref] {
            let old = before[ref] ?? [:]
            noteKnowingChange(of: ref, from: old, to: cells)
            for slot in Self.followed {
                guard let value = cells[slot], value.json != old[slot]?.json, !value.isNull else { continue }
                let copy = Copy(object: ref, slot: slot, value: value)
                // What a command writes to an object that it also deletes is not meant to last.
                let isDeletedToo = cells[.deleted] != nil && cells[.deleted] != old[.deleted]
                let isMeantToLast = !command.isSeed && !isDeletedToo && command.records.contains { $0.object == ref }
                if known.insert(Value(copy)).inserted, isMeantToLast { written.append(copy) }
            }
        }
    }

    /// Notes a change by someone who had the old cells in view, or who lists nothing anyway.
    package mutating func noteKnowingChange(of ref: Ref, from old: Cells, to new: Cells) {
        if new[.floor] != old[.floor] { erasedObjects.insert(ref) }
        let deletes = new[.deleted] != old[.deleted]
        settle(old.copies(of: ref).filter { deletes || new[$0.slot]?.json != $0.value.json })
    }

    package mutating func noteListed(_ entries: some Sequence<Entry>) { settle(entries.map(\.discarded)) }

    /// Notes values that a user has given up, or that a restore has thrown away.
    package mutating func settle(_ copies: some Sequence<Copy>) { accountedFor.formUnion(copies.map(Value.init)) }

    package mutating func noteRestoredHub() { hubWasRestored = true }

    /// Throws at the first loss. `kept` are the unsent cells that devices still have, and name as refused.
    package func audit(final: Holdings, kept: [Copy]) throws {
        let keptValues = Set(kept.map(Value.init))
        for copy in written where !accountedFor.contains(Value(copy)) && !keptValues.contains(Value(copy)) {
            let cells = final[copy.object] ?? [:]
            if cells.existence == .live, cells[copy.slot]?.json == copy.value.json { continue }
            if hubWasRestored, erasedObjects.contains(copy.object) { continue }
            throw Violation("this was lost silently: \(copy), given \(cells.text)")
        }
    }
}
