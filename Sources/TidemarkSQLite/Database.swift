import Synchronization
import TidemarkBase
import TidemarkOS

/// An SQLite database that threads and processes share.
///
/// - A write is alone, waits for its turn, and is on the disk when it returns, in files that a restart would find.
/// - A read sees one commit throughout. On disk it never waits for a write; in memory the two take turns.
/// - A file of an earlier format is upgraded on opening, or else before the first write. One that cannot be written is
///   read as it is. Once a later release has upgraded the file, every use throws.
/// - If its files are removed or replaced, a `Rescue` saves what was committed. It then opens them again if it can, and
///   otherwise refuses every write.
package final class Database: Sendable {
    private enum State {
        case open(ConnectionPool)
        /// The pool was given up after a rescue, and the next use opens another.
        case reopening(MainFile)
        /// Writes throw the error. The main file is held so that its data can still be copied.
        case unwritable(TidemarkError, reading: ReadOnlyFile?, lost: MainFile?)
        case closed
    }

    private struct Writes {
        /// The threads that write or wait for their turn to.
        var count: Int = 0
        var isRunning: Bool = false
    }

    /// The endings of the files that lie beside a database while it is open.
    static let sideSuffixes: [String] = ["-wal", "-shm", LockFile.suffix]
    /// Reads check the files only this often, which keeps small ones cheap.
    private static let secondsBetweenChecks: Double = 0.1

    /// The file's path with links resolved, or nil in memory.
    package let path: String?
    /// Whether opening it made a new database.
    package let wasCreated: Bool

    private let format: DatabaseFormat
    private let configure: @Sendable (Connection) throws -> Void
    private let state: Locked<State>
    /// It is held to use the pool's writer, and to change `state`. Whoever waits for it must not hold on to the pool.
    private let writerLock: Lock = Lock(recursive: true)
    /// When the files were last found intact, on the monotonic clock.
    private let checkedAt: Atomic<Double> = Atomic(-.infinity)
    /// Whether `scrubLog` still has to empty the log.
    private let logHasErasedValues: Locked<Bool> = Locked(false)
    private let watcher: Locked<CommitWatcher?> = Locked(nil)
    private let writes: Locked<Writes> = Locked(Writes())

    /// Opens the file at `path`, or a database in memory. `configure` runs on every connection.
    package init(
        path given: String?, format: DatabaseFormat, creating: Bool,
        configure: @escaping @Sendable (Connection) throws -> Void = { _ in }
    ) throws {
        self.format = format
        self.configure = configure
        if let given { try Self.prepareFile(given, format: format, creating: creating) }
        path = given.map(Path.resolved)
        if let path, ReadOnlyFile.isNeeded(for: path) {
            let file = ReadOnlyFile(path: path, configure: configure)
            let isBlank = try file.withConnection(format.isBlank)
            if isBlank { throw creating ? file.refusal : format.missing(path) }
            wasCreated = false
            state = Locked(.unwritable(file.refusal, reading: file, lost: nil))
        } else {
            let file = try path.map(MainFile.init)
            let pool = try ConnectionPool.open(file, format: format, creating: creating, configure: configure)
            wasCreated = pool.wasCreated
            state = Locked(.open(pool))
        }
    }

    /// Opens or makes a database as a `RemovableFile`. No other process can use it until it is closed, so its `path` is nil.
    package init(onRemovableDiskAt file: String, format: DatabaseFormat) throws {
        let opened = try RemovableFile.open(file, format: format)
        self.format = format
        configure = { _ in }
        path = nil
        wasCreated = opened.wasCreated
        state = Locked(.open(ConnectionPool(owning: opened.connection, wasCreated: wasCreated, format: format)))
    }

    deinit { close() }

    /// Whether a transaction of this process holds the database, as opposed to waiting for another's.
    package var isWriting: Bool { writes.current.isRunning }

    /// Whether a thread of this process writes, or waits for its turn to.
    package var hasWriters: Bool { writes.current.count > 0 }

    /// Whether the write that calls this keeps another waiting, of any process.
    package var keepsWriterWaiting: Bool {
        if writes.current.count > 1 { return true }
        return path.map { LockFile.isHeld(.nextWriter, database: $0) } ?? false
    }

    /// The process that a write would have to wait for, which may be this one.
    package var lockHolder: LockHolder? { withFiles { $0.lockHolder() } ?? nil }

    /// Set for good once the files are lost. It says what happened, and where the data is.
    package var loss: TidemarkError? {
        guard case .unwritable(let error, _, lost: .some) = state.current else { return nil }
        return error
    }

    /// False if this process can only read the file, or has lost it.
    package var isWritable: Bool {
        guard case .unwritable = state.current else { return true }
        return false
    }

    /// The size of the write-ahead log.
    package var logBytes: Int { path.flatMap { Path.status(of: $0 + "-wal")?.st_size } ?? 0 }

    // MARK: Reading and writing

    /// Runs `body` in a transaction that sees one commit.
    package func read<Result>(_ body: (Connection) throws -> Result) throws -> Result {
        try withReader { connection in
            // In memory, a read inside another use shares its transaction.
            if connection.isInTransaction { return try body(connection) }
            return try connection.transaction("BEGIN") {
                try format.checkedVersion(of: connection)
                return try body(connection)
            }
        }
    }

    /// Lends a connection for reading, outside a transaction.
    func withReader<Result>(_ body: (Connection) throws -> Result) throws -> Result {
        guard let path else { return try withWriter { try body($0.writer) } }
        let secondsSinceCheck = monotonicSeconds() - checkedAt.load(ordering: .relaxed)
        let isCheckDue = secondsSinceCheck >= Self.secondsBetweenChecks
        if !isCheckDue, let pool, let reader = pool.takeIdleReader() {
            defer { pool.giveBack(reader) }
            return try body(reader)
        }
        while true {
            try recoverIfNeeded()
            switch state.current {
            case .open(let pool):
                let reader = try pool.takeIdleReader() ?? pool.openReader(at: path)
                defer { pool.giveBack(reader) }
                return try body(reader)
            case .reopening: continue
            case .unwritable(_, reading: let file?, _): return try file.withConnection(body)
            case .unwritable(let error, _, _): throw error
            case .closed: throw Self.closed
            }
        }
    }

    /// Runs `body` in a transaction, which commits unless it throws. A write that is not durable may be
    /// lost in a power cut, whole, unless a durable one follows.
    package func write<Result>(isDurable: Bool = true, _ body: (Connection) throws -> Result) throws -> Result {
        writes.with { $0.count += 1 }
        defer { writes.with { $0.count -= 1 } }
        return try takingTurn { pool in
            defer { writes.with { $0.isRunning = false } }
            try pool.writer.setDurable(isDurable)
            return try pool.writer.transaction("BEGIN IMMEDIATE") {
                pool.endWait()
                try format.checkedVersion(of: pool.writer)
                WritePulse.beat()
                writes.with { $0.isRunning = true }
                return try body(pool.writer)
            }
        }
    }

    /// Lends the writing connection outside a transaction, for statements such as `VACUUM`.
    package func alone<Result>(_ body: (Connection) throws -> Result) throws -> Result {
        try takingTurn { pool in
            try format.checkedVersion(of: pool.writer)
            return try body(pool.writer)
        }
    }

    /// Runs `body` as the only writer of any process. The files are checked again afterwards, since a
    /// commit counts only once it is known to be in them.
    private func takingTurn<Result>(_ body: (ConnectionPool) throws -> Result) throws -> Result {
        try writerLock.holdingUnlessCancelled {
            try checkInPlace()
            let outcome = Swift.Result {
                try withWriter { pool in
                    guard !pool.writer.isInTransaction else { throw Self.nestedWrite }
                    return try pool.takingTurn { try body(pool) }
                }
            }
            try checkInPlace()
            return try outcome.get()
        }
    }

    /// Keeps this process's other threads from the writing connection while `body` runs.
    private func withWriter<Result>(_ body: (ConnectionPool) throws -> Result) throws -> Result {
        try writerLock.holding {
            try reopenIfNeeded()
            if case .unwritable(let error, _, _) = state.current { throw error }
            guard let pool else { throw Self.closed }
            return try body(pool)
        }
    }

    // MARK: The log

    /// Folds the write-ahead log into the file and truncates it. Returns false if a reader still needs it after the wait.
    package func emptyLog(waitingSeconds: Double) throws -> Bool {
        guard path != nil else { return true }
        return try alone { connection in
            try connection.withPatience(seconds: waitingSeconds) {
                try connection.integer("PRAGMA wal_checkpoint(TRUNCATE)") == 0
            }
        }
    }

    /// Call this after each commit. Once one has erased values, it empties the log, which still has their old pages; if a
    /// reader is in the way, it tries again after each later commit. The commit stands whatever happens here.
    package func scrubLog(afterErasing: Bool) {
        let isOverdue = logHasErasedValues.with { exchange(&$0, with: false) }
        guard isOverdue || afterErasing else { return }
        let isEmpty = (try? emptyLog(waitingSeconds: afterErasing ? 0.25 : 0)) ?? false
        if !isEmpty { logHasErasedValues.with { $0 = true } }
    }

    /// Gives back what a burst of work has left: cached pages, idle readers and a long log.
    package func relax() throws {
        try withWriter { pool in
            pool.closeSpareReaders()
            if let corruption = pool.corruption { throw corruption }
            try pool.writer.execute("PRAGMA shrink_memory")
        }
        if logBytes > ConnectionPool.logLimitBytes { _ = try emptyLog(waitingSeconds: 0) }
    }

    // MARK: Lost files

    /// Throws unless what was committed is in the files at the database's path, after putting it there if need be.
    package func checkInPlace() throws {
        try recoverIfNeeded()
        if let loss { throw loss }
    }

    private var pool: ConnectionPool? {
        guard case .open(let pool) = state.current else { return nil }
        return pool
    }

    /// Returns nil in memory, and while no pool is open.
    private func withFiles<Result>(_ body: (DatabaseFiles) throws -> Result) rethrows -> Result? {
        guard let pool else { return nil }
        defer { extendLifetime(pool) }
        return try pool.files.map(body)
    }

    private var needsRecovery: Bool {
        if case .reopening = state.current { return true }
        return withFiles { !$0.areIntact } ?? false
    }

    /// Rescues the data and opens the files again, if any of them has gone.
    private func recoverIfNeeded() throws {
        if needsRecovery {
            try writerLock.holding {
                try rescue(isLastChance: false)
                try reopenIfNeeded()
            }
        }
        checkedAt.store(monotonicSeconds(), ordering: .relaxed)
    }

    /// Runs a `Rescue` if the files need one, and moves to the state that its outcome calls for.
    private func rescue(isLastChance: Bool) throws(TidemarkError) {
        guard let pool, let files = pool.files, !files.areIntact else { return }
        // This thread is inside a write, which checks the files when it ends.
        if pool.writer.isInTransaction { return }
        let name = files.main.path.printable()
        switch Rescue(writer: pool.writer, files: files, isLastChance: isLastChance).run() {
        case .saved:
            state.with { $0 = .reopening(files.main) }
            DatabaseNotices.post("A file beside \(name) was removed or changed while it was open. Nothing was lost.")
        case .hindered:
            throw TidemarkError(
                .store,
                "A file of \(name) was removed or replaced while it was open, and a long read "
                    + "or a full disk keeps the latest writes from being saved. "
                    + "Leave this program running, and try again.")
        case .lost(let error, let survivor):
            let copy = survivor.map { ReadOnlyFile(path: $0, configure: configure) }
            state.with { $0 = .unwritable(error, reading: copy, lost: files.main) }
            DatabaseNotices.post(error.message)
        }
        // The other processes that use these files must notice too.
        files.lockFile.announceCommit()
    }

    private func reopenIfNeeded() throws {
        guard case .reopening(let file) = state.current else { return }
        guard file.isInPlace else {
            state.with { $0 = .unwritable(Rescue.error(forUnopened: file), reading: nil, lost: file) }
            return
        }
        let pool = try ConnectionPool.open(file, format: format, creating: false, configure: configure)
        state.with { $0 = .open(pool) }
        // The old watcher looks at the files that have gone.
        watcher.with { watcher in
            guard let onEvent = watcher?.onEvent else { return }
            watcher = CommitWatcher(database: file.path, onEvent: onEvent)
        }
        pool.files?.lockFile.announceCommit()
    }

    // MARK: Other processes

    /// Wakes the processes that watch this database.
    package func announceCommit() {
        withFiles { $0.lockFile.announceCommit() }
    }

    /// From now on, calls `onCommit` after any process announces one. Only the first call has an effect.
    ///
    /// A database that is watched also notices at once when a file is removed, and so rescues its log before a crash can
    /// take it.
    package func watchCommits(_ onCommit: @escaping @Sendable () -> Void) {
        guard let path else { return }
        let onEvent: @Sendable () -> Void = { [weak self] in
            if let self, needsRecovery {
                // Whoever removes one file may be about to remove the others.
                pause(seconds: Self.secondsBetweenChecks)
                checkedAt.store(-.infinity, ordering: .relaxed)
                // The observers read next, and so meet any error.
                try? recoverIfNeeded()
            }
            onCommit()
        }
        watcher.with { if $0 == nil { $0 = CommitWatcher(database: path, onEvent: onEvent) } }
    }

    // MARK: Opening and closing

    /// Waits for a running write. Every later use throws.
    package func close() {
        writerLock.holding {
            watcher.with { $0 = nil }
            // On its last chance a rescue is never hindered.
            try? rescue(isLastChance: true)
            _ = state.with { exchange(&$0, with: .closed) }
        }
    }

    /// Closes before the process exits, which folds the write-ahead log into the file. It gives up on a write that
    /// lasts, which then rolls back as after a crash. A rescue gets longer.
    package func closeSoon() {
        let patienceSeconds = needsRecovery ? 60 : 0.5
        Worker(name: "tidemark.close") { self.close() }.join(seconds: patienceSeconds)
    }

    /// Removes a closed database with its side files.
    package static func removeFiles(at path: String) throws(TidemarkError) {
        LockFile.markAsDestroyed(database: path)
        do {
            for suffix in [LockFile.suffix, "-wal", "-shm", "-journal", ""] { try Path.remove(path + suffix) }
        } catch {
            throw error.explained(.store, "\(path.printable()) cannot be removed", remedy: "Check the folder's mode.")
        }
    }

    private static var closed: TidemarkError { TidemarkError(.store, "The store is closed. Open a new container.") }

    package static var nestedWrite: TidemarkError {
        TidemarkError(.usage, "A write was started inside another use of the store. Finish that first.")
    }

    /// Makes an empty file and its folder, if there is no file and `creating` allows it.
    private static func prepareFile(_ path: String, format: DatabaseFormat, creating: Bool) throws(TidemarkError) {
        guard Path.isMissing(path) else { return }
        guard creating else { throw format.missing(path) }
        do {
            try Path.createFolder(Path.folder(of: path))
            try Path.createFile(path)
        } catch {
            throw error.explained(
                .store, "\(path.printable()) cannot be created", remedy: "Name a file in a folder that you may write.")
        }
    }
}
