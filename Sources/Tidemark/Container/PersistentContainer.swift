import FoundationEssentials
import TidemarkOS
import TidemarkSQLite

/// Where a container keeps its objects.
public enum StoreKind: Hashable, Sendable {
    /// In an SQLite file, which other containers and processes may share.
    case onDisk(URL)
    /// In memory, for this container alone. The engine is the same, and no file is touched.
    case inMemory
}

/// A store and the contexts that read and write it.
public final class PersistentContainer: Sendable {
    /// Where the objects are kept.
    public let storeKind: StoreKind
    package let store: Store
    @MainActor private var view: Context?

    /// Opens the store, creating it if need be. The container is ready when this returns.
    public convenience init(store kind: StoreKind) throws {
        switch kind {
        case .onDisk(let url): self.init(try Store(path: url.path(percentEncoded: false)))
        case .inMemory: self.init(try Store(path: nil))
        }
    }

    package init(_ store: Store) {
        self.store = store
        storeKind = store.database.path.map { .onDisk(URL(filePath: $0)) } ?? .inMemory
    }

    /// The read-only context of the main actor. It merges saves, imports, pulls and other processes' commits by itself.
    @MainActor public var viewContext: Context {
        let context = view ?? Context(viewing: store)
        view = context
        return context
    }

    /// A new context with a private queue.
    public func newBackgroundContext() -> BackgroundContext {
        BackgroundContext(Context(store: store, concurrencyKind: .privateQueue))
    }

    /// Runs `body` on a new background context.
    @discardableResult
    public func performBackgroundTask<Result: Sendable>(
        _ body: @escaping @Sendable (Context) throws -> Result
    ) async throws -> Result {
        try await newBackgroundContext().perform(body)
    }

    /// What the store holds and how its sync stands.
    public func status() throws -> StoreStatus { try store.status() }

    /// Closes the store and removes its files. Every later use of the container or its contexts throws.
    public func destroyStore() throws {
        store.database.close()
        if let path = store.database.path { try Database.removeFiles(at: path) }
    }
}
