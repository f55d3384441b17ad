import CSQLite
import Glibc
import TidemarkBase
import TidemarkOS

/// One SQLite connection, with its cache of prepared statements.
///
/// It has no lock of its own: a `Database` lends it to one thread at a time. Every failure becomes a
/// `TidemarkError` that names the database and a remedy.
package final class Connection {
    /// How long to wait for a program other than Tidemark, whose own writers queue on the lock file without limit.
    private static let busyMilliseconds: Int32 = 60_000
    private static let maxCachedStatements: Int = 512
    /// How SQLite's messages begin when a query's condition reaches a limit of its parser. These
    /// failures have no result code of their own, so only the text tells them from other errors.
    private static let parserLimits: [String] = [
        "parser stack overflow", "Expression tree is too large", "too many SQL variables",
        "variable number must",
    ]

    let handle: OpaquePointer
    /// What messages call the database.
    let name: String
    /// The format of the file, as the latest transaction found it.
    package internal(set) var format: Int = 0
    private var isDurable: Bool = true
    /// Without a write-ahead log, a commit that does not wait for the disk could damage the file.
    var isAlwaysDurable: Bool = false
    /// Set once SQLite has found the file corrupt.
    private(set) var corruption: TidemarkError?
    private var statements: [String: Statement] = [:]
    let subqueries: CachedSubqueries.Registry = CachedSubqueries.Registry()
    let callbacks: QueryCallbacks.Registry = QueryCallbacks.Registry()
    /// What an SQL function threw, until the statement that called it has failed with it.
    var failureOfFunction: TidemarkError?
    /// Set while its statements stop for a cancellation.
    private(set) var cancellation: Cancellation?
    private var beatsWhileRunning: Bool = false
    /// Says who is in the way when the database is locked.
    var findLockHolder: () -> LockHolder? = { nil }

    /// Opens an existing file, or a new database in memory.
    convenience init(path: String?) throws(TidemarkError) {
        try self.init(
            path ?? ":memory:", flags: SQLITE_OPEN_READWRITE, name: path?.printable() ?? "the in-memory store")
    }

    /// Opens a file for reading only, with these parameters of an SQLite URI.
    convenience init(reading path: String, parameters: String) throws(TidemarkError) {
        // Every byte is percent-encoded, so nothing in the path can be taken for a parameter.
        let escaped = path.utf8.map { ($0 < 16 ? "%0" : "%") + String($0, radix: 16) }.joined()
        try self.init(
            "file:\(escaped)?\(parameters)", flags: SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, name: path.printable())
        setCheckpointsOnClose(false)
    }

    private init(_ location: String, flags: Int32, name: String) throws(TidemarkError) {
        self.name = name
        var opened: OpaquePointer?
        let result = sqlite3_open_v2(location, &opened, flags | SQLITE_OPEN_NOMUTEX, nil)
        guard let opened else { throw TidemarkError(.store, "\(name) cannot be opened: out of memory.") }
        handle = opened
        guard result == SQLITE_OK else { throw lastError() }
        sqlite3_busy_timeout(handle, Self.busyMilliseconds)
        watchProgress()
    }

    deinit {
        sqlite3_progress_handler(handle, 0, nil, nil)
        statements.removeAll()
        sqlite3_close_v2(handle)
    }

    /// Spares every allocation a global mutex. It affects the whole process, so only the executable calls it, first.
    package static func disableMemoryStatistics() {
        tidemark_sqlite_disable_memory_statistics()
    }

    /// The prepared statement for `sql`, from the cache unless that one is running.
    package subscript(sql: String) -> Statement {
        get throws {
            if let cached = statements[sql], !cached.isRunning { return cached }
            if statements.count >= Self.maxCachedStatements { statements.removeAll() }
            let statement = try Statement(sql, on: self)
            statements[sql] = statement
            return statement
        }
    }

    /// Runs statements that take no values.
    package func execute(_ sql: String) throws(TidemarkError) {
        try refuseIfCancelled()
        guard sqlite3_exec(handle, sql, nil, nil, nil) == SQLITE_OK else { throw lastError() }
    }

    /// The first column of the first row, or 0 if there is none.
    package func integer(_ sql: String, _ values: [SQLValue] = []) throws -> Int {
        try self[sql].first(values) { $0.integer(0) } ?? 0
    }

    /// Runs a statement, and returns all its rows.
    package func rows(_ sql: String, _ values: [SQLValue]) throws -> [[SQLValue]] {
        try self[sql].all(values, \.values)
    }

    /// The database's file, or nil in memory.
    var path: String? {
        guard let name = sqlite3_db_filename(handle, "main"), name.pointee != 0 else { return nil }
        return String(cString: name)
    }

    package var lastRowID: Int { Int(sqlite3_last_insert_rowid(handle)) }

    /// Whether the last statement failed on a unique index. The code is SQLITE_CONSTRAINT_UNIQUE, which
    /// Swift does not import.
    var hasBrokenUniqueIndex: Bool { sqlite3_extended_errcode(handle) == SQLITE_CONSTRAINT | 8 << 8 }

    package var isInTransaction: Bool { sqlite3_get_autocommit(handle) == 0 }

    /// Runs `body` after the statement `begin`. It commits, or rolls back if anything throws.
    func transaction<Result>(_ begin: String, _ body: () throws -> Result) throws -> Result {
        try self.begin(with: begin)
        do {
            let result = try body()
            try self["COMMIT"].run()
            return result
        } catch {
            // Some errors, a full disk among them, have rolled back already.
            if isInTransaction { try execute("ROLLBACK") }
            throw error
        }
    }

    /// Runs `body` inside the open transaction, and takes back what it wrote if it throws.
    package func savepoint<Result>(_ body: () throws -> Result) throws -> Result {
        try self["SAVEPOINT part"].run()
        do {
            let result = try body()
            try self["RELEASE part"].run()
            return result
        } catch {
            if isInTransaction { try execute("ROLLBACK TO part; RELEASE part") }
            throw error
        }
    }

    /// SQLite's wait for another program's lock cannot be ended, so one that may be cancelled is made of short ones.
    private func begin(with sql: String) throws {
        let deadline = monotonicSeconds() + Double(Self.busyMilliseconds) / 1000
        while let cancellation = Cancellation.current {
            do {
                try withPatience(seconds: Cancellation.secondsBetweenLooks) { _ = try self[sql].run() }
                return
            } catch {
                guard sqlite3_errcode(handle) == SQLITE_BUSY, monotonicSeconds() < deadline else { throw error }
                try cancellation.check()
            }
        }
        try self[sql].run()
    }

    /// Runs `body`, which throws `CancellationError` as soon as this thread's task is cancelled.
    ///
    /// SQLite rolls the whole transaction back if it stops a statement that writes. No statement starts after that, so none
    /// can commit alone. `body` must not commit, since a commit that is stopped may have happened.
    package func cancellably<Result>(_ body: () throws -> Result) throws -> Result {
        guard let current = Cancellation.current, cancellation == nil else { return try body() }
        try current.check()
        cancellation = current
        defer { cancellation = nil }
        do {
            return try body()
        } catch {
            try current.check()
            throw error
        }
    }

    /// `cancellably` turns this error into `CancellationError`.
    @inline(__always)
    func refuseIfCancelled() throws(TidemarkError) {
        if let cancellation, cancellation.isRequested {
            throw TidemarkError(.store, "\(name): the work was cancelled.")
        }
    }

    /// Runs `body` with a shorter wait for locks.
    func withPatience<Result>(seconds: Double, _ body: () throws -> Result) rethrows -> Result {
        sqlite3_busy_timeout(handle, Int32(seconds * 1000))
        defer { sqlite3_busy_timeout(handle, Self.busyMilliseconds) }
        return try body()
    }

    /// Runs statements that sort. SQLite gives a sort as much memory as the page cache has, on top of that.
    package func sortingInLittleMemory(_ sql: String) throws {
        let size = try integer("PRAGMA cache_size")
        try execute("PRAGMA cache_size = \(max(size, -16_384))")
        let outcome = Result { try execute(sql) }
        // The size must be put back even if the work was cancelled.
        let running = cancellation.take()
        defer { cancellation = running }
        try execute("PRAGMA cache_size = \(size)")
        try outcome.get()
    }

    /// Copies the database, as of one commit, into an empty file.
    func vacuum(into path: String) throws {
        try Statement("VACUUM INTO ?", on: self).run([SQLValue(path)])
    }

    /// From now on its statements move the `WritePulse` as they run.
    func beatWhileRunning() { beatsWhileRunning = true }

    private func watchProgress() {
        sqlite3_progress_handler(
            handle, 20_000,
            { pointer in
                guard let pointer else { return 0 }
                let connection = Unmanaged<Connection>.fromOpaque(pointer).takeUnretainedValue()
                if connection.beatsWhileRunning { WritePulse.beat() }
                return connection.cancellation?.isRequested == true ? 1 : 0
            }, Unmanaged.passUnretained(self).toOpaque())
    }

    /// Chooses whether later commits wait for the disk. Call it outside a transaction.
    func setDurable(_ wanted: Bool) throws {
        guard wanted != isDurable, !isAlwaysDurable else { return }
        try execute("PRAGMA synchronous = \(wanted ? "FULL" : "NORMAL")")
        isDurable = wanted
    }

    /// Chooses whether closing may fold the log into the file and remove it.
    func setCheckpointsOnClose(_ enabled: Bool) {
        tidemark_sqlite_checkpoint_on_close(handle, enabled ? 1 : 0)
    }

    /// The error for a file whose content makes no sense.
    package func damaged(_ detail: String) -> TidemarkError {
        TidemarkError(
            .store, "\(name) is damaged (\(detail)). Restore it from a backup, or sync into a new file; keep this one.")
    }

    /// The error for the call that has just failed.
    func lastError() -> TidemarkError {
        if let failure = failureOfFunction.take() { return failure }
        let detail = String(cString: sqlite3_errmsg(handle)).printable()
        let system = SystemError(sqlite3_system_errno(handle))
        let code = sqlite3_errcode(handle) & 0xFF
        let isSystemFailure = code == SQLITE_IOERR || code == SQLITE_CANTOPEN
        let isOutOfSpace = isSystemFailure && [ENOSPC, EDQUOT].contains(system.number)
        if code == SQLITE_FULL || isOutOfSpace {
            return TidemarkError(
                .diskFull, "\(name): the disk is full. Nothing was lost; free some space and try again.")
        }
        if Self.parserLimits.contains(where: detail.hasPrefix) {
            return TidemarkError(
                .usage,
                "The condition is too complex for SQLite (\(detail)). Nest it less, or shorten its paths and lists.")
        }
        switch code {
        case SQLITE_CORRUPT:
            corruption = damaged(detail)
            return damaged(detail)
        case SQLITE_NOTADB:
            return TidemarkError(.store, "\(name) is not an SQLite database, and was left as it is. Name another file.")
        case SQLITE_BUSY, SQLITE_LOCKED:
            let remedy = findLockHolder()?.explanation ?? "End its transaction and try again."
            return TidemarkError(.store, "\(name) is locked by another program. \(remedy)")
        case SQLITE_READONLY, SQLITE_CANTOPEN, SQLITE_PERM:
            return TidemarkError(.store, "\(name): \(detail). Check that this user may write the file and its folder.")
        case SQLITE_IOERR:
            return TidemarkError(.store, "\(name): \(detail) (\(system.reason)). Check the disk.")
        default:
            return TidemarkError(.store, "\(name): \(detail).")
        }
    }
}
