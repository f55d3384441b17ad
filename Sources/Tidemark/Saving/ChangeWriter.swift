import TidemarkBase
import TidemarkModel
import TidemarkStore

/// Writes the changes of one save into a transaction of the store.
///
/// It writes values and adds, then the members of to-manys, then their orders, and deletes last. The result
/// is therefore the same in whichever order the program made its edits.
struct ChangeWriter {
    let transaction: Transaction

    func write(_ changes: [ObjectChange]) throws {
        guard changes.replacesAnyObject else { return try writeInOrder(changes) }
        // A replaced object must be deleted first. Before that, the links that the edits take away
        // must go, or the delete rules would follow them.
        try writeInOrder(changes.filter { !$0.creates }.map(\.onlyUnlinking))
        try writeInOrder(changes.filter { !$0.deletes }.map(\.afterDeletes))
    }

    /// Puts edits of deleted objects on the conflict list. One of `edits` is refused if the store never
    /// had its object. One of a child's is dropped then, since the object was deleted before its first save.
    func listAsConflicts(_ edits: [LateEdit], andThoseOfChildren childEdits: [LateEdit]) throws {
        guard !edits.isEmpty || !childEdits.isEmpty else { return }
        try transaction.settle()
        for edit in edits {
            let wasListed = try edit.list(in: transaction)
            if wasListed { continue }
            let reason = "there is no such object to edit. Insert it first."
            transaction.checker.refuse(
                ValidationFailure(.missingTarget, edit.objectID, property: nil, reason))
        }
        for edit in childEdits { try edit.list(in: transaction) }
    }

    private func writeInOrder(_ changes: [ObjectChange]) throws {
        // Objects that link to nothing go first, which spares those that link to them a second write.
        try writeValues(of: changes, thatSetTargets: false)
        try writeValues(of: changes, thatSetTargets: true)
        for change in changes where !change.additions.isEmpty {
            try transaction.counters.add(change.amounts, to: transaction.snapshot.key(of: change.object.objectID))
        }
        // Orders go last, when every member is there whichever side added it. Where both sides are
        // ordered, the first pass adds the members and the second orders them.
        try writeLists(of: changes) { !$0.spec.isOrdered || $0.inverse.spec.isOrdered }
        try writeLists(of: changes) { $0.spec.isOrdered }
        let deleted = changes.filter(\.deletes).map { transaction.snapshot.key(of: $0.object.objectID) }
        try transaction.deleter.delete(deleted)
    }

    private func writeValues(of changes: [ObjectChange], thatSetTargets setsTargets: Bool) throws {
        let model = transaction.snapshot.model
        let written = changes.lazy.filter { $0.setsTargets == setsTargets && $0.writesValues }
        try transaction.editor.put(all: written.map { ($0.object.key, $0.fields) }) { key, fields in
            try Edit(ObjectID(key), fields: fields, in: model)
        }
    }

    private func writeLists(of changes: [ObjectChange], where isDue: (Property) -> Bool) throws {
        for change in changes {
            for list in change.lists where isDue(list.relationship) {
                try requireCurrentModel(of: change.object)
                try list.apply(to: change.object, in: transaction)
            }
        }
    }

    /// A list's change refers to a property of the object's model, which must still be the store's.
    private func requireCurrentModel(of object: ManagedObject) throws {
        let own = object.identity?.model
        let current = transaction.snapshot.model
        if own === current || own == current { return }
        throw TidemarkError(
            .model,
            "The store's model changed while \(object.objectID) was edited. Roll back and edit again.")
    }
}
