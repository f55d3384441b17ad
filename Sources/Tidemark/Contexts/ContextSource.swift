import TidemarkBase
import TidemarkModel
import TidemarkStore

/// Where a context reads from: its parent context, or else the store.
///
/// Every read of the store goes through here, so `model` is always the model of the latest read.
/// Nothing that it returns includes the context's own unsaved changes.
final class ContextSource {
    let store: Store
    /// Nil if the objects are reached by name.
    let classes: ClassMap?
    let parent: Context?
    /// The store's model as of the last read.
    private(set) var model: Model?
    /// Whether a request may name a property that no object has, as a migration's stage does in a new store.
    var allowsUnknownNames: Bool = false
    /// An open snapshot that reads go through in place of the store.
    private var pinnedSnapshot: Snapshot?
    /// The open session that reads and writes go through in place of the store, inside `PersistentContainer.write`.
    private var ownSession: WriteSession?
    /// Its index is by the model's properties, so it must hear of a new model.
    private let tracker: ChangeTracker

    init(store: Store, classes: ClassMap?, model: Model?, parent: Context?, tracker: ChangeTracker) {
        self.store = store
        self.classes = classes
        self.model = model
        self.parent = parent
        self.tracker = tracker
    }

    // MARK: Snapshots

    /// Whether reads go through a snapshot that is already open, and may miss the latest commits.
    var isPinned: Bool { pinnedSnapshot != nil || ownSession != nil || parent?.source.isPinned == true }

    var session: WriteSession? { ownSession ?? parent?.source.session }

    /// Runs `body` on a snapshot of the store, even if there is a parent.
    func read<Result>(_ body: (Snapshot) throws -> Result) throws -> Result {
        if let pinnedSnapshot { return try body(pinnedSnapshot) }
        func adoptingModel(of snapshot: Snapshot) throws -> Result {
            try adoptModel(of: snapshot)
            return try body(snapshot)
        }
        if let ownSession { return try adoptingModel(of: ownSession.snapshot()) }
        if let parent, parent.source.isPinned { return try parent.source.read(adoptingModel) }
        return try store.read(adoptingModel)
    }

    /// Runs a transaction, which commits by itself unless a session is open.
    func write<Result>(_ origin: Transaction.Origin, author: String?, _ body: (Transaction) throws -> Result) throws
        -> Result
    {
        func adoptingModel(of transaction: Transaction) throws -> Result {
            try adoptModel(of: transaction.snapshot)
            return try body(transaction)
        }
        if let session { return try session.write(origin, author: author, adoptingModel) }
        return try store.write(origin, author: author, adoptingModel)
    }

    /// Runs `body` with every read and write going through this session.
    func working<Result>(in session: WriteSession, _ body: () throws -> Result) throws -> Result {
        try adoptModel(of: session.snapshot())
        ownSession = session
        defer { ownSession = nil }
        return try body()
    }

    /// Reads for a query that was built from `model`, and throws if the store has another by now. It can be cancelled.
    func readWithSameModel<Result>(_ body: (Snapshot) throws -> Result) throws -> Result {
        let expected = model
        return try read { snapshot in
            guard snapshot.model == expected else {
                throw TidemarkError(.model, "The store's model changed during the fetch. Fetch again.")
            }
            return try snapshot.cancellably { try body(snapshot) }
        }
    }

    /// Runs `body` with every read going through this snapshot.
    func reading<Result>(through snapshot: Snapshot, _ body: () throws -> Result) rethrows -> Result {
        let outer = exchange(&pinnedSnapshot, with: snapshot)
        defer { pinnedSnapshot = outer }
        return try body()
    }

    /// Runs `body` with every read seeing the same commit.
    func readingOneCommit<Result>(_ body: () throws -> Result) throws -> Result {
        if isPinned { return try body() }
        return try read { snapshot in try reading(through: snapshot, body) }
    }

    /// Follows the store's model. Classes cannot, so with classes it throws if the model differs.
    func adoptModel(of snapshot: Snapshot) throws {
        guard snapshot.model !== model else { return }
        try classes?.requireModel(snapshot.model)
        model = snapshot.model
        tracker.discardIndex()
    }

    /// With a model, a name that no object has is a misspelling. Without one, objects may yet bring it.
    func undeclaredNames(for query: Query) -> PathWalk.UndeclaredNames? {
        guard query.entity != nil else { return nil }
        if allowsUnknownNames { return { _, name in [name.string] } }
        return { entity, name in try self.read { try $0.undeclaredNames(of: entity, wanted: name) } }
    }

    // MARK: Objects

    /// The values of an object, or nil if the source has none with this key.
    func row(_ key: PresentKey) throws -> Row? {
        guard let parent else { return try read { try $0.row(key) } }
        parent.mergeIfDue()
        return try parent.resolver.existingObject(key)?.row()
    }

    /// The row of each key, or nil where the source has none.
    func rows(_ keys: [PresentKey]) throws -> [Row?] {
        if hasUnsavedChanges { return try keys.map(row) }
        return try read { snapshot in try keys.map { try snapshot.row($0) } }
    }

    /// The members of an object's to-many, in order.
    func members(of key: PresentKey, by toMany: Property) throws -> [PresentKey] {
        if let parent { return try parent.resolver.existingObject(key)?.memberKeys(of: toMany) ?? [] }
        return try read { snapshot in
            // The object may still have an earlier model's entity.
            let entity = snapshot.model?.entity(named: key.entity)
            guard let current = entity?.property(named: toMany.presentName), current.isMany else {
                return []
            }
            return try snapshot.members(of: key, by: current)
        }
    }

    /// The error for an id that names no object. It says why the object does not show, or suggests
    /// an entity that the name may have meant.
    func notFoundError(for id: ObjectID) throws -> TidemarkError {
        if let cause = try read({ try $0.cause(ofVisibilityOf: $0.key(of: id)) }) {
            return TidemarkError(.notFound, "\(id): \(cause) See 'tidemark conflicts'.")
        }
        let entities = try read { try $0.entityNames() }
        let hint = entities.contains(id.entity) ? "" : id.entity.suggestion(among: entities)
        return TidemarkError(.notFound, "There is no \(id).\(hint)")
    }

    /// Whether any ancestor has changes, so that the store cannot answer in the parent's place.
    var hasUnsavedChanges: Bool {
        guard let parent else { return false }
        return parent.hasChanges || parent.source.hasUnsavedChanges
    }
}
