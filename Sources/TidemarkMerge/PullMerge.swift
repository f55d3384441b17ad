/// The merge of the hub's state of an object into a replica's.
///
/// The cells come out as `ObjectState.merged(with:)` gives them. Beyond that, it settles which of them are still pending,
/// and finds the writes that were lost to someone who had not seen them. Two such writes meet exactly once: on the device
/// that still has its own pending when it pulls the other. `docs/merging.md` has the rules.
package struct PullMerge {
    package private(set) var merged: ObjectState = ObjectState()
    package private(set) var lost: [LostWrite] = []

    private let local: ObjectState
    private let incoming: ObjectState
    /// The higher of the two floors.
    private let floor: Stamp

    package init(local: ObjectState, incoming: ObjectState) {
        self.local = local
        self.incoming = incoming
        floor = max(local.floor ?? .lowest, incoming.floor ?? .lowest)
        var overwritten: [LostWrite] = []
        merged = local.merged(with: incoming) { mine, theirs in choose(mine, theirs, noting: &overwritten) }
        lost = overwritten
        // A companion holds no value of its own. `CounterMerge` lists the adds that are lost.
        defer { lost.removeAll(where: \.discarded.isCompanion) }
        guard local.hasPendingCells else { return }
        listLossesToFloor()
        if merged.existence == .live { listLostDelete() } else { listLossesToDelete() }
    }

    // MARK: Two values of one cell

    private func choose(_ mine: Cell, _ theirs: Cell, noting overwritten: inout [LostWrite]) -> Cell {
        guard let pending = mine.pending else {
            guard theirs.beats(mine) else { return mine }
            // Apart from seeds, one stamp has two values only if a delete rule nulled it, or something changed a file.
            if theirs.stamp == mine.stamp, mine.stamp > floor, !theirs.value.isNull {
                overwritten.append(LostWrite(kind: .overwritten, kept: theirs, discarded: mine))
            }
            return theirs
        }
        let mineWins = mine.beats(theirs)
        let isRival = theirs.stamp > pending.replacedStamp && mine.name != CellName.floor
        guard isRival else { return mineWins ? mine : theirs }
        let kept = mineWins ? mine : theirs
        let discarded = mineWins ? theirs : mine
        let isEdit = mineWins ? isUnseenEdit(theirs, by: pending) : pending.isEdit(mine, above: local.floor ?? .lowest)
        if isEdit, discarded.stamp > floor, kept.value != discarded.value {
            overwritten.append(LostWrite(kind: .overwritten, kept: kept, discarded: discarded))
        }
        guard mineWins else { return theirs }
        var winner = mine
        // The rival is met only once. What the writer had in view stays as it was, and so does whether it made an edit.
        winner.pending?.replacedStamp = theirs.stamp
        // A copy of this store can give a rival the very same stamp.
        let looksLikeReplacedCell = mine.value.fingerprint == pending.replacedValue || mine.stamp == theirs.stamp
        if looksLikeReplacedCell { winner.pending?.countsAsEdit = pending.isEdit(mine, above: floor) }
        return winner
    }

    /// Whether the hub's cell is an edit that this device had not seen. A revival only stamps old values anew, and this device
    /// may have replaced or erased one of those knowingly.
    private func isUnseenEdit(_ theirs: Cell, by pending: Cell.Pending) -> Bool {
        if incoming.floor == nil, wasSeenWhenErasing(theirs) { return false }
        return !mayBeStampedByRevival(theirs, in: incoming) || !pending.replaced(theirs.value, above: floor)
    }

    /// A revival's values have the stamp of its create, and of several creates only the latest is left.
    private func mayBeStampedByRevival(_ cell: Cell, in state: ObjectState) -> Bool {
        cell.stamp <= state[CellName.created]?.stamp ?? .lowest
    }

    // MARK: Cells at or below a floor

    /// Lists the cells that a floor drops although its eraser had not seen them.
    private mutating func listLossesToFloor() {
        guard let floorCell = merged[CellName.floor] else { return }
        let unseen = floorCell.pending.map(incomingCellsUnseen) ?? localCellsUnseenByEraser()
        if let pending = floorCell.pending {
            // The hub will send them again until it has the floor, and they are judged once.
            let judged = unseen + incoming.cells.filter { $0.stamp <= floor && wasSeenWhenErasing($0) }
            let erased =
                judged.isEmpty ? pending.erased : (pending.erased ?? ErasedCells()).addingWrites(of: judged)
            merged.cells[merged.insertionIndex(of: CellName.floor)].pending?.erased = erased
        }
        for cell in unseen where !cell.isMark && !stillShows(cell) {
            lost.append(LostWrite(kind: .deleted, kept: floorCell, discarded: cell))
        }
    }

    /// The hub's cells that this device's own floor drops, and that it had not seen when it erased.
    private func incomingCellsUnseen(by pending: Cell.Pending) -> [Cell] {
        // A floor that release 1 left pending remembers nothing, so all below it is in doubt.
        let acknowledgedFloor = pending.isResend || pending.erased == nil ? floor : pending.replacedStamp
        return incoming.cells.filter { cell in
            guard cell.name != CellName.floor, cell.stamp > .lowest, cell.stamp <= floor else { return false }
            if wasSeenWhenErasing(cell) { return false }
            return cell.stamp > acknowledgedFloor || listsWhatIsInDoubt
        }
    }

    private func wasSeenWhenErasing(_ cell: Cell) -> Bool {
        guard let floorCell = local[CellName.floor], let erased = floorCell.pending?.erased else { return false }
        return erased.contains(cell, under: floorCell.stamp)
    }

    /// This device's pending edits that the hub's floor drops.
    private func localCellsUnseenByEraser() -> [Cell] {
        // The edits in a tombstone have met their delete already: it was made here, or they were listed when it came.
        guard local.existence == .live || local.existence == .unknown else { return [] }
        return local.cells.filter { cell in
            guard let pending = cell.pending, cell.name != CellName.floor, cell.stamp <= floor else { return false }
            guard pending.isEdit(cell, above: local.floor ?? .lowest) else { return false }
            return !pending.isResend || listsWhatIsInDoubt
        }
    }

    /// After a hub's restore, nothing says any more what an eraser had seen. A value in doubt is listed if the id was
    /// created again. If the object stays erased it is not, since a restore must not bring erased values back.
    private var listsWhatIsInDoubt: Bool { merged.existence != .erased }

    private func stillShows(_ cell: Cell) -> Bool {
        merged.existence == .live && merged[cell.name]?.value == cell.value
    }

    // MARK: Deletes

    /// Lists a delete that lost to a create which had not seen it, whichever of the two is pending here.
    private mutating func listLostDelete() {
        let delete = local.existence == .live ? deleteUnseenByOwnCreate() : ownPendingDelete()
        guard let delete, let created = merged[CellName.created] else { return }
        lost.append(LostWrite(kind: .overwritten, kept: created, discarded: delete))
    }

    /// The delete that is pending here, unless the hub's floor says that the creator knew of a delete too.
    private func ownPendingDelete() -> Cell? {
        if let delete = local[CellName.deleted] {
            return delete.pending != nil && delete.stamp > floor ? delete : nil
        }
        guard let floorCell = local[CellName.floor], let erased = floorCell.pending?.erased else { return nil }
        return erased.includesUnsentDelete && floorCell.stamp == floor ? floorCell : nil
    }

    private func deleteUnseenByOwnCreate() -> Cell? {
        guard let created = local[CellName.created], created.pending != nil else { return nil }
        // If the hub has this very create, the reply to its push was lost, and that push may have been forced.
        let hubHasCreate = incoming[CellName.created]?.stamp == created.stamp
        guard incoming.existence != .live || hubHasCreate else { return nil }
        let knownDelete = max(local[CellName.deleted]?.stamp ?? .lowest, local.floor ?? .lowest)
        if let delete = incoming[CellName.deleted], delete.stamp > max(knownDelete, floor) { return delete }
        guard let floorCell = incoming[CellName.floor], floorCell.stamp > knownDelete else { return nil }
        // An erasure has left only the floor of its delete. A revival of that very tombstone is stamped just above it.
        let revivesThatTombstone = knownDelete > .lowest && created.stamp.time - 1 == floorCell.stamp.time
        return revivesThatTombstone ? nil : floorCell
    }

    /// Lists the edits that are now part of a tombstone, and that met its delete here.
    private mutating func listLossesToDelete() {
        guard let delete = merged[CellName.deleted] ?? merged[CellName.floor] else { return }
        for cell in merged.cells where !cell.isMark && cell.stamp > floor {
            if let old = local[cell.name], old.isSameWrite(as: cell) {
                if isOwnEditUnseenByDeleter(old) {
                    lost.append(LostWrite(kind: .deleted, kept: delete, discarded: cell))
                }
            } else if let pendingDelete, isNewHere(cell) {
                lost.append(LostWrite(kind: .deleted, kept: pendingDelete, discarded: cell))
            }
        }
        guard let created = createUnseenByDeleter() else { return }
        // Restoring any of its values brings an object back, so only a create without one needs an entry of its own.
        let hasListedValue = lost.contains {
            $0.kind == .deleted && $0.discarded.stamp >= created.stamp && !$0.discarded.isCompanion
        }
        if !hasListedValue { lost.append(LostWrite(kind: .deleted, kept: delete, discarded: created)) }
    }

    /// The delete or erasure that was made here, and that the hub has not acknowledged.
    private var pendingDelete: Cell? {
        [local[CellName.deleted], local[CellName.floor]].compactMap { $0 }.first { $0.pending != nil }
    }

    /// Whether this device had not seen one of the hub's values. A delete rule's null under a known stamp is nothing new.
    private func isNewHere(_ cell: Cell) -> Bool {
        guard let old = local[cell.name] else { return true }
        if old.stamp == cell.stamp, cell.value.isNull {
            // Under a stamp that has not left this store, the null may come from a copy of it.
            return old.isUnsent && old.stamp > old.pending?.replacedStamp ?? .lowest
        }
        guard old.value == cell.value else { return old.pending.map { isUnseenEdit(cell, by: $0) } ?? true }
        // An equal value proves nothing if the floor takes it off the list.
        if floor > .lowest, old.stamp <= floor { return true }
        // Nor does a seed or a rule's null, since those come into a tombstone unlisted.
        if old.stamp == .lowest {
            return incoming[CellName.deleted] == nil || !mayBeStampedByRevival(cell, in: incoming)
        }
        // Nor does what was taken for a revival's value, for the same reason.
        let mayBeRevived = old.pending == nil && mayBeStampedByRevival(old, in: local)
        let mayHaveComeUnlisted = cell.value.isNull || mayBeRevived
        return mayHaveComeUnlisted && !mayBeStampedByRevival(cell, in: incoming)
    }

    private func isOwnEditUnseenByDeleter(_ cell: Cell) -> Bool {
        guard local.existence == .live || local.existence == .unknown, let pending = cell.pending else { return false }
        return pending.isEdit(cell, above: floor) && !hasMetDeleteElsewhere(cell)
    }

    /// If the hub has a cell that is only sent again, whoever deleted has met it. An unsent one that the hub has came in a
    /// push whose reply was lost, and that may have been forced into the tombstone.
    private func hasMetDeleteElsewhere(_ cell: Cell) -> Bool {
        guard !cell.isUnsent, let theirs = incoming[cell.name] else { return false }
        return theirs.isSameWrite(as: cell)
    }

    private func createUnseenByDeleter() -> Cell? {
        if local.existence == .live {
            guard let created = local[CellName.created], created.pending != nil, created.stamp > .lowest else {
                return nil
            }
            guard created.isUnsent || listsWhatIsInDoubt else { return nil }
            return hasMetDeleteElsewhere(created) ? nil : created
        }
        // If the hub has this very delete, the reply to its push was lost, and that push may have been forced.
        let hubHasDelete = pendingDelete.map { $0.isUnsent && incoming[$0.name]?.stamp == $0.stamp } ?? false
        guard incoming.existence == .live || hubHasDelete else { return nil }
        guard let created = incoming[CellName.created], created.stamp > .lowest else { return nil }
        if created.stamp <= floor {
            guard let pending = local[CellName.floor]?.pending else { return nil }
            return incomingCellsUnseen(by: pending).first { $0.name == CellName.created }
        }
        guard local[CellName.deleted]?.pending != nil else { return nil }
        guard let own = local[CellName.created] else { return created }
        let latestSeen = own.pending?.replacedStamp ?? own.stamp
        return created.stamp > latestSeen && created.stamp != own.stamp ? created : nil
    }
}
