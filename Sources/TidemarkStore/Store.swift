import Synchronization
import TidemarkModel
import TidemarkOS
import TidemarkSQLite

/// One replica: objects in an SQLite database, with one way to read them and one way to write them.
package final class Store: Sendable {
    /// Keeps an observer subscribed while it lives.
    package final class Subscription: Sendable {
        fileprivate let onCommit: @Sendable () -> Void

        fileprivate init(_ onCommit: @escaping @Sendable () -> Void) { self.onCommit = onCommit }
    }

    private struct Observer {
        weak var subscription: Subscription?
    }

    package let database: Database
    package let environment: Environment
    let keyring: Locked<Keyring?> = Locked(nil)
    private let schemas: SchemaCache = SchemaCache()
    private let rights: RightsCache = RightsCache()
    private let commits: Atomic<Int> = Atomic(0)
    private let observers: Locked<[Observer]> = Locked([])

    /// Opens the store at `path`, or one in memory.
    package init(path: String?, creating: Bool = true, environment: Environment = .system) throws {
        self.environment = environment
        database = try Database(
            path: path, format: StoreFormat.format(environment: environment), creating: creating,
            configure: QueryFunctions.add)
    }

    /// Makes reads use this very instance whenever the store's model equals it.
    package func prefer(_ model: Model) { schemas.prefer(model) }

    /// Grows with each commit of this process before that returns, and soon after another's while anyone subscribes.
    package var generation: Int { commits.load(ordering: .acquiring) }

    /// Where scratch files go: beside the store, since `/tmp` is often memory, unless that folder cannot be written.
    package var spoolFolder: String? {
        guard let folder = database.path.map(Path.folder) else { return nil }
        return Path.isWritable(folder) ? folder : Path.temporaryFolder
    }

    package func read<Result>(_ body: (Snapshot) throws -> Result) throws -> Result {
        try database.read { try body(Snapshot(on: $0, schemas: schemas, rights: rights, keyring: keyring.current)) }
    }

    /// Reads one commit on a second thread, and passes what `body` emits to `write` on this one. The read ends in its own
    /// time however long `write` stalls, so it does not keep the write-ahead log from emptying.
    package func stream(to write: Relay.Emit, _ body: @escaping @Sendable (Snapshot, Relay.Emit) throws -> Void) throws
    {
        // In memory there is no log, and `write` may need the only connection.
        guard let spoolFolder else { return try read { try body($0, write) } }
        try Relay.run(
            overflowingInto: spoolFolder, produce: { emit in try self.read { try body($0, emit) } }, consume: write)
    }

    /// Commits all that `body` writes, or nothing if it throws. A write that is not durable may be lost in a power cut, whole,
    /// unless a durable one follows.
    package func write<Result>(
        _ origin: Transaction.Origin = .local, author: String? = nil, isDurable: Bool = true,
        _ body: (Transaction) throws -> Result
    ) throws -> Result {
        try commit(isDurable: isDurable) { try $0.run(origin, author: author, body) }
    }

    /// Commits all the transactions that `body` makes in the session together, or none if it throws.
    package func commit<Result>(isDurable: Bool = true, _ body: (WriteSession) throws -> Result) throws -> Result {
        let (result, effects) = try database.write(isDurable: isDurable) { connection in
            let session = WriteSession(of: self, on: connection, schemas: schemas, rights: rights)
            let result = try body(session)
            try session.requireOpen()
            return (result, session.effects)
        }
        if effects.contains(.isNews) {
            notify()
            database.announceCommit()
        }
        // The commit stands whatever happens here. The next collection tries again, and reports what is in the way.
        if effects.contains(.discardsFiles) { try? FileCollector(in: self).purge() }
        database.scrubLog(afterErasing: effects.contains(.erases))
        return result
    }

    /// Writes a consistent copy. Its change numbers will go their own way, so it gets a history of its own.
    package func backUp(to path: String, replacing: Bool = false) throws {
        try database.backUp(to: path, replacing: replacing, then: "UPDATE tm_state SET history = random();")
    }

    /// Calls `onCommit`, on any thread, after commits of any process. It must not block.
    package func subscribe(_ onCommit: @escaping @Sendable () -> Void) -> Subscription {
        let subscription = Subscription(onCommit)
        observers.with { $0 = $0.filter { $0.subscription != nil } + [Observer(subscription: subscription)] }
        database.watchCommits { [weak self] in self?.notify() }
        return subscription
    }

    private func notify() {
        commits.add(1, ordering: .releasing)
        for subscription in observers.with({ $0.compactMap(\.subscription) }) { subscription.onCommit() }
    }
}
