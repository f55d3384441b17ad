import TidemarkBase
import TidemarkModel

/// Finds what an object is related to, also by a relationship that leads to it and has no inverse.
final class RelativeFinder {
    private unowned let context: Context
    /// By object, those whose unsaved edits may lead to it by a relationship without an inverse.
    private var unsavedReferrers: [ManagedObject: Set<ManagedObject>] = [:]

    init(in context: Context) {
        self.context = context
        context.tracker.changed.forEach(noteLinks)
    }

    func of(_ object: ManagedObject, by relationship: Property) throws -> [ManagedObject] {
        guard relationship.isImplicit else { return try object.relatedObjects(by: relationship) }
        let incoming = relationship.inverse
        var candidates = object.wasDeleted ? [] : unsavedReferrers[object] ?? []
        if !object.isInserted { candidates.formUnion(try savedReferrers(of: object, by: incoming)) }
        return try candidates.filter { candidate in
            guard !candidate.wasDeleted, candidate.entity?.descends(from: incoming.owner) == true else { return false }
            // The link to a deleted object no longer shows, so the store is believed unless the link was edited.
            if object.wasDeleted {
                return candidate.edits?.slots.contains(incoming.slot) != true
                    && candidate.edits?.lists[incoming.slot] == nil
            }
            return try candidate.relatedObjects(by: incoming).contains(object)
        }
    }

    func noteLink(from source: ManagedObject, to target: ManagedObject, by relationship: Property) {
        if relationship.inverse.isImplicit { unsavedReferrers[target, default: []].insert(source) }
    }

    /// Notes the links that an object has among its edits already.
    func noteLinks(of object: ManagedObject) {
        guard let edits = object.edits else { return }
        for (slot, target) in edits.targets { noteLink(from: object, to: target, by: object.property(slot)) }
        for (slot, list) in edits.lists {
            for member in list.addedMembers { noteLink(from: object, to: member, by: object.property(slot)) }
        }
    }

    func forgetUnsavedLinks() { unsavedReferrers = [:] }

    private func savedReferrers(of object: ManagedObject, by incoming: Property) throws -> [ManagedObject] {
        var query = Query(entityName: incoming.owner.presentName, in: context.model)
        var walk = PathWalk(entityName: query.entityName, entity: query.entity)
        try walk.step(incoming.name)
        query.condition = try walk.compare(incoming.isMany ? .contains : .equal, object.key.id.jsonString)
        return try Fetcher.sourceObjects(matching: query, in: context)
    }
}
