import TidemarkBase
import TidemarkStore

/// What has been done to an object since it was last saved.
///
/// The edited values themselves are in the object's `columns`. Properties are named by slot, which is
/// their position among the properties of the object's entity.
final class Edits {
    /// What the object showed before the first edit of its values, for the merge policies.
    var original: Row?
    /// Whether a new object was given its id, as opposed to taking it from its key attributes.
    var hasChosenID: Bool = false
    /// The attributes and to-ones that were set.
    var slots: [Int] = []
    /// What was added to each counter that was not also set.
    var adds: [Int: Amount] = [:]
    /// The adds that could not be made, which fail the save.
    var refusedAdds: [ValidationFailure] = []
    /// The objects that to-ones were set to. Their ids are read at the save, since a key may be set until then.
    var targets: [Int: ManagedObject] = [:]
    /// What was done to each to-many.
    var lists: [Int: ListEdits] = [:]
    /// The arrays of the long to-manys that are being appended to, by slot.
    var memberArrays: [Int: any UncheckedList] = [:]
    /// Undeclared properties, and what else only the store can judge.
    var undeclared: [Bytes: Bytes] = [:]
    /// What its delete cascaded to.
    var cascaded: [ManagedObject] = []
    /// Values that could not be taken, which fail the save.
    var invalid: [Int: (value: Bytes, reason: String)] = [:]
    /// Why the save fails unless this object, which is not there, is created after all.
    var failureIfMissing: ValidationFailure?

    /// What undo knows of a new object's insertion.
    var insertion: UndoStep.Insertion?
    /// What recorded its delete for undo.
    weak var deleter: UndoRecorder?

    /// Whether a save would neither write nor refuse anything for them.
    var isEmpty: Bool {
        let writesNothing = slots.isEmpty && adds.isEmpty && lists.isEmpty && undeclared.isEmpty
        return writesNothing && invalid.isEmpty && refusedAdds.isEmpty && failureIfMissing == nil
    }

    /// Records that a value was set, which replaces any invalid one, and any adds to it.
    func note(slot: Int) {
        if !slots.contains(slot) { slots.append(slot) }
        if !invalid.isEmpty { invalid[slot] = nil }
        if !adds.isEmpty { adds[slot] = nil }
    }

    /// Forgets every edit but those of to-manys.
    func removeValues() {
        slots = []
        adds = [:]
        refusedAdds = []
        targets = [:]
        undeclared = [:]
        invalid = [:]
    }
}

/// What has been read of an object's relationships.
final class Related {
    /// The saved members of each to-many, by slot. They are keys and not objects, so that reading both sides of a relationship makes no cycle.
    var members: [Int: [PresentKey]] = [:]
    /// What was prefetched with the fetch that it came from, apart from that fetch's own objects.
    var prefetched: [ManagedObject] = []
}
