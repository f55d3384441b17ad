import TidemarkBase
import TidemarkModel
import TidemarkStore

/// Turns keys and rows into a context's objects.
///
/// It makes an instance only when the context has none for that key, so there is one for each id.
/// Reading a row into an instance never overwrites the instance's unsaved edits.
final class ObjectResolver {
    let source: ContextSource
    let registry: Registry
    let tracker: ChangeTracker
    /// Whether merges keep the cached to-manys current. If not, a fetch drops those of its objects.
    var isKeptCurrent: Bool = false

    init(source: ContextSource, registry: Registry, tracker: ChangeTracker) {
        self.source = source
        self.registry = registry
        self.tracker = tracker
    }

    // MARK: Without reading

    /// Whether the context has no objects at all.
    var isEmpty: Bool { registry.isEmpty && tracker.drafts.isEmpty }

    /// The instance that the context has for this key, if any.
    func knownObject(_ key: PresentKey) -> ManagedObject? {
        tracker.drafts.object(with: key) ?? registry[key]
    }

    /// The instance with this id in an entity's family. One that is not deleted is preferred.
    func knownObject(id: Bytes, in entity: Entity) -> ManagedObject? {
        let known = entity.family.compactMap { knownObject(PresentKey(entity: $0.presentName, id: id)) }
        return known.first { !$0.wasDeleted } ?? known.first
    }

    /// The object that a saved link leads to, if the next save deletes it and so clears the link. The link must not seem to
    /// lead to a new object that has taken the key.
    func deletedTarget(id: Bytes, of relationship: Property) -> ManagedObject? {
        guard tracker.hasDeletes, relationship.inverse.spec.onDelete != .noAction else { return nil }
        let instances = relationship.target.family.compactMap { registry[PresentKey(entity: $0.presentName, id: id)] }
        return instances.first(where: tracker.isDeleting)
    }

    /// The instance for this key, which is a new fault if the context has none.
    func fault(_ key: PresentKey) -> ManagedObject {
        knownObject(key) ?? newFault(key, entity: source.model?.entity(named: key.entity))
    }

    /// The instance for a row that was just read. An instance with edited values, or edited members,
    /// keeps those that it had read before.
    func object(for row: Row) -> ManagedObject {
        let object = knownObject(row.key) ?? newFault(row.key, entity: row.entity)
        guard !object.isInserted, !object.hasEditedValues else { return object }
        if !isKeptCurrent, let related = object.related, !related.members.isEmpty {
            if !object.hasEditedMembers { object.forgetRelated() }
        }
        object.take(row)
        return object
    }

    /// A blank instance of an entity's class, which belongs to no context yet.
    func instantiate(_ entity: Entity?) -> ManagedObject {
        guard let info = classInfo(of: entity) else { return ManagedObject() }
        let object = info.type.init()
        object.adopt(info)
        return object
    }

    /// Makes every object without edited values read its values and members again when next asked.
    func markAllStale() {
        tracker.discardIndex()
        for object in registry.all {
            let isUnedited = !object.isInserted && !object.wasDeleted && !object.hasEditedValues
            guard isUnedited, object.freshness == .current else { continue }
            object.freshness = .stale
            object.forgetRelated()
        }
    }

    // MARK: Reading the source

    /// The object that a key names in its entity's family, or nil if there is none.
    func existingObject(_ key: PresentKey) throws -> ManagedObject? {
        let known = knownObject(inFamilyOf: key)
        if let known, known.isInserted || tracker.isDeleting(known) || known.hasEditedValues {
            return known.wasDeleted ? nil : known
        }
        guard let row = try source.row(key) else {
            known?.take(nil)
            return nil
        }
        return object(for: row)
    }

    /// The object that a key names in its entity's family, or a fault that will turn out missing.
    func object(_ key: PresentKey) throws -> ManagedObject { try existingObject(key) ?? fault(key) }

    /// The object with this id. It is read only if its entity has descendants, since only a read can
    /// tell which class it is of. If that read fails, the error is deferred.
    func object(with id: ObjectID) -> ManagedObject {
        guard let entity = source.model?.entity(named: id.key.entity) else { return fault(id.key) }
        let key = PresentKey(entity: entity.presentName, id: entity.canonicalID(id.key.id))
        let hasDescendants = entity.family.contains { $0 !== entity }
        guard hasDescendants else { return fault(key) }
        do {
            return try object(key)
        } catch {
            tracker.deferredError = error
            return fault(key)
        }
    }

    /// The fast path of a fetch: makes an instance for each row without looking any up. The context
    /// must be empty, and the query must read one table.
    func firstObjects(matching query: Query, in snapshot: Snapshot) throws -> [ManagedObject] {
        // These are read once, and not for each row.
        let model = source.model
        let registry = registry
        let entity = query.entity?.family.first
        let name = entity?.presentName ?? query.entityName
        let info = classInfo(of: entity)
        let type = info?.type ?? ManagedObject.self

        var objects: [ManagedObject] = []
        try snapshot.scanAhead(query) { row in
            let object = type.init()
            if let info { object.adopt(info) }
            object.identity = ManagedObject.Identity(
                key: PresentKey(entity: name, id: row.id), entity: entity, model: model)
            object.columns = row.columns
            object.extra = row.extra
            object.registry = registry
            registry.addUnindexed(object)
            objects.append(object)
        }
        return objects
    }

    private func knownObject(inFamilyOf key: PresentKey) -> ManagedObject? {
        guard let entity = source.model?.entity(named: key.entity) else { return knownObject(key) }
        return knownObject(id: entity.canonicalID(key.id), in: entity) ?? knownObject(key)
    }

    private func newFault(_ key: PresentKey, entity: Entity?) -> ManagedObject {
        let object = instantiate(entity)
        object.identity = ManagedObject.Identity(key: key, entity: entity, model: source.model)
        object.freshness = .fault
        object.registry = registry
        registry.add(object, as: key)
        return object
    }

    private func classInfo(of entity: Entity?) -> ClassInfo? {
        guard let entity else { return nil }
        return source.classes?.infos[entity.number]
    }
}
