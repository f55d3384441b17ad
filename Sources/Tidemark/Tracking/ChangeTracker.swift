import TidemarkBase
import TidemarkStore

/// Knows what a context has not saved: the objects that were edited, inserted or deleted.
///
/// It keeps those objects alive until a save or a rollback calls `removeAll()`. What was done to
/// each one is in the object's own `Edits`. The tracker never reads or writes the store.
final class ChangeTracker {
    /// Every object with edits, in the order of their first edits.
    private(set) var changed: [ManagedObject] = []
    /// The inserted objects, by key.
    var drafts: Drafts = Drafts()
    /// What child contexts saved to objects that were deleted. The next save lists these as conflicts.
    var lateEdits: [LateEdit] = []
    /// The to-manys that were changed in place, and may hold a change that is not among the edits yet.
    let uncheckedLists: UncheckedLists = UncheckedLists()
    /// What a property accessor could not throw. The next fetch or save throws it.
    var deferredError: (any Error)?

    /// A failed read that edits were made after, before anything had thrown it. Those edits may rest
    /// on a value that was never there, so they cannot be saved.
    private var errorBeforeEdits: (any Error)?
    /// The objects that the next save deletes.
    private var deleting: Set<ManagedObject> = []
    /// An index of `changed`, once a fetch has needed one.
    private var index: ChangeIndex?

    var hasChanges: Bool { !changed.isEmpty || !lateEdits.isEmpty }
    var hasDeletes: Bool { !deleting.isEmpty }

    /// Adds an object at its first edit.
    func track(_ object: ManagedObject) { changed.append(object) }

    /// Removes an object that has no edits left.
    func untrack(_ object: ManagedObject) {
        changed.removeAll { $0 === object }
        index = nil
        if changed.isEmpty { errorBeforeEdits = nil }
    }

    /// Forgets the changes of some objects, and finds the inserted ones among the others again.
    func remove(_ objects: [ManagedObject]) {
        let gone = Set(objects)
        changed.removeAll(where: gone.contains)
        deleting.subtract(gone)
        index = nil
        drafts = Drafts()
        for object in changed where object.isInserted && !object.wasDeleted { drafts.add(object) }
    }

    /// The changed objects that pass a test.
    func objects(where isWanted: (ManagedObject) -> Bool) -> Set<ManagedObject> {
        uncheckedLists.checkAll()
        return Set(changed.filter(isWanted))
    }

    /// Forgets every change and every error, and returns the objects that had changes.
    func removeAll() -> [ManagedObject] {
        let objects = exchange(&changed, with: [])
        index = nil
        uncheckedLists.removeAll()
        drafts = Drafts()
        deleting = []
        lateEdits = []
        deferredError = nil
        errorBeforeEdits = nil
        return objects
    }

    // MARK: Deletes

    func isDeleting(_ object: ManagedObject) -> Bool { hasDeletes && deleting.contains(object) }

    func noteDelete(of object: ManagedObject) { deleting.insert(object) }

    /// Takes back an unsaved delete, and returns whether there was one.
    func cancelDelete(of object: ManagedObject) -> Bool { deleting.remove(object) != nil }

    // MARK: The index

    /// The index of the changed objects, which is built or brought up to date for this call.
    func currentIndex() -> ChangeIndex {
        let index = index ?? ChangeIndex()
        self.index = index
        index.catchUp(with: changed)
        return index
    }

    /// Notes that a changed object's values may differ from those that it is indexed under.
    func reindex(_ object: ManagedObject) { index?.noteChange(of: object) }

    /// Drops the index, when any object's values or the model may have changed.
    func discardIndex() { index = nil }

    // MARK: Failed reads

    func throwDeferredError() throws {
        if let error = deferredError.take() { throw error }
    }

    /// Notes that an edit is being made. It is unsound if a failed read has not been thrown yet.
    func willEdit() {
        if let deferredError { errorBeforeEdits = deferredError }
    }

    /// Makes every save fail with this cause, until the edits are discarded.
    func markEditsUnsound(because error: any Error) { errorBeforeEdits = error }

    /// Records the in-place changes of to-manys, and throws if any edit may rest on a failed read.
    func requireSoundEdits() throws {
        uncheckedLists.checkAll()
        try throwDeferredError()
        guard let cause = errorBeforeEdits else { return }
        throw TidemarkError(
            (cause as? TidemarkError)?.code ?? .store,
            "A property could not be read, so the edits that followed may be wrong. "
                + "Roll back and edit again. \(cause)")
    }
}
