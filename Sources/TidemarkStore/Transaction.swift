import TidemarkBase
import TidemarkMerge
import TidemarkOS

/// The one write path of a store. Saves, imports, pulls and migrations all end here.
///
/// A transaction coordinates its parts and holds no rules of its own. The editors decide which cells a local write changes,
/// and the replicator merges what a hub sends. Both hand each object to the row writer, which queues what else the write may
/// affect. `settle` works through that queue. The transaction commits only if every local write has kept the model's rules.
///
/// It is valid only inside the closure that `Store.write` lends it to.
package final class Transaction {
    /// Where a transaction's writes come from. It never changes.
    package enum Origin: Sendable {
        /// A save, a command or a request.
        case local
        case `import`
        /// An import that only fills in what is absent.
        case seed
        case pull
        case migration
        /// Work that no check may stop: `verify --repair`, `compact`, `pending discard` and `undo`.
        case repair

        /// Whether a write that breaks one of the model's rules is refused. Otherwise the breach is listed.
        var enforcesRules: Bool { self == .local || self == .import || self == .seed }

        /// Whether a new link may lead to an object that has not come. Such links are counted.
        var allowsDanglingLinks: Bool { self == .import || self == .seed }
    }

    package let origin: Origin
    /// The store with this transaction's writes so far.
    package let snapshot: Snapshot
    package let editor: ObjectEditor
    package let patcher: RowPatcher
    package let lists: ListEditor
    package let deleter: ObjectDeleter
    package let checker: ConstraintChecker
    package let replicator: Replicator
    package let conflicts: ConflictLog
    package let notes: LocalNotes
    package let files: FileShelf
    package let refusals: Refusals
    package let writer: WriterIdentity
    /// The store's scope and rights before this transaction.
    package let scopeAtStart: Scope
    package let roaming: Roaming
    let clock: WriteClock
    let rows: RowWriter
    let queue: MaintenanceQueue
    private let graph: GraphMaintainer
    private let modelNumberAtStart: Int

    /// - Parameter path: The store's file, or nil in memory.
    init(origin: Origin, snapshot: Snapshot, author: String?, path: String?, environment: Environment) throws {
        let now = environment.now()
        self.origin = origin
        self.snapshot = snapshot
        modelNumberAtStart = snapshot.modelNumber
        roaming = Roaming(snapshot: snapshot, path: path)
        try roaming.renameIfCopied(random: environment.random)
        clock = WriteClock(now: now, replica: snapshot.replica, startingChange: snapshot.lastChange)
        queue = MaintenanceQueue(on: snapshot.connection)
        files = FileShelf(in: snapshot, now: now)
        conflicts = ConflictLog(in: snapshot, files: files)
        notes = LocalNotes(on: snapshot.connection)
        refusals = Refusals(in: snapshot)
        writer = WriterIdentity(on: snapshot.connection, at: path, now: now, random: environment.random)
        scopeAtStart = try snapshot.scope()
        let rights = scopeAtStart.rights
        checker = ConstraintChecker(
            origin: origin, snapshot: snapshot, clock: clock, queue: queue, holdsPartOfSpace: rights.hasRole)
        let permissions = Permissions(
            rights: rights, isSeeding: origin == .seed, snapshot: snapshot, clock: clock, checker: checker)
        let tracker = GraphTracker(snapshot: snapshot, queue: queue)
        rows = RowWriter(
            origin: origin, snapshot: snapshot, clock: clock, author: author, tracker: tracker, checker: checker,
            permissions: permissions, refusals: refusals)
        graph = GraphMaintainer(rows: rows, tracker: tracker, queue: queue)
        editor = ObjectEditor(origin: origin, rows: rows, queue: queue, checker: checker, conflicts: conflicts)
        patcher = RowPatcher(rows: rows, checker: checker)
        lists = ListEditor(editor: editor, rows: rows)
        deleter = ObjectDeleter(rows: rows, lists: lists, queue: queue, checker: checker)
        replicator = Replicator(rows: rows, conflicts: conflicts, writer: writer)
        try rows.files.catchUp()
    }

    // These parts keep no state between calls, and most transactions never need them.
    package var counters: CounterEditor { CounterEditor(in: self) }
    package var eraser: Eraser { Eraser(in: self) }
    package var restorer: ConflictRestorer { ConflictRestorer(in: self) }
    package var repairer: Repairer { Repairer(in: self) }
    package var migrator: ModelMigrator { ModelMigrator(in: self) }
    package var scope: ScopeKeeper { ScopeKeeper(in: self) }
    package var discarder: Discarder { Discarder(in: self) }
    var seeder: Seeder { Seeder(rows: rows, editor: editor, queue: queue) }

    /// The number of the latest change before this transaction.
    package var startingChange: Int { clock.startingChange }

    /// Whether anyone who watches the store should hear of the commit.
    var shouldNotify: Bool {
        let hasNewModel = snapshot.modelNumber != modelNumberAtStart
        let hasNewStatus = conflicts.hasChanged || replicator.hasChanged || notes.hasNewWarning || files.hasChanged
        return rows.hasWritten || hasNewModel || hasNewStatus
    }

    /// Brings what shows up to date with the writes so far, and throws if a local write has broken a rule.
    package func settle() throws {
        try snapshot.suspendedIndexes.rebuild()
        try lists.writeRemovals()
        try rows.duplicates.queueChecks(in: queue)
        while let (task, keys) = try queue.next() {
            switch task {
            case .doubtfulTarget: try keys.forEach(editor.resolveLinks(toDoubtfulTarget:))
            case .settle: try graph.settleVisibility(around: keys)
            case .referrers: try forEachObject(keys, graph.queueReferrers(of:))
            case .pairing: try forEachObject(keys, graph.queuePartners(of:))
            case .refresh: try forEachObject(keys, graph.refreshLinks(of:))
            case .touch: try forEachObject(keys, graph.touch)
            case .check: try forEachObject(keys, checker.check)
            case .deleted: try forEachObject(keys, deleter.refuseDeleteIfHeld)
            }
        }
        try rows.permissions.refuseIncompleteObjects()
        try checker.throwIfRefused()
    }

    /// Does all that must come before the commit.
    func finish() throws {
        try settle()
        try files.removeUnlessReferred(rows.files.erasedFiles)
        if origin.enforcesRules, rows.hasWritten { try snapshot.refuseWritesThatAwaitSealing() }
        try rows.search.catchUp()
        try rows.saveCounters()
        if !rows.hasChangedCells { try roaming.skipChanges(after: startingChange) }
        try writer.save()
    }

    private func forEachObject(_ keys: [ObjectKey], _ work: (StoredObject) throws -> Void) throws {
        for key in keys {
            if let object = try snapshot.load(key) { try work(object) }
        }
    }
}
