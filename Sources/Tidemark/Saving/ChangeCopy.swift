import TidemarkBase

/// A context's unsaved changes in a private context, which shares no object with it and so can be saved on another thread.
final class ChangeCopy {
    /// A changed object as it was when it was copied.
    private struct Original {
        let object: ManagedObject
        let edits: Edits
        let twin: ManagedObject
    }

    let context: Context
    private var originals: [Original] = []
    private var twins: [ObjectIdentifier: ManagedObject] = [:]
    private let lateEditCount: Int

    init(of original: Context) {
        context = Context(
            store: original.store, classes: original.source.classes, model: original.model,
            concurrencyKind: .privateQueue)
        context.mergePolicy = original.mergePolicy
        context.author = original.author
        context.tracker.lateEdits = original.tracker.lateEdits
        lateEditCount = original.tracker.lateEdits.count
        for object in original.tracker.changed {
            guard let edits = object.edits else { continue }
            let twin = twin(of: object)
            twin.edits = edits.copy(mapping: self.twin)
            context.tracker.track(twin)
            if original.tracker.isDeleting(object) { context.tracker.noteDelete(of: twin) }
            if object.isInserted { context.tracker.drafts.add(twin) }
            originals.append(Original(object: object, edits: edits, twin: twin))
        }
    }

    /// A save calls nothing of the object's class by now, so a plain `ManagedObject` serves.
    private func twin(of object: ManagedObject) -> ManagedObject {
        if let known = twins[ObjectIdentifier(object)] { return known }
        let twin = ManagedObject()
        twin.identity = object.identity
        twin.columns = object.columns
        twin.extra = object.extra
        twin.freshness = object.freshness
        twin.isInserted = object.isInserted
        twin.wasDeleted = object.wasDeleted
        twin.registry = context.registry
        if let members = object.related?.members {
            twin.related = Related()
            twin.related?.members = members
        }
        if !object.isInserted { context.registry.add(twin, as: object.key) }
        twins[ObjectIdentifier(object)] = twin
        return twin
    }

    func includes(_ object: ManagedObject) -> Bool { twins[ObjectIdentifier(object)] != nil }

    /// Call this on the original context's actor, since the last thread to hold the copy may be another.
    func releaseOriginals() { originals = [] }

    /// Takes the changes that were saved out of the original context, and leaves those that were made since.
    func subtract(from original: Context) {
        let tracker = original.tracker
        tracker.uncheckedLists.checkAll()
        var saved: [ManagedObject] = []
        for entry in originals {
            let object = entry.object
            let isDeleting = tracker.isDeleting(object)
            if context.tracker.isDeleting(entry.twin) {
                saved.append(object)
                continue
            }
            entry.edits.subtract(editsOf: entry.twin, from: object)
            if entry.edits.isEmpty, !isDeleting {
                saved.append(object)
            } else {
                markPartlySaved(entry, in: original)
            }
        }
        tracker.lateEdits.removeFirst(min(lateEditCount, tracker.lateEdits.count))
        Reverter(for: original).clearChanges(of: saved, Saver(for: original).markSaved)
    }

    /// The later edits now rest on what was saved.
    private func markPartlySaved(_ entry: Original, in original: Context) {
        let object = entry.object
        if object.isInserted {
            object.isInserted = false
            original.registry.add(object, as: object.key)
        }
        if entry.twin.isInserted || entry.twin.hasEditedValues { entry.edits.original = entry.twin.rowAsItIs }
        object.forgetRelated()
    }
}

extension Edits {
    fileprivate func copy(mapping twin: (ManagedObject) -> ManagedObject) -> Edits {
        let copy = Edits()
        copy.original = original
        copy.hasChosenID = hasChosenID
        copy.slots = slots
        copy.adds = adds
        copy.undeclared = undeclared
        copy.targets = targets.mapValues(twin)
        copy.lists = lists.mapValues { $0.map(twin) }
        return copy
    }

    /// Forgets what the twin has saved, unless it has been edited again.
    fileprivate func subtract(editsOf twin: ManagedObject, from object: ManagedObject) {
        guard let saved = twin.edits else { return }
        for slot in saved.slots where isSameValue(at: slot, of: object, as: twin) {
            slots.removeAll { $0 == slot }
            if let target = targets.removeValue(forKey: slot) { object.columns[slot] = .text(target.key.id) }
        }
        for (slot, amount) in saved.adds {
            guard let total = adds[slot] else { continue }
            adds[slot] = total == amount ? nil : total - amount
        }
        for (name, value) in saved.undeclared where undeclared[name] == value { undeclared[name] = nil }
        for (slot, list) in saved.lists {
            lists[slot]?.removeChanges(through: list.revision)
            if lists[slot]?.isEmpty == true { lists[slot] = nil }
        }
        memberArrays = [:]
    }

    private func isSameValue(at slot: Int, of object: ManagedObject, as twin: ManagedObject) -> Bool {
        guard let target = targets[slot] else { return object.columns[slot] == twin.columns[slot] }
        return twin.edits?.targets[slot]?.key == target.key
    }
}
