import TidemarkBase
import TidemarkOS

/// The connections of this process to one set of files: a writer, and readers that are opened as they are needed.
///
/// Everything stays open until the last user lets go of the pool, and the writer is closed last. It is `Sendable` because
/// `Database` lends the writer to one thread at a time, and a reader is used by the one thread that took it.
final class ConnectionPool: @unchecked Sendable {
    /// A side file went while the database was being opened, so opening starts again.
    private struct FilesChanged: Error {}

    /// SQLite cuts the log back to this size when it starts it afresh.
    static let logLimitBytes: Int = 16 << 20
    private static let maxAttemptsToOpen: Int = 10
    private static let maxIdleReaders: Int = 4
    private static let writerCacheKiB: Int = 65_536
    /// SQLite's own threshold.
    private static let framesBeforeCheckpoint: Int = 1000

    // Properties are released in this order, and the claim must outlast the connections.
    private let idleReaders: Locked<[Connection]> = Locked([])
    let writer: Connection
    /// It is nil in memory.
    let files: DatabaseFiles?

    /// Whether opening it made a new database.
    let wasCreated: Bool
    private let format: DatabaseFormat
    private let configure: @Sendable (Connection) throws -> Void
    private let firstCorruption: Locked<TidemarkError?> = Locked(nil)
    /// Whether the file had an earlier format at the last look. Only the thread that has the writer uses
    /// it.
    private var needsUpgrade: Bool = false
    /// It lives while the writer waits for another process, and only that thread uses it.
    private var waitNotice: WaitNotice?

    /// Opens a file, or a new database in memory. If a side file goes meanwhile, it starts again.
    static func open(
        _ file: MainFile?, format: DatabaseFormat, creating: Bool,
        configure: @escaping @Sendable (Connection) throws -> Void
    ) throws -> ConnectionPool {
        func attempt(under claim: FileClaim?) throws -> ConnectionPool {
            try ConnectionPool(file: file, claim: claim, format: format, creating: creating, configure: configure)
        }
        guard let file else { return try attempt(under: nil) }
        for _ in 0..<maxAttemptsToOpen {
            // The claim outlasts a failed attempt's connection, so no other process joins that one's files.
            let claim = try FileClaim.awaitAgreement(database: file.path)
            defer { extendLifetime(claim) }
            do {
                return try attempt(under: claim)
            } catch {
                let isClaimCurrent = claim?.isCurrent ?? true
                guard error is FilesChanged || !isClaimCurrent else { throw error }
            }
        }
        throw TidemarkError(
            .store, "The files beside \(file.path.printable()) keep being removed. Stop whatever removes them.")
    }

    private init(
        file: MainFile?, claim: FileClaim?, format: DatabaseFormat, creating: Bool,
        configure: @escaping @Sendable (Connection) throws -> Void
    ) throws {
        self.format = format
        self.configure = configure
        let writer = try Connection(path: file?.path)
        self.writer = writer
        // Closing a connection may write, which must not happen to somebody else's file.
        writer.setCheckpointsOnClose(false)
        if let file {
            let isBlank = try format.isBlank(writer)
            if isBlank, !creating { throw format.missing(file.path) }
            let lockFile = try LockFile(database: file.path)
            try writer.execute("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = \(Self.logLimitBytes)")
            wasCreated = try isBlank && Self.create(format, on: writer, at: file.path, lockFile: lockFile)
            files = try Self.checkedFiles(of: writer, main: file, lockFile: lockFile, claim: claim)
        } else {
            try writer.execute("PRAGMA temp_store = MEMORY")
            try format.initialise(writer)
            wasCreated = true
            files = nil
        }
        try writer.execute("PRAGMA cache_size = -\(Self.writerCacheKiB); PRAGMA secure_delete = ON")
        if files?.log != nil { try writer.execute("PRAGMA wal_autocheckpoint = 0") }
        try configure(writer)
        writer.beatWhileRunning()
        writer.findLockHolder = { [weak self] in self?.files?.sqliteLockHolder }
        needsUpgrade = try format.checkedVersion(of: writer) < format.version
        if needsUpgrade { upgradeUnlessHindered() }
    }

    /// Takes a connection that has its file to itself. Like one in memory, that then serves reads too.
    init(owning connection: Connection, wasCreated: Bool, format: DatabaseFormat) {
        writer = connection
        self.wasCreated = wasCreated
        self.format = format
        configure = { _ in }
        files = nil
    }

    /// The last process to close folds the log into the file and removes it by name, so the names must be the right ones.
    /// SQLite's own test for being the last fails if the program has opened and closed the file by other means.
    deinit {
        guard let files else { return }
        let isSound = corruption == nil && files.areIntact
        writer.setCheckpointsOnClose(isSound && !files.areOpenElsewhere)
    }

