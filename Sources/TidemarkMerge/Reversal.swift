import TidemarkBase

/// Works out what an object would be without some of its changes. It knows no model, and writes nothing.
///
/// A change is the cells that a push wrote, with those that it replaced. They are reversed from the newest to the oldest, each
/// only where its cell still stands. So whatever someone has set since is left alone, and that includes an earlier undo.
package struct Reversal {
    /// The cells that differ from the object's present ones, or may. A counter's adds count under their property.
    package private(set) var changedNames: Set<Bytes> = []
    /// The cells that someone has set since, each with the value that it would have got back.
    package private(set) var leftAlone: [Bytes: Bytes?] = [:]
    /// Those of them that were set to the very value which a change had written.
    package private(set) var setAgain: Set<Bytes> = []
    /// The stamp of the earliest create that was reversed.
    package private(set) var reversedCreate: Stamp?
    private var cells: [Bytes: Cell]
    private var wasRevivedSince: Bool = false

    package init(of state: ObjectState) {
        cells = Dictionary(state.cells.map { ($0.name, $0) }) { first, _ in first }
    }

    /// The object without the changes so far.
    package var state: ObjectState { ObjectState(cells: cells.values.sorted { $0.name < $1.name }) }

    /// Whether an object whose create was reversed has any write that came after that, and that stays.
    package var wasEditedSinceCreate: Bool {
        guard let reversedCreate else { return false }
        return wasRevivedSince
            || cells.values.contains {
                $0.originalStamp > reversedCreate && (!$0.isCompanion || $0.isTotal) && !$0.isMark
            }
    }

    package mutating func reverse(_ written: ObjectState, replacing replaced: ObjectState) {
        guard !written.cells.allSatisfy(\.isRecordOfSeenWrites) || written.cells.isEmpty else { return }
        guard written.greatestStamp > floor || cells[CellName.floor] == nil || written.floor == floor else {
            // The object has been created again since, and nothing of this change is left.
            return leftAlone[CellName.created] = .some(nil)
        }
        var reverted: Set<Bytes> = []
        for cell in written.cells where !cell.isMark && !cell.isCompanion {
            if stands(cell) {
                reverted.insert(cell.name)
            } else {
                leaveAlone(cell.name, for: replaced)
                if cells[cell.name]?.value == cell.value { setAgain.insert(cell.name) }
            }
        }
        // These are the values that a floor has dropped.
        for cell in replaced.cells where !cell.isMark && !cell.isCompanion && written[cell.name] == nil {
            if cells[cell.name] == nil { reverted.insert(cell.name) } else { leaveAlone(cell.name, for: replaced) }
        }
        // A set is reversed before the adds that came with it, since it may have replaced them.
        for cell in written.cells where cell.companionKind == .replacedTotals {
            if reverted.contains(CellName.property(of: cell.name)) { cells[cell.name] = replaced[cell.name] }
        }
        for cell in written.cells where cell.isTotal { reverseAdds(in: cell, since: replaced[cell.name]) }
        for cell in replaced.cells where cell.isCompanion && !cell.isRecordOfSeenWrites && written[cell.name] == nil {
            let property = CellName.property(of: cell.name)
            guard reverted.contains(property) || cells[property] == nil else { continue }
            cells[cell.name] = cell
            changedNames.insert(property)
        }
        for name in reverted { cells[name] = replaced[name] }
        changedNames.formUnion(reverted)
        reverseMarks(of: written, replacing: replaced)
    }

    private var floor: Stamp { cells[CellName.floor]?.stamp ?? .lowest }

    /// Whether the object still has a write, if only sealed anew, or stamped anew by a revival.
    private func stands(_ written: Cell) -> Bool {
        guard let present = cells[written.name] else { return false }
        if present.stamp != written.stamp, present.originalStamp == written.originalStamp { return true }
        guard present.value == written.value else { return false }
        if present.stamp == written.stamp { return true }
        return present.stamp > written.stamp && present.stamp == cells[CellName.created]?.stamp
    }

    private mutating func leaveAlone(_ name: Bytes, for replaced: ObjectState) {
        leftAlone[name] = .some(replaced[name]?.value)
    }

    private mutating func reverseAdds(in cell: Cell, since earlier: Cell?) {
        let property = CellName.property(of: cell.name)
        guard let written = Total(cell), var present = Total(cells[cell.name]) else { return }
        let before = Total(earlier)?.progress
        let sets = ObjectState(cells: [cells[Companion.name(.replacedTotals, of: property)]].compactMap { $0 })
        let amount = written.progress.amount(since: before, Counter(property, in: sets).replacedPart(of: written))
        if amount == nil, written.progress.amount(since: before) != nil { leftAlone[cell.name] = .some(nil) }
        if present.latest == written.latest {
            cells[cell.name] = earlier
        } else if present.latest.number > written.latest.number, let amount {
            present.sum = present.sum - amount
            cells[cell.name]?.value = present.field.value
        }
        changedNames.insert(property)
    }

    private mutating func reverseMarks(of written: ObjectState, replacing replaced: ObjectState) {
        if let delete = written[CellName.deleted] {
            let isLatestDelete = cells[CellName.deleted]?.stamp == delete.stamp
            if isLatestDelete {
                cells[CellName.deleted] = replaced[CellName.deleted]
            } else {
                leftAlone[CellName.deleted] = .some(nil)
            }
        }
        if let create = written[CellName.created] {
            if cells[CellName.created]?.stamp != create.stamp { wasRevivedSince = true }
            cells[CellName.created] = replaced[CellName.created]
            reversedCreate = create.stamp
        }
        guard written.floor != nil else { return }
        cells[CellName.floor] = replaced[CellName.floor]
        for name in [CellName.created, CellName.deleted] where cells[name] == nil { cells[name] = replaced[name] }
    }
}
