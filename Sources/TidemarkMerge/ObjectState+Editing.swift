import TidemarkBase

/// Local writes. Each leaves its cells pending.
extension ObjectState {
    /// A new object with these fields, which are sorted by name.
    package init(creating fields: [Field], at stamp: Stamp) {
        self.init()
        cells.reserveCapacity(fields.count + 1)
        for field in fields {
            cells.append(Cell(name: field.name, value: field.value, stamp: stamp, pending: Cell.Pending()))
        }
        let created = Cell(name: CellName.created, value: "", stamp: stamp, pending: Cell.Pending())
        cells.insert(created, at: insertionIndex(of: CellName.created))
    }

    /// Writes fields that are sorted by name.
    package mutating func write(_ fields: [Field], at stamp: Stamp) {
        let written = fields.map { Cell(name: $0.name, value: $0.value, stamp: stamp, pending: Cell.Pending()) }
        self = merged(with: ObjectState(cells: written)) { old, new in
            var cell = new
            cell.pending = Cell.Pending(writing: new, over: old, in: self)
            return cell
        }
    }

    package mutating func mark(_ name: Bytes, at stamp: Stamp) {
        write([Field(name: name, value: "")], at: stamp)
    }

    /// Drops every cell, here and wherever the floor arrives.
    ///
    /// The floor remembers which cells those were. If the store has never synced, no hub can have them, so it need not.
    package mutating func erase(hasSynced: Bool) {
        let dropped = cells.filter { $0.name != CellName.floor && !$0.isRecordOfSeenWrites }
        guard !dropped.isEmpty else { return }
        let top = cells.reduce(Stamp.lowest) { max($0, $1.stampOfLastResealing) }
        var pending = self[CellName.floor].map { $0.pending ?? Cell.Pending(replacing: $0) } ?? Cell.Pending()
        pending.isResend = false
        let hasUnsentDelete = dropped.contains { $0.name == CellName.deleted && $0.isUnsent }
        pending.erased = (pending.erased ?? ErasedCells()).adding(
            hasSynced ? dropped : [], under: top, unsentDelete: hasUnsentDelete)
        let totals = dropped.filter(\.isTotal).map { Cell.Base($0) }
        if hasSynced, !totals.isEmpty {
            let names = Set(totals.map(\.name))
            pending.bases = (pending.bases ?? []).filter { !names.contains($0.name) } + totals
        }
        let floor = Cell(name: CellName.floor, value: "", stamp: top, pending: pending)
        cells = [floor] + cells.filter { $0.isRecordOfSeenWrites && $0.stamp > floor.stamp }
    }

    /// Creates a held tombstone again with the values that it shows.
    ///
    /// `stamp` lies just above all that the object had. So the values are past any floor that its erasure would set, and
    /// yet below every edit that is made with them in view.
    package mutating func revive(at stamp: Stamp) {
        write(cells.compactMap { field(reviving: $0, at: stamp) }, at: stamp)
        mark(CellName.created, at: stamp)
    }

    /// Nil for a cell that a revival leaves as it is.
    private func field(reviving cell: Cell, at stamp: Stamp) -> Field? {
        // What the old write had seen says nothing of the new one.
        guard !cell.isMark, !isMemberReplacedByArray(cell), cell.companionKind != .seen, !cell.isRecordOfSeenWrites
        else { return nil }
        guard cell.isTotal else { return Field(name: cell.name, value: cell.value) }
        guard var total = Total(cell), total.counts(in: self) else { return nil }
        total.revived = Int(clamping: stamp.time)
        return total.field
    }

    private func isMemberReplacedByArray(_ cell: Cell) -> Bool {
        guard let member = CellName.splitMember(cell.name), let array = self[member.property] else { return false }
        return cell.stamp < array.stamp
    }

    /// The cells that the hub has not acknowledged.
    package var pendingPart: ObjectState {
        cells.allSatisfy { $0.pending != nil } ? self : ObjectState(cells: cells.filter { $0.pending != nil })
    }

    /// Clears each pending cell that is still the one that was sent. One that was written since now replaces that.
    package mutating func acknowledge(_ pushed: ObjectState) {
        for index in cells.indices {
            guard let pending = cells[index].pending, let sent = pushed[cells[index].name] else { continue }
            let isTaken = sent.isSameWrite(as: cells[index])
            cells[index].pending = isTaken ? nil : self.pending(of: cells[index], after: pending, replacing: sent)
            if !isTaken { cells[index].pending?.bases = pushed.bases(pending.bases, onceHubHas: sent) }
        }
        // The object may have been erased while these cells were on their way. The hub has them now, and they were seen here.
        guard let floor = self[CellName.floor], let erased = floor.pending?.erased else { return }
        let dropped = pushed.cells.filter { $0.stamp <= floor.stamp && $0.name != CellName.floor }
        cells[insertionIndex(of: CellName.floor)].pending?.erased = erased.addingWrites(of: dropped)
    }

    /// What is pending of a cell that was written again while `sent` was on its way.
    private func pending(of cell: Cell, after earlier: Cell.Pending, replacing sent: Cell) -> Cell.Pending {
        var pending = Cell.Pending(replacing: sent)
        // The reply to a forced push may have brought a later cell, which has been met.
        pending.replacedStamp = max(sent.stamp, earlier.replacedStamp)
        let isStampedByRevival = cell.stamp == self[CellName.created]?.stamp
        pending.countsAsEdit = cell.value == sent.value && !cell.isMark && !isStampedByRevival
        pending.erased = earlier.erased
        return pending
    }

    /// The bases that a pending cell keeps once the hub has taken `sent`, which is one of this state's cells.
    private func bases(_ earlier: [Cell.Base]?, onceHubHas sent: Cell) -> [Cell.Base]? {
        if sent.isTotal { return [Cell.Base(sent)] }
        guard let earlier, !sent.isMark else { return earlier }
        let ancestry = Ancestry(of: sent, in: self)
        let rest = earlier.filter { !ancestry.includes($0.stamp) }
        return ([Cell.Base(sent, in: self, wasOnHub: true)] + rest).bounded
    }

    /// Makes every cell pending, for a hub that may lack any of them.
    package mutating func markForResending() {
        let floor = floor ?? .lowest
        for index in cells.indices {
            let cell = cells[index]
            guard let pending = cell.pending, !pending.isResend else {
                cells[index].resetPending(to: .resend)
                if cell.isMark { cells[index].pending?.bases = cell.pending?.bases }
                continue
            }
            // What is unsent replaces nothing that the new hub is known to have.
            let isOwnWrite = cell.isMark || pending.isEdit(cell, above: floor)
            cells[index].resetPending(to: isOwnWrite ? Cell.Pending() : .resend)
            guard !cell.isTotal else { continue }
            cells[index].pending?.bases = pending.bases?.map { Cell.Base($0.cell, seen: $0.seen, wasOnHub: false) }
        }
    }
}
