import TidemarkBase
import TidemarkModel
import TidemarkOS
import TidemarkStore

/// A scratch pad of objects, with one instance for each id.
///
/// Edits stay in the context until `save()` writes all of them or none, and its fetches see them
/// meanwhile. It belongs to the main actor, to a ``BackgroundContext``, or to one closure of the container.
///
/// ```swift
/// try await container.write { context in
///     let unpaid = FetchRequest<Expense>(where: #Predicate { !$0.paid })
///     for expense in try context.fetch(unpaid) { expense.paid = true }
/// }
/// ```
public final class Context {
    // A context only coordinates. Its state is in the parts below, and each method forwards to one
    // of them, or to a type that lives for one operation, such as `Saver` or `Fetcher`.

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
        didSet {
            if !automaticallyMergesChanges {
                merger = nil
            } else if merger == nil {
                merger = Merger(for: self)
            }
            resolver.isKeptCurrent = automaticallyMergesChanges
            registry.isWatchful = automaticallyMergesChanges || concurrencyKind == .mainActor
        }
    }

    let registry: Registry
    let tracker: ChangeTracker = ChangeTracker()
    let notifier: ChangeNotifier = ChangeNotifier()
    let memberCaches: MemberCaches
    let source: ContextSource
    let resolver: ObjectResolver
    let editor: ContextEditor
    /// Nil unless the context merges changes automatically.
    private(set) var merger: Merger?
    /// Nil unless undo is enabled.
    var undoHistory: UndoHistory?
    /// The save that another thread is making, if there is one.
    var backgroundSave: BackgroundSave?
    /// Hears of each read of a property, by slot, while a results controller names a section.
    var onRead: ((ManagedObject, Int) -> Void)?

    init(
        store: Store,
        classes: ClassMap?,
        model: Model?,
        concurrencyKind: ConcurrencyKind,
        parent: Context? = nil,
        registry: Registry = Registry()
    ) {
        self.concurrencyKind = concurrencyKind
        self.parent = parent
        self.registry = registry
        memberCaches = MemberCaches(registry: registry)
        source = ContextSource(
            store: store, classes: classes, model: model, parent: parent, tracker: tracker)
        resolver = ObjectResolver(source: source, registry: registry, tracker: tracker)
        editor = ContextEditor(
            resolver: resolver, notifier: notifier, isObservable: concurrencyKind == .mainActor)
        registry.context = self
        registry.isWatchful = concurrencyKind == .mainActor
    }

    deinit {
        let objects = isStandIn ? tracker.changed : tracker.changed + registry.all
        registry.contextWillGo(leaving: DepartedContext(source, concurrencyKind: concurrencyKind))
        // Objects that lead to each other would otherwise keep each other for ever.
        for object in objects {
            object.edits = nil
            object.related = nil
        }
    }

    /// A context whose saves go to this one, and that shares its actor or queue. Discarding it discards its edits.
    public func newChildContext() -> Context {
        let child = Context(
            store: store, classes: source.classes, model: model,
            concurrencyKind: concurrencyKind, parent: self)
        editor.children.add(child)
        return child
    }

    // MARK: Finding objects by id

    /// The object with this id, or nil if there is none. The id may name an ancestor of the object's entity.
    public func existingObject(with id: ObjectID) throws -> ManagedObject? {
        mergeIfDue()
        return try resolver.existingObject(id.key)
    }

    /// The object with this id if there is one and it is of this class.
    public func existingObject<Object: ManagedObject>(_ type: Object.Type, with id: ObjectID) throws -> Object? {
        try existingObject(with: id) as? Object
    }

    /// The object of this class that has this key, if there is one. A key of several attributes takes a value for each.
    public func existingObject<Object: ManagedObject>(_ type: Object.Type, key values: Any...) throws -> Object? {
        try existingObject(type, with: ObjectID(of: type, key: values, in: model))
    }

    /// The object with this id, as a fault if it has not been read. If there is none, it turns out deleted when it is used.
    public func object(with id: ObjectID) -> ManagedObject { resolver.object(with: id) }

    // MARK: Fetching

    /// The objects that a request selects.
    public func fetch<Object>(_ request: FetchRequest<Object>) throws -> [Object] {
        try Fetcher(request, in: self).fetch(as: Object.self)
    }

    /// Every object of a class.
    public func fetch<Object: ManagedObject>(_ type: Object.Type) throws -> [Object] {
        try fetch(FetchRequest<Object>())
    }

    /// How many objects a request selects.
    public func count<Object>(_ request: FetchRequest<Object>) throws -> Int {
        try Fetcher(request, in: self).count()
    }

    /// How many objects a class has.
    public func count<Object: ManagedObject>(_ type: Object.Type) throws -> Int {
        try count(FetchRequest<Object>())
    }

    /// Visits what a request selects, `batchSize` objects at a time, in constant memory. No transaction stays open, so
    /// `visit` may edit and save; an object that has gone by its turn is passed over.
    public func enumerate<Object>(_ request: FetchRequest<Object>, _ visit: (Object) throws -> Void) throws {
        try Fetcher(request, in: self).enumerate(visit)
    }

    /// Works out sums and the like over what a request selects, unsaved changes included.
    ///
    /// ```swift
    /// let (count, total) = try context.aggregate(FetchRequest<Expense>(), .count, .sum(\.amount))
    /// ```
    public func aggregate<Object, each Value>(
        _ request: FetchRequest<Object>, _ aggregates: repeat Aggregate<Object, each Value>
    ) throws -> (repeat each Value) {
        let summarizer = try Summarizer(request, in: self, columns: SummaryColumn.list(repeat each aggregates))
        var row = SummaryRow(try summarizer.rows().first ?? [], in: self)
        return (repeat try (each aggregates).read(row.next()))
    }

    /// Works out sums and the like for each group of what a request selects. The groups come in the order of their keys.
    ///
    /// ```swift
    /// for (day, total) in try context.groups(of: request, by: .period(.day, of: \.date), computing: .sum(\.amount)) { … }
    /// ```
    public func groups<Object, Key, each Value>(
        of request: FetchRequest<Object>, by grouping: Grouping<Object, Key>,
        computing aggregates: repeat Aggregate<Object, each Value>
    ) throws -> [(key: Key, value: (repeat each Value))] {
        let columns = grouping.columns + SummaryColumn.list(repeat each aggregates)
        var groups: [(key: Key, value: (repeat each Value))] = []
        for values in try Summarizer(request, in: self, columns: columns).rows() {
            var row = SummaryRow(values, in: self)
            let key = try grouping.read(&row)
            let value = (repeat try (each aggregates).read(row.next()))
            groups.append((key: key, value: value))
        }
        return groups
    }

    // MARK: Inserting and deleting

    /// Inserts an object, with every new object that it leads to. Inserting a deleted one brings it back, with what its
    /// unsaved delete cascaded to. If the store has an object with its key at the save, the two are one.
    public func insert(_ object: ManagedObject) {
        if object.wasDeleted { backgroundSave?.settle() }
        editor.insert(object)
    }

    /// The object with this id, made and inserted unless it exists.
    @discardableResult
    public func insert(_ id: ObjectID) throws -> ManagedObject {
        try existingObject(with: id) ?? editor.create(id)
    }

    /// Deletes an object, and what cascades from it, at the next save. Deleting twice is harmless.
    public func delete(_ object: ManagedObject) { editor.delete(object) }

    /// Deletes the object with this id, if there is one.
    public func delete(_ id: ObjectID) throws {
        if let object = try existingObject(with: id) { delete(object) }
    }

    /// Deletes the objects that a request selects, at the next save.
    public func deleteAll<Object>(_ request: FetchRequest<Object>) throws {
        try fetch(request).forEach(delete)
    }

    /// Deletes every object of a class, at the next save.
    public func deleteAll<Object: ManagedObject>(_ type: Object.Type) throws {
        try deleteAll(FetchRequest<Object>())
    }

    /// Deletes objects by the model's rules and erases their values, with those of all that cascades, from this store's
    /// files now and from every device that syncs. They may be deleted already. It commits at once and rewrites the file.
    /// Returns how many objects it erased.
    @discardableResult
    public func erase(_ ids: [ObjectID]) throws -> Int { try Saver(for: self).erase(ids) }

    // MARK: Batch operations

    /// Changes every saved object that a request selects, without making objects, and returns how many it selected.
    ///
    /// It commits by itself, all or nothing, and keeps the model's checks and those of ``SelfValidating`` classes. The changes sync
    /// and reach other contexts. It calls no ``SelfUpdating`` hook, and is no step of undo. Inside ``PersistentContainer/write(_:)`` it
    /// saves the context first. Elsewhere it passes over the unsaved changes.
    ///
    /// ```swift
    /// try context.batchUpdate(overdue, .set(\.paid, to: true), .change(\.amount) { $0 * 1.1 })
    /// ```
    @discardableResult
    public func batchUpdate<Object>(_ request: FetchRequest<Object>, _ assignments: Assignment<Object>...) throws -> Int
    {
        try BatchOperation(request, in: self).update(assignments)
    }

    /// The same, with the assignments in an array.
    @discardableResult
    public func batchUpdate<Object>(_ request: FetchRequest<Object>, assignments: [Assignment<Object>]) throws -> Int {
        try BatchOperation(request, in: self).update(assignments)
    }

    /// Deletes every saved object that a request selects, by the model's delete rules, and returns how many it selected. It
    /// commits as ``batchUpdate(_:_:)`` does.
    @discardableResult
    public func batchDelete<Object>(_ request: FetchRequest<Object>) throws -> Int {
        try BatchOperation(request, in: self).delete()
    }

    // MARK: Undo

    /// Whether edits are recorded for ``undo()``. Clearing it forgets every step, as ``rollback()`` and ``reset()`` do.
    public var isUndoEnabled: Bool {
        get { undoHistory != nil }
        set { undoHistory = newValue ? undoHistory ?? UndoHistory(of: self) : nil }
    }

    /// Whether there is a step to undo.
    public var canUndo: Bool { undoHistory?.canUndo ?? false }
    /// Whether there is an undone step to make again. A new edit forgets them all.
    public var canRedo: Bool { undoHistory?.canRedo ?? false }

    /// Makes one step of all that `body` edits, even if it saves or throws. Edits outside it form a step up to the next save.
    @discardableResult
    public func undoable<Result>(_ body: () throws -> Result) rethrows -> Result {
        guard let undoHistory else { return try body() }
        return try undoHistory.grouping(body)
    }

    /// Takes back the latest step, saved or not, in edits that the next save writes. With no step, it does nothing.
    ///
    /// Deleted objects come back with what their delete cascaded to, each in its place. What another writer has changed since
    /// is left alone, and so is a new object that another writer has changed or linked to.
    public func undo() throws { try undoHistory?.undo() }

    /// Makes the latest undone step again, by the same rules.
    public func redo() throws { try undoHistory?.redo() }

    // MARK: Saving and discarding

    /// Whether there is anything to save.
    public var hasChanges: Bool { tracker.hasChanges }

    /// The objects that the next save inserts.
    public var insertedObjects: Set<ManagedObject> { tracker.objects { $0.isInserted && !$0.wasDeleted } }
    /// The saved objects whose values or to-manys have been edited.
    public var updatedObjects: Set<ManagedObject> { tracker.objects { !$0.isInserted && !tracker.isDeleting($0) } }
    /// The saved objects that the next save deletes, with those that cascade from them.
    public var deletedObjects: Set<ManagedObject> { tracker.objects { !$0.isInserted && tracker.isDeleting($0) } }

    /// Writes every change to the parent context, or to the store in one transaction. If it throws, nothing is written
    /// and the edits stay; for a broken rule, the error's `failures` lists every one.
    public func save() throws { try Saver(for: self).save() }

    /// Saves the view context as ``save()`` does, while the main actor stays free.
    ///
    /// Another thread waits for the lock and writes the changes as they are at this call. Edits that are made meanwhile stay for
    /// the next save. Cancelling the task ends the wait for the lock, and the edits stay.
    ///
    /// An undo, a rollback or a change of key meanwhile makes it start again if it still waits, and else waits for its commit.
    @MainActor
    public func saveInBackground() async throws { try await BackgroundSave.run(for: self) }

    /// Discards every edit, insert and delete since the last save.
    public func rollback() { Reverter(for: self).rollback() }

    /// Discards every edit and forgets every object. Those that are still referred to must not be used again.
    public func reset() { Reverter(for: self).reset() }

    /// Reads an object again. Its edited values stay unless `mergingChanges` is false.
    public func refresh(_ object: ManagedObject, mergingChanges: Bool = true) throws {
        try Reverter(for: self).refresh(object, keepingEdits: mergingChanges)
    }

    // MARK: History

    /// The token that the store's history has come to.
    public func currentHistoryToken() throws -> HistoryToken {
        try read { try HistoryToken(endOf: $0) }
    }

    /// Each object's latest saved change since a token. Fewer than `limit`
    /// changes means that there are no more. An object that came and went in between is reported as deleted.
    public func history(since token: HistoryToken = .start, limit: Int = 10_000) throws -> HistoryPage {
        try read { try HistoryPage(reading: $0, since: token, limit: limit) }
    }

    // MARK: For the other modules

    package var store: Store { source.store }

    /// The store's model as of the last read.
    package var model: Model? { source.model }

    /// The object with this id. If there is none, the error says why, or what may have been meant.
    package func requiredObject(with id: ObjectID) throws -> ManagedObject {
        guard let object = try existingObject(with: id) else { throw try source.notFoundError(for: id) }
        return object
    }

    /// All the values of the object with this id, as of one commit.
    package func values(of id: ObjectID) throws -> JSONValue {
        mergeIfDue()
        return try source.readingOneCommit { try requiredObject(with: id).jsonValues() }
    }

    /// Creates the object, or sets these properties, at the next save.
    @discardableResult
    package func put(_ id: ObjectID, fields: [Field]) throws -> ManagedObject {
        let object = try insert(id)
        object.setValues(fields)
        return object
    }

    /// Runs `body` on a snapshot of the store, which has none of the unsaved changes.
    package func read<Result>(_ body: (Snapshot) throws -> Result) throws -> Result {
        try source.read(body)
    }

    /// Runs a bulk operation that commits by itself. `fallback` is its author if the context has none.
    package func write<Result>(
        _ origin: Transaction.Origin = .local,
        author fallback: String? = nil,
        _ body: (Transaction) throws -> Result
    ) throws -> Result {
        try Saver(for: self).writeInBulk(origin, author: fallback, body)
    }

    /// Whether its writes are parts of a larger one, which holds the store's lock in between.
    package var isInSession: Bool { source.session != nil }

    /// Runs the classes' own checks on each object that a bulk operation has changed.
    package func runOwnChecks(in transaction: Transaction) throws {
        try BulkValidator(source: source, transaction: transaction).validate()
    }

    /// What a class gives a new object's attribute, as JSON.
    package func initialValue(of attribute: Property, in entity: Entity) -> Bytes? {
        source.classes?.initialValue(of: attribute, in: entity)
    }

    // MARK: For this module

    /// Whether it only serves one read of an object whose own context has gone.
    var isStandIn: Bool { registry.departed != nil }

    /// Takes in what others have saved, if this context merges automatically.
    func mergeIfDue() { merger?.mergeIfDue(into: self) }

    /// Writes every change in a transaction that is already open. The context keeps the changes, so
    /// it must not be saved again.
    func writeChanges(in transaction: Transaction) throws {
        try Saver(for: self).writeChanges(in: transaction)
    }

    /// Runs `body` with every read and write of this context going through a session, and then saves to that.
    func saving<Result>(in session: WriteSession, _ body: (Context) throws -> Result) throws -> Result {
        try source.working(in: session) {
            let result = try body(self)
            try save()
            try Cancellation.current?.check()
            return result
        }
    }

    /// Runs `body` with every read of this context going through one snapshot.
    func reading<Result>(through snapshot: Snapshot, _ body: () throws -> Result) rethrows -> Result {
        try source.reading(through: snapshot, body)
    }

    /// Follows the store's model. Throws if the context's classes do not fit it.
    func adoptModel(of snapshot: Snapshot) throws { try source.adoptModel(of: snapshot) }
}
