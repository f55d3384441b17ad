/// A scratch pad of objects, with one instance for each id.
public final class Context {
    /// What a context is confined to.
    public enum ConcurrencyKind: Sendable {
        case mainActor
        case privateQueue
    }

    /// What this context is confined to.
    public let concurrencyKind: ConcurrencyKind
    /// Whether saving is refused. The view context starts so.
    public var isReadOnly: Bool = false
    /// Who the history names for this context's saves.
    public var author: String?

    package let store: Store
    private var registered: [ObjectKey: WeakObject] = [:]
    private var changed: [ObjectKey: ManagedObject] = [:]
    private var subscription: Store.Subscription?
    private var mergedGeneration: Int = 0

    private struct WeakObject {
        weak var object: ManagedObject?
    }

    init(store: Store, concurrencyKind: ConcurrencyKind) {
        self.store = store
        self.concurrencyKind = concurrencyKind
    }

    convenience init(viewing store: Store) {
        self.init(store: store, concurrencyKind: .mainActor)
        isReadOnly = true
        subscription = store.subscribe {}
    }

    /// Whether there is anything to save.
    public var hasChanges: Bool { !changed.isEmpty }

    /// The object with this id, or nil if there is none.
    public func existingObject(with id: ObjectID) throws -> ManagedObject? {
        if let object = changed[id.key] { return object.isDeleted ? nil : object }
        guard let values = try store.read({ try $0.values(of: id.key) }) else { return nil }
        let object = registered[id.key]?.object ?? register(id)
        object.fetched = try values.jsonFields()
        return object
    }

    /// The object with this id. If there is none, the error suggests an entity that the name may have meant.
    package func requiredObject(with id: ObjectID) throws -> ManagedObject {
        if let object = try existingObject(with: id) { return object }
        let entities = try store.read { try $0.counts().map(\.entity.string) }
        let hint = entities.contains(id.entity) ? "" : id.entity.suggestion(among: entities)
        throw TidemarkError(.notFound, "There is no \(id).\(hint)")
    }

    /// A new object. If the store has one with this id when the context saves, the two are one.
    public func insert(_ id: ObjectID) -> ManagedObject {
        let object = registered[id.key]?.object ?? register(id)
        (object.isInserted, object.isDeleted) = (true, false)
        changed[id.key] = object
        return object
    }

    /// Deletes the object at the next save.
    public func delete(_ object: ManagedObject) {
        object.isDeleted = true
        noteChange(of: object)
    }

    /// Writes every change in one transaction. Edited properties win over the store's; an object that the store has
    /// deleted stays deleted. If it throws, nothing is written and the edits stay.
    public func save() throws {
        guard hasChanges else { return }
        let objects = changed.sorted { $0.key < $1.key }
        try write { transaction in
            for (key, object) in objects {
                let fields = object.edits.map { Field(name: $0.key, value: $0.value) }.sorted { $0.name < $1.name }
                if object.isDeleted {
                    try transaction.delete(key)
                } else if try object.isInserted || transaction.load(key)?.standing.isVisible == true {
                    try transaction.put(key, fields)
                }
            }
        }
        for (_, object) in objects { (object.fetched, object.edits, object.isInserted) = (nil, [:], false) }
        changed.removeAll()
    }

    /// Runs a bulk operation that commits by itself.
    package func write<Result>(author fallback: String? = nil, _ body: (Transaction) throws -> Result) throws -> Result
    {
        guard !isReadOnly else {
            throw TidemarkError(
                .usage, "This context is read-only. Write on a background context, or clear isReadOnly.")
        }
        return try store.write(author: author ?? fallback, body)
    }

    func noteChange(of object: ManagedObject) { changed[object.objectID.key] = object }

    /// Turns the objects into faults if anything has been committed since they were read.
    func mergeCommits() {
        guard subscription != nil, mergedGeneration != store.generation else { return }
        mergedGeneration = store.generation
        for entry in registered.values { entry.object?.fetched = nil }
    }

    func forget(_ id: ObjectID) { registered[id.key] = nil }

    private func register(_ id: ObjectID) -> ManagedObject {
        let object = ManagedObject(id, in: self)
        registered[id.key] = WeakObject(object: object)
        return object
    }
}
