import TidemarkBase
import TidemarkMerge

/// The stamps of one transaction's local writes.
///
/// The device's clock is read once. For each object, that time is raised above all that the object has, so an edit beats
/// whatever its device had seen. `docs/merging.md` has the rule.
struct WriteClock {
    let now: Instant
    let replica: UInt64
    /// The number of the store's latest change before the transaction.
    let startingChange: Int

    /// The stamp of an object that is new in this transaction. It is above a seed's, whatever the clock says.
    var newObjectStamp: Stamp { Stamp(time: UInt64(max(now.microseconds, 1)), replica: replica) }

    /// The stamp of an edit of this object.
    func stamp(over object: StoredObject) throws -> Stamp { try raise(newObjectStamp, above: object) }

    /// The lowest stamp of this replica that is above all that the object has.
    func stamp(justAbove object: StoredObject) throws -> Stamp {
        try raise(Stamp(time: 0, replica: replica), above: object)
    }

    /// Whether this transaction has written the object's row.
    func hasWritten(_ object: StoredObject) -> Bool { object.change > startingChange }

    /// Whether the cell is pending, and has a stamp that this transaction may have given.
    func mayHaveStamped(_ cell: Cell) -> Bool {
        cell.pending != nil && cell.stamp.replica == replica && cell.stamp.instant >= now
    }

    /// Whether a rule may have nulled this cell in this transaction. Such a null keeps the stamp of its link.
    func hasJustNulledByRule(_ name: Bytes, of object: StoredObject) -> Bool {
        guard hasWritten(object), let cell = object.state[name], cell.value.isNull, let pending = cell.pending else {
            return false
        }
        return pending.replacedStamp == cell.stamp || pending.nullsRevivedLink
    }

    private func raise(_ stamp: Stamp, above object: StoredObject) throws -> Stamp {
        let greatest = object.state.greatestStamp
        guard let raised = stamp.raised(above: greatest) else {
            throw TidemarkError(
                .invalidData,
                "\(object.objectID) cannot be changed: replica \(greatest.replica.hexadecimal) gave it a stamp "
                    + "that no clock reaches, and no write can be later. Keep its values under another id. "
                    + "Nothing was written.")
        }
        return raised
    }
}
