import TidemarkBase

/// Finds the lost writes where two states of an object meet, for a store that syncs by more than one path.
///
/// There, a cell that one hub has not acknowledged may still have reached its overwriter. So it goes by `SeenWrites`: a write is
/// lost if the merge discards it, and the other state had not met it. "More than one hub" in `docs/merging.md` has the rules.
package struct Meeting {
    /// One of the two states, with the test for whether the other had met one of its cells.
    private struct Side {
        let state: ObjectState
        let other: ObjectState
        let wasMet: (Cell) -> Bool
        /// How far a total had come when the other side met it, if anything but that side's own copy says so.
        let metPart: (Cell) -> Total.Progress?

        /// The writes in a tombstone have met a delete already.
        var isGone: Bool { state.existence == .deleted || state.existence == .erased }
    }

    package private(set) var lost: [LostWrite] = []

    private let merged: ObjectState
    private let floor: Stamp

    /// - Parameter isWithMainHub: That hub has every cell which is not pending, even if no record says so.
    package init(local: ObjectState, incoming: ObjectState, merged: ObjectState, isWithMainHub: Bool) {
        self.merged = merged
        floor = merged.floor ?? .lowest
        let seenHere = SeenWrites(in: local)
        let seenThere = SeenWrites(in: incoming)
        let ownFloor = local[CellName.floor]?.pending
        let here = Side(state: local, other: incoming) { cell in
            seenThere.includes(cell.originalStamp) || isWithMainHub && cell.pending == nil
        } metPart: {
            isWithMainHub ? $0.acknowledgedTotal : nil
        }
        let there = Side(state: incoming, other: local) { cell in
            seenHere.includes(cell.originalStamp) || local[cell.name]?.pending?.replacedStamp == cell.stamp
        } metPart: { cell in
            Total(ownFloor?.bases?.first { $0.name == cell.name }?.cell)?.progress
        }
        for side in [here, there] {
            let countBefore = lost.count
            for cell in side.state.cells where !cell.isMark && !side.wasMet(cell) {
                if cell.isTotal { listAdds(in: cell, of: side) } else if !cell.isCompanion { listValue(cell, of: side) }
            }
            if merged.existence == .live {
                listDelete(of: side)
            } else if !lost[countBefore...].contains(where: { $0.kind == .deleted && !$0.discarded.isCompanion }) {
                // Restoring any of its values brings an object back, so only a create without one needs an entry.
                listCreate(of: side)
            }
        }
    }

    private var isGone: Bool { merged.existence == .deleted || merged.existence == .erased }
    private var delete: Cell? { (isGone ? merged[CellName.deleted] : nil) ?? merged[CellName.floor] }

    private mutating func listValue(_ cell: Cell, of side: Side) {
        let winner = merged[cell.name]
        if cell.stamp <= floor {
            let stillShows = merged.existence == .live && winner?.value == cell.value
            guard !side.isGone, !stillShows, let floorCell = merged[CellName.floor] else { return }
            lost.append(LostWrite(kind: .deleted, kept: floorCell, discarded: cell))
        } else if let winner, winner.value != cell.value {
            lost.append(LostWrite(kind: .overwritten, kept: winner, discarded: cell))
        } else if isGone, !side.isGone, side.other[cell.name]?.value != cell.value, let delete {
            lost.append(LostWrite(kind: .deleted, kept: delete, discarded: cell))
        }
    }

    private mutating func listAdds(in cell: Cell, of side: Side) {
        guard !side.isGone, let total = Total(cell), total.counts(in: side.state), let delete else { return }
        let stillCounts = !isGone && Total(merged[cell.name])?.counts(in: merged) == true
        let replaced = Counter(CellName.property(of: cell.name), in: side.state).replacedPart(of: total)
        let theirCopy = Total(side.other[cell.name])?.progress
        guard !stillCounts, let amount = total.progress.amount(since: theirCopy, side.metPart(cell), replaced),
            !amount.isZero
        else { return }
        lost.append(
            LostWrite(
                kind: .deleted, kept: delete, discarded: Cell(name: cell.name, value: amount.json, stamp: cell.stamp)))
    }

    /// Lists a delete that has lost to a create. One below the other side's floor met a creator who knew of a delete too.
    private mutating func listDelete(of side: Side) {
        guard side.isGone, let created = merged[CellName.created] else { return }
        guard let delete = side.state[CellName.deleted] ?? side.state[CellName.floor], !side.wasMet(delete) else {
            return
        }
        guard delete.stamp > side.other.floor ?? .lowest else { return }
        lost.append(LostWrite(kind: .overwritten, kept: created, discarded: delete))
    }

    private mutating func listCreate(of side: Side) {
        guard side.state.existence == .live, let created = side.state[CellName.created], !side.wasMet(created),
            let delete
        else { return }
        lost.append(LostWrite(kind: .deleted, kept: delete, discarded: created))
    }
}

extension ObjectState {
    /// Merges the state of a side hub. What that brings is pending for the main hub, as a write that is only passed on.
    package func carrying(_ incoming: ObjectState) -> ObjectState {
        var carried = incoming
        for index in carried.cells.indices { carried.cells[index].pending = .resend }
        return merged(with: carried)
    }

    /// Forgets the values that edits of texts started from, once a side hub has acknowledged those edits.
    package mutating func forgetBases(ofCellsIn acknowledged: ObjectState) {
        for (index, cell) in cells.enumerated() where !cell.isMark && !cell.isCompanion {
            if acknowledged[cell.name]?.isSameWrite(as: cell) == true { cells[index].pending?.bases = nil }
        }
    }
}
