import TidemarkBase
import TidemarkModel

/// Brings a context's objects back to what its source has: in a rollback, a reset or a refresh, and
/// after a save. It never writes to the source.
struct Reverter {
    private let resolver: ObjectResolver
    private let tracker: ChangeTracker
    private let notifier: ChangeNotifier
    private let memberCaches: MemberCaches
    private let undoHistory: UndoHistory?
    private let backgroundSave: BackgroundSave?

    init(for context: Context) {
        resolver = context.resolver
        tracker = context.tracker
        notifier = context.notifier
        memberCaches = context.memberCaches
        undoHistory = context.undoHistory
        backgroundSave = context.backgroundSave
    }

    /// Discards every change. Inserted objects leave the context, and deleted ones come back.
    func rollback() {
        backgroundSave?.settle()
        undoHistory?.removeAll()
        clearChanges { objects in
            for object in objects {
                object.discardEdits()
                if object.isInserted {
                    object.isInserted = false
                    object.freshness = .current
                    object.leaveContext()
                } else {
                    object.setDeleted(false)
                }
            }
        }
    }

    /// Discards every change, and makes every object leave the context.
    func reset() {
        rollback()
        for object in resolver.registry.all {
            object.leaveContext()
            object.related = nil
        }
        memberCaches.removeAll()
        notifier.notifyObservers(of: [.everything])
        resolver.registry.removeAll()
    }

    /// Reads one saved object again. Objects of other contexts are left alone.
    func refresh(_ object: ManagedObject, keepingEdits: Bool) throws {
        backgroundSave?.settle()
        guard object.registry === resolver.registry, !object.isInserted else { return }
        tracker.uncheckedLists.checkAll()
        if !keepingEdits, let edits = object.edits { try undo(edits, of: object) }
        let row = try resolver.source.row(object.key)
        object.forgetRelated()
        object.take(row)
        object.edits?.original = row
        tracker.reindex(object)
        notifier.noteChange(of: object)
    }

    /// Empties the tracker, has `discardEdits` deal with the objects that had changes, and then tells
    /// everyone who watches them.
    func clearChanges(_ discardEdits: ([ManagedObject]) -> Void) {
        announce(tracker.removeAll(), after: discardEdits)
    }

    /// The same for only some of the changed objects.
    func clearChanges(of objects: [ManagedObject], _ discardEdits: ([ManagedObject]) -> Void) {
        tracker.remove(objects)
        announce(objects, after: discardEdits)
    }

    private func announce(_ objects: [ManagedObject], after discardEdits: ([ManagedObject]) -> Void) {
        let changes = notifier.hasObservers ? objects.map(ContextChange.init(editsOf:)) : []
        memberCaches.noteChange()
        discardEdits(objects)
        memberCaches.invalidateAll()
        // Observation hears of a changed value only when the object is read again.
        for object in objects where object.isObserved && !object.wasDeleted {
            object.deferringErrors(object.load)
        }
        notifier.note(changes)
    }

    /// Undoes one object's edits. Links are undone by editing them back, so that their inverses follow.
    private func undo(_ edits: Edits, of object: ManagedObject) throws {
        for slot in edits.slots where object.property(slot).isToOne {
            let toOne = object.property(slot)
            try object.setTarget(of: toOne, to: originalTarget(of: toOne, in: edits))
        }
        for (slot, list) in edits.lists {
            let toMany = object.property(slot)
            for change in list.inOrderMade where !change.isMirror {
                try object.setMembership(of: change.object, in: toMany, to: !change.isMember)
            }
        }
        edits.removeValues()
        if edits.lists.isEmpty, !tracker.isDeleting(object) {
            object.edits = nil
            tracker.untrack(object)
        }
    }

    private func originalTarget(of toOne: Property, in edits: Edits) throws -> ManagedObject? {
        guard let id = edits.original?.columns[toOne.slot].text else { return nil }
        return try resolver.object(toOne.targetKey(id))
    }
}
