import TidemarkBase

/// Combines a pending edit of a `text` or `fields` attribute with a rival that a pull has brought, once `PullMerge` has let
/// the last writer win. "Text and fields" in `docs/merging.md` has the rules.
///
/// The result is a new local write, so hubs and other devices need not know that a merge was made.
package struct ThreeWayMerge {
    /// The value that has both edits of a property's base, or nil if there is none.
    package typealias Combining = (_ property: Bytes, _ mine: Bytes, _ theirs: Bytes, _ base: Bytes) -> Bytes?

    package private(set) var merged: ObjectState
    /// The properties of which nothing is lost after all.
    package private(set) var settled: Set<Bytes> = []
    private let local: ObjectState
    private let incoming: ObjectState

    /// - Parameter stamp: For the merged values. It is raised above all that the object has.
    package init(
        local: ObjectState, incoming: ObjectState, merged: ObjectState, at stamp: Stamp,
        combining: Combining
    ) {
        self.local = local
        self.incoming = incoming
        self.merged = merged
        let raised = stamp.raised(above: merged.greatestStamp)
        for mine in local.cells where mine.pending?.bases != nil && !mine.isMark && !mine.isCompanion {
            guard let theirs = incoming[mine.name], min(mine.stamp, theirs.stamp) > merged.floor ?? .lowest else {
                continue
            }
            if followsTheOther(mine, theirs) {
                settled.insert(mine.name)
            } else if merged.existence == .live, let raised {
                combine(mine, theirs, by: combining, at: raised)
            }
        }
        if merged.floor != local.floor { forgetErasedBases() }
    }

    /// Whether one of the two had seen the other, as happens when the reply to a push is lost.
    private func followsTheOther(_ mine: Cell, _ theirs: Cell) -> Bool {
        if theirs.beats(mine) { return Ancestry(of: theirs, in: incoming).names(mine) }
        return mine.pending?.bases?.contains { $0.cell.isSameWrite(as: theirs) } ?? false
    }

    private mutating func combine(_ mine: Cell, _ theirs: Cell, by combining: Combining, at stamp: Stamp) {
        let myAncestry = Ancestry(of: mine, in: local)
        let theirAncestry = Ancestry(of: theirs, in: incoming)
        guard theirAncestry.seen != nil, !theirAncestry.includes(mine.originalStamp),
            !myAncestry.includes(theirs.originalStamp),
            let base = mine.pending?.bases?.last(where: { Self.isLatestShared($0, by: myAncestry, theirAncestry) }),
            let value = combining(mine.name, mine.value, theirs.value, base.value)
        else { return }

        var pending = Cell.Pending(replacing: theirs)
        pending.countsAsEdit = true
        pending.bases = [Cell.Base(theirs, in: incoming, wasOnHub: true), Cell.Base(mine, in: local, wasOnHub: false)]
        merged.set(Cell(name: mine.name, value: value, stamp: stamp, pending: pending))
        let record = Ancestry.record(after: [myAncestry, theirAncestry])
        merged.set(
            Cell(name: Companion.name(.seen, of: mine.name), value: record, stamp: stamp, pending: Cell.Pending()))
        settled.insert(mine.name)
    }

    /// Whether both writes had seen a base, and nothing after it. From an earlier one, the merge would bring back what the
    /// rival has removed.
    private static func isLatestShared(_ base: Cell.Base, by mine: Ancestry, _ theirs: Ancestry) -> Bool {
        // A rival that overwrote the hub's value unseen has listed it. Nobody has listed a value that never left this store.
        let wasSeen = base.wasOnHub ? theirs.includes(base.cell.originalStamp) : theirs.names(base.cell)
        guard wasSeen else { return false }
        let ancestry = Ancestry(of: base.cell, record: base.seen)
        return (mine.seen ?? []).map(\.stamp).allSatisfy { stamp in
            guard let time = theirs.latestTime(of: stamp.replica) else { return true }
            return ancestry.includes(Stamp(time: min(time, stamp.time), replica: stamp.replica))
        }
    }

    private mutating func forgetErasedBases() {
        guard let floor = merged.floor else { return }
        for (index, cell) in merged.cells.enumerated() where !cell.isMark && !cell.isCompanion {
            merged.cells[index].pending?.bases = cell.pending?.bases?.filter { $0.stamp > floor }.bounded
        }
    }
}

extension ObjectState {
    /// The companion of a new write of a property, which records what that write has seen.
    package func recordOfWrite(to property: Bytes) -> Field {
        let replaced = self[property].map { [Ancestry(of: $0, in: self)] } ?? []
        return Field(name: Companion.name(.seen, of: property), value: Ancestry.record(after: replaced))
    }

    /// The bases of a new write of a property. Where it has no cell, the edit starts from its default.
    package func basesOfWrite(to property: Bytes, withDefault defaultValue: Bytes) -> [Cell.Base]? {
        guard let old = self[property] else { return [Cell.Base(Cell(name: property, value: defaultValue))] }
        return ((old.pending?.bases ?? []) + [Cell.Base(old, in: self, wasOnHub: old.pending == nil)]).bounded
    }
}

extension [Cell.Base] {
    /// The first is what rivals mostly start from. A later one matters only if its push arrived and the reply was lost.
    var bounded: [Cell.Base]? {
        let kept = (prefix(1) + dropFirst().suffix(3)).filter { $0.value.count <= MergeStrategy.maxComparedBytes }
        return kept.isEmpty ? nil : Array(kept)
    }
}
