import FoundationEssentials
import TidemarkOS
import TidemarkSQLite
import TidemarkStore

/// Where a container keeps its objects.
public enum StoreKind: Hashable, Sendable {
    /// In an SQLite file, which other containers and processes may share.
    case onDisk(URL)
    /// In memory, for this container alone. The engine is the same, and no file is touched.
    case inMemory

    /// On disk, as `store.db` in a folder of the program's name under `XDG_DATA_HOME` or `~/.local/share`.
    public static var standard: StoreKind {
        let home = URL.homeDirectory.path(percentEncoded: false)
        let dataFolder = environmentValue("XDG_DATA_HOME") ?? home + "/.local/share"
        let program = Path.name(of: Path.resolved("/proc/self/exe"))
        return .onDisk(URL(filePath: "\(dataFolder)/\(program)/store.db"))
    }
}

/// A store and the contexts that read and write it. It is ready when its initialiser returns.
///
/// Any thread may use it, and other processes may share its file. A write is all or nothing, and is on the disk when it returns.
/// A read sees one commit, and on disk never waits for a write.
///
/// ```swift
/// let container = try PersistentContainer(for: [Expense.self], store: .inMemory)
/// try await container.write { context in Expense(context: context).title = "Lunch" }
/// let count = try await container.read { context in try context.count(Expense.self) }
/// ```
public final class PersistentContainer: Sendable {
    /// Each has a thread and a connection.
    private static let maxBackgroundTasks: Int = 16
    private static let maxReads: Int = 8

    /// Where the objects are kept.
    public let storeKind: StoreKind
    package let store: Store
    /// Nil if the objects are reached by name.
    private let classes: ClassMap?
    /// The model that a new context starts with. It learns of a later one at its first read.
    private let modelAtOpening: Model?
    private let unlocker: Locked<Unlocker?> = Locked(nil)
    // Reads have threads of their own, so that saves which wait for the lock cannot hold them up.
    private let backgroundTasks: Turnstile = Turnstile(places: maxBackgroundTasks)
    private let reads: Turnstile = Turnstile(places: maxReads)
    private let writes: Turnstile = Turnstile(places: 1)
    /// The view context, once it has been asked for.
    @MainActor private var view: Context?

    /// Opens a store for these classes, their superclasses, and all that their relationships lead to.
    public convenience init(for classes: [ManagedObject.Type], store kind: StoreKind = .standard) throws {
        try self.init(for: classes, store: kind, stages: [])
    }

    /// Opens a store for these classes, and runs the stages that it has not had yet, in their order.
    public convenience init(
        for classes: [ManagedObject.Type], store kind: StoreKind = .standard, stages: [MigrationStage]
    )
        throws
    {
        try self.init(ClassMap(classes), store: kind, stages: stages)
    }

    /// Opens a store whose objects are reached by name. Without a model, it keeps the one that it has, if any.
    public convenience init(model: Model? = nil, store kind: StoreKind = .standard) throws {
        let store = try Self.open(kind)
        if let model { try StoreOpener(store: store).adopt(model) }
        try self.init(store, classes: nil)
    }

    /// Opens a store for these classes without blocking the caller's thread.
    public static func open(for classes: [ManagedObject.Type], store kind: StoreKind = .standard) async throws
        -> PersistentContainer
    {
        try await open(for: classes, store: kind, stages: [])
    }

    /// Opens a store and runs its new stages without blocking the caller's thread. Cancelling the task stops the migration,
    /// and leaves the store as it was.
    public static func open(
        for classes: [ManagedObject.Type], store kind: StoreKind = .standard, stages: [MigrationStage]
    )
        async throws -> PersistentContainer
    {
        let map = try ClassMap(classes)
        return try await offloadingCancellably { try PersistentContainer(map, store: kind, stages: stages) }
    }

    /// Opens a store whose objects are reached by name, without blocking the caller's thread.
    public static func open(model: Model? = nil, store kind: StoreKind = .standard) async throws -> PersistentContainer
    {
        try await offloadingCancellably { try PersistentContainer(model: model, store: kind) }
    }

    package convenience init(_ store: Store) throws { try self.init(store, classes: nil) }

    private convenience init(_ classes: ClassMap, store kind: StoreKind, stages: [MigrationStage]) throws {
        let store = try Self.open(kind)
        try self.init(store, classes: StoreOpener(store: store).adopt(classes, running: stages))
    }

    private init(_ store: Store, classes: ClassMap?) throws {
        self.store = store
        self.classes = classes
        storeKind = store.database.path.map { .onDisk(URL(filePath: $0)) } ?? .inMemory
        modelAtOpening = try store.read(\.model)
    }

    private static func open(_ kind: StoreKind) throws -> Store {
        guard case .onDisk(let url) = kind else { return try Store(path: nil) }
        return try Store(path: url.path(percentEncoded: false))
    }

    /// The store's model, if it has one.
    public var model: Model? {
        get throws { try store.read(\.model) }
    }

