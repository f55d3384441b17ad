/// A scratch pad of objects, with one instance for each id. It belongs to the main actor or to a `BackgroundContext`.
public final class Context {
    /// What a context is confined to.
    public enum ConcurrencyKind: Sendable {
        case mainActor
        case privateQueue
    }

    /// What this context is confined to.
    public let concurrencyKind: ConcurrencyKind
    /// The context that a save goes to, or nil for the store.
    public let parent: Context?
    /// What a save does about objects that changed underneath it.
    public var mergePolicy: MergePolicy = .objectTrump
    /// Whether saving is refused. The view context starts so.
    public var isReadOnly: Bool = false
    /// Who the history names for this context's saves.
    public var author: String?
    /// Whether its objects follow other contexts' and processes' saves by themselves. Its own edits stay.
    public var automaticallyMergesChanges: Bool = false {
        didSet { merging = automaticallyMergesChanges ? merging ?? Merging(for: self) : nil }
    }

    package let store: Store
    let classes: ClassMap?
    /// The store's model as of the last read.
    package private(set) var model: Model?
    var merging: Merging?
    /// What a property accessor could not throw.
    var deferredError: (any Error)?
    /// A transaction that reads go through in place of the store.
    var activeSnapshot: Snapshot?
    /// Grows with each edit, save and merge.
    var version: Int = 0
    var observers: [ObjectIdentifier: (ChangedEntities) -> Void] = [:]

    private(set) var registered: [ObjectKey: WeakObject] = [:]
    /// Inserted objects, apart from the others since their keys may still change.
    private(set) var drafts: [ObjectKey: ManagedObject] = [:]
    /// Every object with edits, in the order of the first.
    private(set) var changed: [ManagedObject] = []
    private(set) var deleting: Set<ManagedObject> = []
    var withCachedMembers: Set<ObjectKey> = []

    struct WeakObject {
        weak var object: ManagedObject?
    }

    init(store: Store, classes: ClassMap?, model: Model?, concurrencyKind: ConcurrencyKind, parent: Context? = nil) {
        (self.store, self.classes, self.model) = (store, classes, model)
        (self.concurrencyKind, self.parent) = (concurrencyKind, parent)
    }

    /// Objects that lead to each other would otherwise keep each other for ever.
    deinit {
        for object in changed + registered.values.compactMap(\.object) { (object.edits, object.related) = (nil, nil) }
    }

    /// A context whose saves go to this one, and that shares its actor or queue. Discarding it discards its edits.
    public func newChildContext() -> Context {
        Context(store: store, classes: classes, model: model, concurrencyKind: concurrencyKind, parent: self)
    }

    /// Whether there is anything to save.
    public var hasChanges: Bool { !changed.isEmpty }

    // MARK: Inserting and deleting

    /// Inserts an object, with every new object that it leads to. Inserting a deleted one brings it back. If the store
    /// has an object with its key at the save, the two are one.
    public func insert(_ object: ManagedObject) {
        var waiting = [object]
        while let object = waiting.popLast() {
            precondition(object.objectContext ?? self === self, "\(object.objectID) belongs to another context.")
            if object.objectContext === self {
                guard object.wasDeleted else { continue }
                object.setDeleted(false)
                noteLocalChange(of: object)
                if deleting.remove(object) != nil { continue }
            }
            if object.identity == nil { object.begin(in: model, surroundings: store.surroundings) }
            if let entity = model?.entity(named: object.key.entity) {
                object.identity = ManagedObject.Identity(key: object.key, entity: entity, model: model)
            }
            if object.edits == nil || object.objectContext == nil { track(object) }
            let edits = object.edits ?? Edits()
            // One that was saved before brings all its values along.
            if object.edits == nil {
                edits.slots = object.entity?.columns.map(\.slot).filter { $0 < object.columns.count } ?? []
            }
            (object.edits, object.objectContext, object.isInserted, edits.original) = (edits, self, true, nil)
            object.setDeleted(false)
            drafts[object.key] = object
            noteLocalChange(of: object)
            if !edits.targets.isEmpty || !edits.lists.isEmpty {
                waiting += (edits.targets.values + edits.lists.values.flatMap { $0.changes.values.map(\.object) })
                    .filter { $0.objectContext == nil }
            }
        }
    }

    /// The object with this id, made and inserted unless it exists.
    @discardableResult
    public func insert(_ id: ObjectID) throws -> ManagedObject {
        if let existing = try existingObject(with: id) { return existing }
        let entity = try model?.writableEntity(named: id.shown.entity)
        let key = ObjectKey(entity: id.shown.entity, id: entity?.canonicalID(id.shown.id) ?? id.shown.id)
        let object = knownObject(key) ?? instantiate(entity)
        if object.identity == nil || !deleting.contains(object) {
            let wasTracked = object.edits != nil
            object.start(as: ManagedObject.Identity(key: key, entity: entity, model: model), hasChosenID: true)
            if object.objectContext != nil, !wasTracked { track(object) }
        }
        insert(object)
        return object
    }

