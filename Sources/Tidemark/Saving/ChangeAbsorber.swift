import TidemarkBase
import TidemarkModel

/// Saves a child context, by repeating its changes as edits of its parent's objects.
///
/// Nothing reaches the store until the parent saves.
struct ChangeAbsorber {
    let parent: Context

    func absorb(_ changes: [ObjectChange]) throws {
        guard changes.replacesAnyObject else { return try absorbInOrder(changes) }
        try absorb(changes.filter(\.deletes))
        try absorb(changes.filter { !$0.deletes }.map(\.afterDeletes))
    }

    private func absorbInOrder(_ changes: [ObjectChange]) throws {
        // A link that cannot be read must fail the child's save, which then keeps its edits. An
        // error that the parent had deferred before is the parent's own, so it is set aside.
        let tracker = parent.tracker
        let earlierError = tracker.deferredError.take()
        defer { tracker.deferredError = earlierError ?? tracker.deferredError }

        let pairs = zip(changes, try changes.map(counterpart))
        for (change, object) in pairs { setFields(of: change, on: object, keys: false) }
        for (change, object) in pairs {
            for addition in change.additions {
                object.add(JSONValue(canonical: addition.amount.json), forKey: addition.counter.name)
            }
        }
        // Keys go last, since the changes name each other by the ids from before.
        defer {
            for (change, object) in pairs { setFields(of: change, on: object, keys: true) }
        }
        for (change, object) in pairs {
            for list in change.lists { try absorbMembers(of: list, into: object) }
        }
        // Orders go after the members, when every member is there whichever side added it.
        for (change, object) in pairs {
            for list in change.lists where list.relationship.spec.isOrdered {
                try absorbOrder(of: list, into: object)
            }
        }
        for (change, object) in pairs where change.deletes { parent.delete(object) }
        try tracker.throwDeferredError()
    }

    /// The parent's instance of a changed object, which is inserted if the child created the object.
    private func counterpart(of change: ObjectChange) throws -> ManagedObject {
        let key = change.object.key
        return try change.creates ? parent.insert(ObjectID(key)) : parent.resolver.object(key)
    }

    /// Sets either the key attributes or all the other fields.
    private func setFields(of change: ObjectChange, on object: ManagedObject, keys: Bool) {
        object.edits?.hasChosenID = false
        for field in change.fields where object.isKeyAttribute(named: field.name) == keys {
            object.setValue(field)
        }
    }

    private func absorbMembers(of list: ListChange, into owner: ManagedObject) throws {
        let toMany = list.relationship
        let removed = try list.edit.removed.map { try parent.resolver.object(toMany.targetKey($0)) }
        for member in removed { try owner.setMembership(of: member, in: toMany, to: false) }
        let added = try list.edit.added.map { try parent.resolver.object(toMany.targetKey($0)) }
        for member in added { try owner.setMembership(of: member, in: toMany, to: true) }
    }

    /// Repeats a child's appends in the order in which it made them, and then its moves.
    private func absorbOrder(of list: ListChange, into owner: ManagedObject) throws {
        let toMany = list.relationship
        let members = try owner.members(of: toMany)
        let membersByID = Dictionary(members.map { ($0.key.id, $0) }) { first, _ in first }
        for id in list.edit.appended {
            guard let member = membersByID[id] else { continue }
            owner.editMembers(of: toMany) { $0.moveToEnd(member) }
        }
        guard let moves = list.moves else { return }
        let idsAfterAppends = try owner.members(of: toMany).map(\.key.id)
        let order = moves.applied(to: idsAfterAppends).compactMap { membersByID[$0] }
        let moved = Set(moves.moved.compactMap { membersByID[$0] })
        owner.editMembers(of: toMany) { $0.arrange(Arrangement(order: order, moved: moved)) }
    }
}
