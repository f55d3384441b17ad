/// A write that a merge discarded although its overwriter had not seen it.
package struct LostWrite: Equatable, Sendable {
    package enum Kind: String, Sendable {
        /// Another value won.
        case overwritten
        /// The object was deleted.
        case deleted
    }

    package let kind: Kind
    package let kept: Cell
    package let discarded: Cell

    package init(kind: Kind, kept: Cell, discarded: Cell) {
        (self.kind, self.kept, self.discarded) = (kind, kept, discarded)
    }
}

extension ObjectState {
    /// Merges the hub's state of this object, as `merged(with:)` does, and also settles which cells are still pending
    /// and reports what was lost.
    package mutating func pull(_ incoming: ObjectState) -> [LostWrite] {

        let before = self
        let floor = max(floor ?? .lowest, incoming.floor ?? .lowest)
        var lost: [LostWrite] = []
        self = merged(with: incoming) { mine, theirs in
            guard let pending = mine.pending else {
                guard theirs.beats(mine) else { return mine }
                // Apart from seeds, one stamp has two values only if a delete rule nulled it, or something changed a file.
                if theirs.stamp == mine.stamp, mine.stamp != .lowest, !theirs.value.isNull {
                    lost.append(LostWrite(kind: .overwritten, kept: theirs, discarded: mine))
                }
                return theirs
            }
            let mineWins = mine.beats(theirs)
            guard theirs.stamp > pending.replacedStamp else { return mineWins ? mine : theirs }
            let (kept, discarded) = mineWins ? (mine, theirs) : (theirs, mine)
            if pending.isEdit(discarded, above: floor), kept.value != discarded.value {
                lost.append(LostWrite(kind: .overwritten, kept: kept, discarded: discarded))
            }
            guard mineWins else { return theirs }
            return Cell(name: mine.name, value: mine.value, stamp: mine.stamp, pending: .init(replacing: theirs))
        }
        guard before.hasPendingCells else { return lost }
        lost += lossesToExistence(before: before, incoming: incoming)
        return lost.filter { $0.discarded.stamp > floor }
    }

    /// Where an edit meets a delete, whichever of the two is pending here.
    private func lossesToExistence(before: ObjectState, incoming: ObjectState) -> [LostWrite] {
        let pendingDelete = [CellName.deleted, CellName.floor].lazy.compactMap { before[$0] }.first {
            $0.pending != nil
        }
        if existence == .live {
            let unseenDelete = incoming[CellName.deleted].flatMap {
                $0.stamp > before[CellName.deleted]?.stamp ?? .lowest ? $0 : nil
            }
            let isMyCreate = before[CellName.created]?.pending != nil && incoming.existence != .live
            guard let delete = before.existence != .live ? pendingDelete : isMyCreate ? unseenDelete : nil,
                let created = self[CellName.created]
            else { return [] }
            return [LostWrite(kind: .overwritten, kept: created, discarded: delete)]
        }
        guard let delete = self[CellName.deleted] ?? self[CellName.floor] else { return [] }
        let edits = cells.filter { cell in
            guard !cell.isMark else { return false }
            let old = before[cell.name]
            if let old, old.isSameWrite(as: cell) {
                // If the hub has it too, then whoever deleted has met it.
                guard before.existence == .live, let pending = old.pending,
                    incoming[cell.name]?.isSameWrite(as: cell) != true
                else { return false }
                return pending.isEdit(old, above: floor ?? .lowest)
            }
            return pendingDelete != nil && old?.stamp != cell.stamp && old?.value != cell.value
        }
        return edits.map { LostWrite(kind: .deleted, kept: delete, discarded: $0) }
    }
}

extension Cell.Pending {
    /// A cell that a delete rule nulled, or that only stamps the replaced value anew, is nobody's edit. Once that value
    /// is erased, though, writing it again is.
    fileprivate func isEdit(_ cell: Cell, above floor: Stamp) -> Bool {
        cell.stamp > replacedStamp && (cell.value.fingerprint != replacedValue || replacedStamp <= floor)
    }
}
