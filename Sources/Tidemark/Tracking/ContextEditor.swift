import TidemarkBase
import TidemarkModel

/// Inserts, deletes and rekeys the objects of a context, in memory.
///
/// An insert takes in every new object that the inserted one leads to, and a delete follows the
/// cascade rules. Both use a work list and not recursion, so a chain may be of any length.
final class ContextEditor {
    let children: ChildContexts = ChildContexts()
    private let resolver: ObjectResolver
    private let source: ContextSource
    private let registry: Registry
    private let tracker: ChangeTracker
    private let notifier: ChangeNotifier
    /// Whether Observation may be watching the objects, as it may on the main actor.
    private let isObservable: Bool

    init(resolver: ObjectResolver, notifier: ChangeNotifier, isObservable: Bool) {
        self.resolver = resolver
        source = resolver.source
        registry = resolver.registry
        tracker = resolver.tracker
        self.notifier = notifier
        self.isObservable = isObservable
    }

    // MARK: Inserting

    /// Inserts an object and the new objects that it leads to, or takes back its unsaved delete.
    func insert(_ object: ManagedObject) {
        var waiting = [object]
        while let object = waiting.popLast() {
            precondition(!belongsElsewhere(object), "\(object.objectID) belongs to another context.")
            let isPresent = object.registry === registry && !object.wasDeleted
            if isPresent { continue }
            if tracker.cancelDelete(of: object) {
                waiting += object.edits?.cascaded ?? []
                object.edits?.cascaded = []
                tracker.drafts.giveKey(backTo: object)
            } else {
                waiting += enrol(object)
            }
            object.setDeleted(false)
            registry.context?.undoHistory?.didInsert(object)
            notifier.noteChange(of: object)
        }
    }

    /// Makes and inserts an object with this id. The caller has found that there is none.
    func create(_ id: ObjectID) throws -> ManagedObject {
        let model = source.model
        let entity = try model?.writableEntity(named: id.key.entity)
        let key = PresentKey(entity: id.key.entity, id: entity?.canonicalID(id.key.id) ?? id.key.id)
        let object = reusableFault(key) ?? resolver.instantiate(entity)
        let identity = ManagedObject.Identity(key: key, entity: entity, model: model)
        object.start(as: identity, hasChosenID: true)
        if object.objectContext != nil {
            // A reused fault is in the context already, so `insert` takes it only as a deleted one.
            tracker.track(object)
            object.wasDeleted = true
        }
        insert(object)
        return object
    }

    /// Files an unsaved object under the key that its key attributes have just given it.
    func didRekey(_ object: ManagedObject, from old: PresentKey) {
        registry.remove(ObjectIdentifier(object), as: old)
        tracker.drafts.move(object, from: old)
        children.rekey(old, to: object.key)
        notifier.note([.object(old), .object(object.key)])
    }

    /// A fault that others already lead to becomes the new object. One that is being deleted does not.
    private func reusableFault(_ key: PresentKey) -> ManagedObject? {
        guard let known = resolver.knownObject(key), known.edits == nil else { return nil }
        return known
    }

    /// Makes an object a new one of this context. Returns those that it leads to and that have none.
    private func enrol(_ object: ManagedObject) -> [ManagedObject] {
        let model = source.model
        if object.identity == nil { object.begin(in: model, environment: source.store.environment) }
        if let departed = object.registry?.departed { takeOver(object, from: departed) }
        if object.edits == nil || object.objectContext == nil { tracker.track(object) }
        let edits = object.edits ?? Edits()
        if let entity = model?.entity(named: object.key.entity) {
            let mayHaveUnrecordedValues = object.edits == nil || entity !== object.entity
            if mayHaveUnrecordedValues { recordValues(of: object, as: entity, in: edits) }
            object.identity = ManagedObject.Identity(key: object.key, entity: entity, model: model)
        }
        object.edits = edits
        object.registry = registry
        object.isInserted = true
        edits.original = nil
        tracker.drafts.add(object)

        guard !edits.targets.isEmpty || !edits.lists.isEmpty else { return [] }
        let members = edits.lists.values.flatMap(\.addedMembers)
        return (edits.targets.values + members).filter { $0.objectContext == nil }
    }

    /// Records as edits the values that differ from the entity's defaults. An object that was saved
    /// before, or was made under another model, thus brings them along.
    private func recordValues(of object: ManagedObject, as entity: Entity, in edits: Edits) {
        for property in entity.columns where property.slot < object.columns.count {
            let isDefault = object.columns[property.slot] == property.defaultValue.column
            if !isDefault { edits.note(slot: property.slot) }
        }
    }

    /// Takes an object, with all its values, from a context that has gone.
    private func takeOver(_ object: ManagedObject, from departed: DepartedContext) {
        object.deferringErrors(object.load)
        if let error = departed.deferredError { tracker.markEditsUnsound(because: error) }
        if departed.store !== source.store { object.related = nil }
        object.leaveContext()
    }

    // MARK: Deleting

    /// Marks an object as deleted, with everything that cascades from it.
    func delete(_ object: ManagedObject) {
        precondition(
            !belongsElsewhere(object),
            "\(object.objectID) belongs to another context. Delete it by its objectID.")
        tracker.uncheckedLists.checkAll()
        var waiting = object.objectContext == nil ? [] : [object]
        while let object = waiting.popLast() {
            if !object.wasDeleted { waiting += markDeleted(object) }
        }
    }

    /// Marks one object as deleted, and returns those that its delete cascades to.
    private func markDeleted(_ object: ManagedObject) -> [ManagedObject] {
        let edits = object.editing()
        object.deferringErrors { try registry.context?.undoHistory?.willDelete(object) }
        var inverses: [(owner: ManagedObject, slot: Int)] = []
        for relationship in object.entity?.relationships ?? [] where !relationship.isImplicit {
            // Objects that merely lose this one are read only if somebody may be watching them.
            let cascades = relationship.spec.onDelete == .cascade
            guard cascades || isObservable else { continue }
            let related = object.deferringErrors { try object.relatedObjects(by: relationship) } ?? []
            if cascades { edits.cascaded += related }
            let inverse = relationship.inverse
            if !inverse.isImplicit { inverses += related.map { ($0, inverse.slot) } }
        }
        let cascaded = edits.cascaded
        tracker.noteDelete(of: object)
        object.setDeleted(true)
        for inverse in inverses { inverse.owner.didChangeRelated(slot: inverse.slot) }
        notifier.noteChange(of: object)
        return cascaded
    }

    private func belongsElsewhere(_ object: ManagedObject) -> Bool {
        object.objectContext != nil && object.registry !== registry
    }
}
