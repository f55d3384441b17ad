import TidemarkBase

extension Cell {
    /// What a replica knows of a cell that the hub has not acknowledged. It is never sent.
    ///
    /// It says what the write had seen, which is how a pull tells a rival write from one that this write replaced.
    package struct Pending: Equatable, Sendable {
        /// The stamp of the hub's cell that this one replaces, or the lowest if there was none.
        package var replacedStamp: Stamp
        /// The fingerprint of the hub's value that the writer had in view, or 0 if there was none. It tells a value that was
        /// only stamped anew from a rival edit.
        package var replacedValue: UInt64
        /// Whether the write is an edit even if it has the replaced value or stamp, as when it goes back to that value.
        package var countsAsEdit: Bool = false
        /// Whether a rule has nulled a link that a revival had only stamped anew. That is no edit, whatever its stamp says.
        package var nullsRevivedLink: Bool = false
        /// Whether a hub has had this cell already. It is pending again because that hub was restored or replaced.
        package var isResend: Bool = false
        /// On a floor, what its eraser had seen of the cells that it dropped.
        package var erased: ErasedCells?
        /// The earlier values that it keeps, the oldest first.
        package var bases: [Base]?

        package init(replacedStamp: Stamp = .lowest, replacedValue: UInt64 = 0) {
            self.replacedStamp = replacedStamp
            self.replacedValue = replacedValue
        }

        package init(replacing cell: Cell) {
            self.init(replacedStamp: cell.stamp, replacedValue: cell.value.fingerprint)
        }

        /// The state of a cell that is written here in place of `old`, which may be pending itself.
        package init(writing new: Cell, over old: Cell, in state: ObjectState) {
            self = old.pending ?? Pending(replacing: old)
            if old.pending == nil, old.isTotal { bases = [Base(old)] }
            if new.stamp == old.stamp {
                let isStampedByRevival = old.stamp > replacedStamp && old.stamp == state[CellName.created]?.stamp
                if isStampedByRevival, !isEdit(old, above: state.floor ?? .lowest) { nullsRevivedLink = true }
                return
            }
            nullsRevivedLink = false
            isResend = false
            // Going back to the replaced value is an edit, since the hub may have had the one in between.
            let goesBack = new.value != old.value && new.value.fingerprint == replacedValue
            if goesBack { countsAsEdit = true }
        }

        /// The state of a cell that is sent again to a hub which may lack it.
        package static var resend: Pending {
            var pending = Pending()
            pending.isResend = true
            return pending
        }

        /// Whether this is the value that the writer replaced, and no floor has erased that since.
        func replaced(_ value: Bytes, above floor: Stamp) -> Bool {
            let replacedIsErased = floor > .lowest && replacedStamp <= floor
            return replacedValue == value.fingerprint && !replacedIsErased
        }

        /// Whether `cell` is somebody's edit, as opposed to the replaced cell in another form.
        ///
        /// A delete rule's null keeps the stamp that it replaces, a revival keeps the value, and sealing anew keeps the
        /// original stamp. None is an edit. Once the replaced value is erased, though, writing it again is.
        func isEdit(_ cell: Cell, above floor: Stamp) -> Bool {
            if countsAsEdit { return true }
            guard cell.originalStamp > replacedStamp, !nullsRevivedLink else { return false }
            return !replaced(cell.value, above: floor)
        }
    }

    /// Makes it pending anew, as a write over nothing unless `fresh` says otherwise.
    ///
    /// A floor still knows what it dropped, so that all else below it is listed.
    package mutating func resetPending(to fresh: Pending = Pending()) {
        let erased = pending?.erased
        pending = fresh
        pending?.erased = erased
    }

    /// Whether it was written here and no hub has ever acknowledged it.
    package var isUnsent: Bool {
        guard let pending else { return false }
        return !pending.isResend
    }
}
