import TidemarkBase
import TidemarkSQLite

/// The store's lock and one commit, which several transactions share.
///
/// Each transaction is checked by itself and sees those before it. One that throws leaves the others as they are. Nothing shows
/// outside the session until all commit. It is valid only inside the closure that `Store.commit` lends it to.
package final class WriteSession {
    /// What must follow the commit.
    struct Effects: OptionSet {
        let rawValue: UInt8

        static let isNews: Effects = Effects(rawValue: 1)
        static let erases: Effects = Effects(rawValue: 2)
        static let discardsFiles: Effects = Effects(rawValue: 4)
    }

    private(set) var effects: Effects = []
    private let store: Store
    private let connection: Connection
    private let rights: RightsCache
    private var schemas: SchemaCache
    /// What reads see until the next transaction.
    private var settled: Snapshot?
    private var isWriting: Bool = false

    init(of store: Store, on connection: Connection, schemas: SchemaCache, rights: RightsCache) {
        self.store = store
        self.connection = connection
        self.schemas = schemas
        self.rights = rights
    }

    /// The store with the session's transactions so far.
    package func snapshot() throws -> Snapshot {
        try requireOpen()
        let snapshot = try settled ?? newSnapshot()
        settled = snapshot
        return snapshot
    }

    /// Keeps all that `body` writes, or nothing of it if it throws.
    package func write<Result>(
        _ origin: Transaction.Origin = .local, author: String? = nil, _ body: (Transaction) throws -> Result
    ) throws -> Result {
        try requireOpen()
        guard !isWriting else { throw Database.nestedWrite }
        isWriting = true
        defer {
            isWriting = false
            settled = nil
        }
        return try connection.savepoint { try run(origin, author: author, body) }
    }

    /// Runs a transaction that cannot be taken back by itself. If it throws, the session must end.
    func run<Result>(_ origin: Transaction.Origin, author: String?, _ body: (Transaction) throws -> Result) throws
        -> Result
    {
        let snapshot = try newSnapshot()
        let modelNumber = snapshot.modelNumber
        let transaction = try Transaction(
            origin: origin, snapshot: snapshot, author: author, path: store.database.path,
            environment: store.environment)
        let result = try body(transaction)
        try transaction.finish()
        if transaction.shouldNotify { effects.insert(.isNews) }
        if transaction.rows.hasErased || !transaction.rows.files.erasedFiles.isEmpty { effects.insert(.erases) }
        if transaction.files.hasDiscarded { effects.insert(.discardsFiles) }
        if snapshot.modelNumber != modelNumber, let model = snapshot.model {
            // The store's own cache must never learn of a model that may yet be rolled back.
            schemas = SchemaCache()
            schemas.prefer(model)
        }
        return result
    }

    /// False once an error, such as a full disk, has made SQLite roll the whole session back.
    var isOpen: Bool { connection.isInTransaction }

    func requireOpen() throws {
        guard !isOpen else { return }
        throw TidemarkError(.store, "An earlier error ended this write, and nothing of it was saved. Try it again.")
    }

    private func newSnapshot() throws -> Snapshot {
        try Snapshot(on: connection, schemas: schemas, rights: rights, keyring: store.keyring.current)
    }
}
