import TidemarkBase
import TidemarkOS
import TidemarkStore

/// What the command line and the daemon's socket can do with a container's objects: get, put, delete, erase, query,
/// export, follow the feed and migrate.
///
/// Both call this and nothing below it, so a command and its route cannot disagree. They only parse their input and
/// deliver the output. Each read sees one commit, and each write is one transaction. Any thread may call it, and calls
/// block.
package struct ObjectService: Sendable {
    private let container: PersistentContainer
    private let sharedCommits: SharedCommits

    package init(_ container: PersistentContainer) {
        self.container = container
        sharedCommits = SharedCommits(in: container.store)
    }

    // MARK: Writing

    /// Creates the object, or sets these properties, and reads it back. A small put may share its commit with others that
    /// come at the same time.
    package func put(_ id: ObjectID, fields: [Field], if precondition: Precondition? = nil, sharingCommit: Bool = false)
        throws
        -> ObjectWriter.Outcome
    {
        let writer = ObjectWriter(container)
        guard sharingCommit else { return try writer.put(id, fields: fields, if: precondition) }
        return try sharedCommits.write { try writer.put(id, fields: fields, if: precondition, in: $0) }
    }

    /// Applies puts, adds and deletes in order, all or none.
    package func apply(_ operations: [ObjectWriter.Operation]) throws {
        try ObjectWriter(container).apply(operations)
    }

    /// Deletes objects by the model's rules, all or none. With `erasing`, their values leave the files too, and they may
    /// be deleted already.
    package func delete(_ ids: [ObjectID], erasing: Bool = false, if precondition: Precondition? = nil) throws {
        if erasing {
            _ = try Saver(for: container.newContext(.privateQueue)).erase(ids, if: precondition)
        } else {
            try ObjectWriter(container).delete(ids, if: precondition)
        }
    }

    /// Makes this the store's model, and returns what that did, or nil if it was the model already. A dry run does the
    /// same and then rolls it back.
    package func migrate(to model: Model, isDryRun: Bool) throws -> ModelMigration? {
        struct RollBack: Error {}
        var migration: ModelMigration?
        do {
            try container.store.write(.migration, author: "migration") { transaction in
                migration = try transaction.migrator.adopt(model)
                if isDryRun { throw RollBack() }
            }
        } catch is RollBack {}
        return migration
    }

    // MARK: Reading

    /// All the values of an object, which must exist. A process that stays up asks its `LiveView` instead.
    package func values(of id: ObjectID) throws -> JSONValue {
        try container.newContext(.privateQueue).values(of: id)
    }

    /// Lends a query to `body` on this thread. The read lasts until `body` returns, so that must not wait for a client.
    package func query<Result>(
        _ text: QueryText, _ body: (QueryRunner) throws -> Result
    ) throws -> Result {
        try container.store.read { try body(QueryRunner(text, in: $0)) }
    }

    /// Lends a query to `body` on a second thread, and passes what that emits to `write` on this one. The read ends in
    /// its own time however long `write` stalls.
    package func stream(
        _ text: QueryText, to write: Relay.Emit,
        _ body: @escaping @Sendable (QueryRunner, Relay.Emit) throws -> Void
    ) throws {
        try container.store.stream(to: write) { snapshot, emit in
            try body(QueryRunner(text, in: snapshot), emit)
        }
    }

    /// Passes the objects of these entities, or of all, to `write` as `Exporter` describes.
    package func export(entities: [String], to write: Relay.Emit) throws {
        try Exporter(of: container.store).export(entities: entities, to: write)
    }

    /// A notice for each of these entities that is neither declared nor has objects.
    package func notices(aboutEntities names: [String]) throws -> [String] {
        try container.store.read { snapshot in
            try names.compactMap { try UnknownEntity($0, in: snapshot)?.message }
        }
    }

    /// Like `notices(aboutEntities:)` for one name, but it throws if the name looks misspelt or the store has a model.
    package func check(entity name: String) throws -> String? {
        try container.store.read { snapshot in
            guard let unknown = try UnknownEntity(name, in: snapshot) else { return nil }
            if unknown.looksMisspelt || snapshot.model != nil { throw unknown.error }
            return unknown.message
        }
    }

    // MARK: Following changes

    /// Where the feed ends now, and the history that its change numbers belong to.
    package func endOfFeed() throws -> (historyID: UInt64, lastChange: Int) {
        try container.store.read { (try $0.historyID(), $0.lastChange) }
    }

    /// A watcher of these entities, or of all, that begins at `cursor`.
    package func feed(from cursor: FeedCursor, entities: [String], where condition: String? = nil) throws -> ChangeFeed
    {
        let judge = try condition.map { text in
            try container.store.read { try FeedCondition(text, entities: entities, in: $0) }
        }
        return ChangeFeed(of: container.store, from: cursor, entities: entities, condition: judge)
    }

    /// Calls `onCommit`, on any thread, after commits of any process, for as long as the result is kept. It must not
    /// block.
    package func subscribe(_ onCommit: @escaping @Sendable () -> Void) -> Store.Subscription {
        container.store.subscribe(onCommit)
    }
}