    /// Deletes an object, and what cascades from it, at the next save. Deleting twice is harmless.
    public func delete(_ object: ManagedObject) {
        precondition(
            object.objectContext ?? self === self,
            "\(object.objectID) belongs to another context. Delete it by its objectID.")
        var waiting = object.objectContext == nil ? [] : [object]
        while let object = waiting.popLast() {
            guard !object.wasDeleted else { continue }
            _ = object.editing()
            for relationship in object.entity?.relationships ?? [] where !relationship.isImplicit {
                // Those that lose it are read only if somebody may be watching them.
                let cascades = relationship.spec.onDelete == .cascade
                guard cascades || concurrencyKind == .mainActor,
                    let others = object.deferringErrors({ try object.relatedObjects(by: relationship) })
                else { continue }
                if cascades { waiting += others }
                for other in others where !relationship.inverse.isImplicit {
                    other.didChangeRelated(slot: relationship.inverse.slot)
                }
            }
            deleting.insert(object)
            object.setDeleted(true)
        }
    }

    /// Deletes the object with this id, if there is one.
    public func delete(_ id: ObjectID) throws { try existingObject(with: id).map(delete) }

    // MARK: Discarding

    /// Discards every edit, insert and delete since the last save.
    public func rollback() {
        let objects = clearChanges()
        for object in objects {
            object.discardEdits()
            if object.isInserted {
                (object.isInserted, object.objectContext, object.freshness) = (false, nil, .current)
            } else {
                object.setDeleted(false)
            }
        }
        didDiscardEdits(of: objects)
    }

    /// Discards every edit and forgets every object. Those that are still referred to must not be used again.
    public func reset() {
        rollback()
        for object in registered.values.compactMap(\.object) { (object.objectContext, object.related) = (nil, nil) }
        (registered, withCachedMembers) = ([:], [])
        notifyObservers(.all)
    }

    /// Reads an object again. Its edited values stay unless `mergingChanges` is false.
    public func refresh(_ object: ManagedObject, mergingChanges: Bool = true) throws {
        guard object.objectContext === self, !object.isInserted else { return }
        if !mergingChanges, let edits = object.edits {
            for slot in edits.slots where object.property(slot).isToOne {
                let toOne = object.property(slot)
                try object.setTarget(
                    of: toOne,
                    to: edits.original?.columns[slot].text.map {
                        try self.object(ObjectKey(entity: toOne.target.shownName, id: $0))
                    })
            }
            for (slot, list) in edits.lists {
                for change in list.inOrderMade where !change.isMirror {
                    try object.setMembership(of: change.object, in: object.property(slot), to: !change.isMember)
                }
            }
            (edits.slots, edits.targets, edits.undeclared, edits.invalid) = ([], [:], [:], [:])
            if edits.lists.isEmpty, !deleting.contains(object) {
                object.edits = nil
                changed.removeAll { $0 === object }
            }
        }
        let row = try sourceRow(object.key)
        object.forgetRelated()
        object.take(row)
        object.edits?.original = row
        noteLocalChange(of: object)
    }

    /// Empties the lists of changes, and returns the objects that had any.
    func clearChanges() -> [ManagedObject] {
        defer { (changed, drafts, deleting, deferredError) = ([], [:], [], nil) }
        return changed
    }

    /// Objects that somebody watches are read again at once, so that Observation hears of it.
    func didDiscardEdits(of objects: [ManagedObject]) {
        for key in withCachedMembers { registered[key]?.object?.forgetRelated() }
        withCachedMembers = []
        for object in objects where object.isObserved && !object.wasDeleted { object.deferringErrors(object.load) }
        version += 1
        if !observers.isEmpty { notifyObservers(.named(Set(objects.map(\.key.entity)))) }
    }

    // MARK: Bookkeeping

    func track(_ object: ManagedObject) { changed.append(object) }
    func isDeleting(_ object: ManagedObject) -> Bool { !deleting.isEmpty && deleting.contains(object) }
    func register(_ object: ManagedObject) { registered[object.key] = WeakObject(object: object) }
    func reserveRoom(for count: Int) { if count > registered.capacity { registered.reserveCapacity(count) } }
    func noteCachedMembers(of object: ManagedObject) { withCachedMembers.insert(object.key) }

    func forget(_ key: ObjectKey) {
        guard let index = registered.index(forKey: key), registered.values[index].object == nil else { return }
        registered.remove(at: index)
        if !withCachedMembers.isEmpty { withCachedMembers.remove(key) }
    }

    func didRekey(_ object: ManagedObject, from old: ObjectKey) {
        if drafts[old] === object { drafts[old] = nil }
        drafts[object.key] = object
    }

    func noteLocalChange(of object: ManagedObject) {
        version += 1
        if !observers.isEmpty { notifyObservers(.named([object.key.entity])) }
    }

    func notifyObservers(_ entities: ChangedEntities) {
        for observer in observers.values { observer(entities) }
    }

    /// Follows the store's model, which classes cannot.
    func adoptModel(of snapshot: Snapshot) throws {
        guard snapshot.model !== model else { return }
        try classes?.requireModel(snapshot.model)
        model = snapshot.model
    }
}