    /// The context of the main actor. It merges saves, imports, pulls and other processes' commits by itself, and is
    /// read-only until its `isReadOnly` is cleared.
    @MainActor public var viewContext: Context {
        if let view { return view }
        let context = newContext(.mainActor)
        context.isReadOnly = true
        context.automaticallyMergesChanges = true
        view = context
        return context
    }

    /// A new context with a private queue.
    public func newBackgroundContext() -> BackgroundContext {
        BackgroundContext(newContext(.privateQueue), threads: backgroundTasks)
    }

    /// Runs `body` on a new background context. Sixteen such closures run at a time, and the others wait without a thread.
    @discardableResult
    public func performBackgroundTask<Result: Sendable>(_ body: @escaping @Sendable (Context) throws -> Result)
        async throws -> Result
    {
        try await newBackgroundContext().perform(body)
    }

    /// Runs `body` alone among all writers of the store, other processes included, and saves when it returns.
    ///
    /// The context sees the latest commit. If `body` throws or the task is cancelled, nothing is left of it, not even what it
    /// saved or imported on the way. Every other writer waits meanwhile, so do slow work before.
    @discardableResult
    public func write<Result: Sendable>(_ body: @escaping @Sendable (Context) throws -> Result) async throws -> Result {
        try Task.checkCancellation()
        return try await writes.run { try self.writeAndWait(body) }
    }

    /// The same as ``write(_:)``, on this thread.
    @discardableResult
    public func writeAndWait<Result: Sendable>(_ body: @Sendable (Context) throws -> Result) throws -> Result {
        try store.commit { try newContext(.privateQueue).saving(in: $0, body) }
    }

    /// Runs `body` with a read-only context that sees one commit throughout, whatever is written meanwhile.
    public func read<Result: Sendable>(_ body: @escaping @Sendable (Context) throws -> Result) async throws -> Result {
        try Task.checkCancellation()
        return try await reads.run { try self.readAndWait(body) }
    }

    /// The same as ``read(_:)``, on this thread.
    public func readAndWait<Result: Sendable>(_ body: @Sendable (Context) throws -> Result) throws -> Result {
        let context = newContext(.privateQueue)
        context.isReadOnly = true
        let result = try context.source.readingOneCommit { try body(context) }
        try context.tracker.throwDeferredError()
        guard !context.hasChanges else {
            throw TidemarkError(.usage, "Objects were edited inside read, which saves nothing. Use write.")
        }
        return result
    }

    /// Gives it the keys of sealed attributes, in place of any earlier ones. It returns once all the values that they open
    /// show. From then on the store follows no published model.
    public func useKeyring(_ keyring: Keyring) throws {
        unlocker.with { $0 = $0 ?? Unlocker(watching: store) }
        try Unlocker.give(keyring, to: store)
    }

    /// What the store holds and the state of its sync.
    public func status() throws -> StoreStatus { try store.status() }

    /// The objects with changes that the hub has not acknowledged, up to `limit`.
    public func pendingChanges(limit: Int = 1000) throws -> [PendingChange] {
        var changes: [PendingChange] = []
        guard limit > 0 else { return changes }
        try store.read { snapshot in
            try snapshot.scanPendingChanges { change in
                changes.append(change)
                return changes.count < limit
            }
        }
        return changes
    }

    /// Gives up an object's unsent changes. After the next sync it is as the hub has it, or gone.
    public func discardPendingChanges(of id: ObjectID) throws {
        try store.write(.repair) { try $0.discarder.discard(id) }
    }

    /// Gives up every change that the hub has refused, and returns of how many objects.
    @discardableResult
    public func discardRefusedChanges() throws -> Int {
        try store.write(.repair) { try $0.discarder.discardRefused() }
    }

    /// Writes the store's model into its space. Once that has synced, the other devices migrate to it. Returns false if the
    /// space has this model already.
    @discardableResult
    public func publishModel() throws -> Bool { try store.publishModel() }

    /// Writes a consistent copy of the store to a new file, while others go on using it. The copy is a store that syncs.
    public func backUp(to file: URL) throws { try store.backUp(to: file.path(percentEncoded: false)) }

    /// Erases the values of objects that were deleted more than `days` ago and are not held, and returns the space.
    /// Returns how many objects it erased.
    @discardableResult
    public func compact(olderThanDays days: Double = 30) throws -> Int {
        guard days >= 0 else { throw TidemarkError(.usage, "The retention is a number of days from 0.") }
        return try store.compact(olderThanDays: days)
    }

    /// Closes the store and removes its files, with the token that it joined by. Every later use of the container or its contexts throws.
    public func destroyStore() throws {
        store.database.close()
        guard let path = store.database.path else { return }
        try Database.removeFiles(at: path)
        do {
            for suffix in CredentialsStage.allCases.map(\.rawValue) + [WriterSeal.suffix] {
                try Path.remove(path + suffix)
            }
        } catch {
            throw error.explained(
                .store, "A file beside the store cannot be removed", remedy: "Check the folder's mode.")
        }
    }

    func newContext(_ kind: Context.ConcurrencyKind) -> Context {
        Context(store: store, classes: classes, model: modelAtOpening, concurrencyKind: kind)
    }
}