    /// Set once any connection has found the file corrupt.
    var corruption: TidemarkError? { firstCorruption.current }

    func takeIdleReader() -> Connection? { idleReaders.with { $0.popLast() } }

    /// Opens by name, so the files must be known to be in place.
    func openReader(at path: String) throws -> Connection {
        let reader = try Connection(path: path)
        reader.setCheckpointsOnClose(false)
        try configure(reader)
        return reader
    }

    /// Keeps a reader for the next read, or closes it if enough are idle.
    func giveBack(_ reader: Connection) {
        noteCorruption(seenBy: reader)
        idleReaders.with { if $0.count < Self.maxIdleReaders { $0.append(reader) } }
    }

    func closeSpareReaders() {
        idleReaders.with { $0 = Array($0.prefix(1)) }
    }

    /// Waits for the writers of other processes, and lets `body` use the writer outside a transaction.
    func takingTurn<Result>(_ body: () throws -> Result) throws -> Result {
        if let corruption { throw corruption }
        defer { noteCorruption(seenBy: writer) }
        try writer.setDurable(true)
        guard let files else { return try body() }
        defer { endWait() }
        return try files.lockFile.holdingWriterRole(onWait: beginWait) {
            if files.log?.writeLock != nil { beginWait() }
            try upgradeIfNeeded()
            let result = try body()
            checkpointIfDue()
            return result
        }
    }

    /// Call this once the writer has SQLite's lock too.
    func endWait() {
        waitNotice = nil
    }

    private func beginWait() {
        guard waitNotice == nil else { return }
        waitNotice = WaitNotice { [weak self] in
            self?.files?.lockHolder(passingOverThisProcess: true)
        }
    }

    /// SQLite would do this inside the commit, and copy the holes of a truncated log into the file. As there, the commit
    /// stands if the checkpoint fails, and the next one tries again.
    private func checkpointIfDue() {
        guard let files, let log = files.log else { return }
        let isDue = log.frames >= Self.framesBeforeCheckpoint
        guard isDue, files.areIntact else { return }
        try? writer.execute("PRAGMA wal_checkpoint(PASSIVE)")
    }

    /// Neither another writer nor a full disk may keep this process from reading. So opening does not insist on the
    /// upgrade: the first write tries again, and reports what is in the way.
    private func upgradeUnlessHindered() {
        guard let files, files.areIntact else { return }
        try? files.lockFile.holdingWriterRoleIfFree {
            try writer.withPatience(seconds: 0.25, upgradeIfNeeded)
            checkpointIfDue()
        }
    }

    private func upgradeIfNeeded() throws {
        guard needsUpgrade, let files else { return }
        try format.upgrade(writer, logPath: files.main.path + "-wal")
        needsUpgrade = false
    }

    /// Once a connection has found the file corrupt, this process writes nothing, and others can see why.
    private func noteCorruption(seenBy connection: Connection) {
        guard let error = connection.corruption else { return }
        let earlier = firstCorruption.with { exchange(&$0, with: error) }
        guard earlier == nil else { return }
        // If it is taken, another witness holds it.
        _ = try? files?.lockFile.take(.witnessOfDamage)
        files?.lockFile.announceCommit()
    }

    /// Throws if a side file went while the writer was opening it.
    private static func checkedFiles(of writer: Connection, main: MainFile, lockFile: LockFile, claim: FileClaim?)
        throws
        -> DatabaseFiles
    {
        let usesLog = try writer["PRAGMA journal_mode"].first { $0.string(0) } == "wal"
        let files = DatabaseFiles(main: main, lockFile: lockFile)
        guard usesLog else { return files }
        let hasSideFiles = ["-wal", "-shm"].allSatisfy { Path.exists(main.path + $0) }
        let isAgreed = claim?.isCurrent ?? !FileClaim.isContested(database: main.path)
        guard hasSideFiles, isAgreed else { throw FilesChanged() }
        return files
    }

    /// Makes the tables in a blank file. Returns false if another process was quicker.
    private static func create(_ format: DatabaseFormat, on writer: Connection, at path: String, lockFile: LockFile)
        throws -> Bool
    {
        var notice: WaitNotice?
        defer { extendLifetime(notice) }
        func beginWait() {
            notice = WaitNotice { LockFile.signer(of: .writer, database: path) }
        }
        return try lockFile.holdingWriterRole(onWait: beginWait) {
            guard try format.isBlank(writer) else { return false }
            try writer.execute("PRAGMA page_size = 8192; PRAGMA journal_mode = WAL")
            try format.initialise(writer)
            return true
        }
    }
}
