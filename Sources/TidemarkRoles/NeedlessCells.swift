import TidemarkBase
import TidemarkMerge

extension ObjectState {
    /// Takes the hub's cell in place of each pending one that says nothing new, and that the role may not send.
    ///
    /// A device that has not pulled an object yet can only create it, key and all. To the hub, those new stamps are changes.
    /// It would refuse them for ever, although no value differs.
    package mutating func giveUpNeedlessCells(to hub: ObjectState, of key: ObjectKey, under rights: Rights) {
        guard rights.hasRole, hub[CellName.created] != nil, hasPendingCells else { return }
        let verdict = Verdict(on: key, from: hub, to: self, by: rights)
        var needless: Set<Bytes> = []
        for cell in verdict.refused where cell.pending != nil && saysNothingNew(cell, to: hub) {
            needless.insert(cell.name)
        }
        guard !needless.isEmpty else { return }
        cells.removeAll { needless.contains($0.name) }
        // This also brings back the hub's marks that a floor, now given up, had dropped.
        self = merged(with: hub)
    }

    private func saysNothingNew(_ cell: Cell, to hub: ObjectState) -> Bool {
        let floor = floor ?? .lowest
        let floorDropsNoValue = hub.cells.allSatisfy { $0.isMark || $0.isRecordOfSeenWrites || $0.stamp > floor }
        guard self.floor == hub.floor || floorDropsNoValue else { return false }
        if cell.isMark { return existence == hub.existence }
        guard let theirs = hub[cell.name] else { return false }
        let isSeed = cell.stamp == .lowest && !cell.value.isNull
        return isSeed || theirs.value == cell.value
    }
}
