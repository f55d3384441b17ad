import Glibc
import TidemarkBase
import TidemarkMerge
import TidemarkOS
import TidemarkSQLite

/// A hub's data in one SQLite file, which hub processes and commands on one machine may share.
///
/// All spaces share one write lock, so positions follow commit order.
package final class SQLiteStorage: HubStorage, FleetTables {
    /// How far an observer has been told of the file's changes.
    private struct ObservedState {
        /// The highest number in the `changed` column of `tidemark_spaces`.
        var change: Int = 0
        var revocations: Int = 0
    }

    static let findingTable: String = "SELECT 1 FROM sqlite_schema WHERE name = $1"
    /// With less than this, a push succeeds only while it fits the room that the write-ahead log already has.
    private static let minFreeBytes: UInt = 64 << 10

    package let database: Database

    /// Opens the file at `path`, or a hub in memory.
    package init(path: String?, creating: Bool = true) throws {
        database = try Database(path: path, format: SQLiteHubFormat.current, creating: creating)
    }

    /// Opens or makes the hub in a file on a stick, which this process then has to itself.
    package init(onRemovableDiskAt path: String) throws {
        database = try Database(onRemovableDiskAt: path, format: SQLiteHubFormat.current)
    }

    package var name: String { database.path ?? "memory" }
    package var isWriting: Bool { database.isWriting }

    package func close() { database.closeSoon() }

    package func backUp(to path: String, replacing: Bool) throws { try database.backUp(to: path, replacing: replacing) }

    package func read<Result>(space: String, _ body: (any SpaceReader) throws -> Result) throws -> Result {
        try database.checkInPlace()
        return try database.read { try body(SQLiteSpace(named: space, on: $0)) }
    }

    package func write<Result>(space: String, isDurable: Bool, _ body: (any SpaceWriter) throws -> Result) throws
        -> Result
    {
        let (result, hasErased) = try database.write(isDurable: isDurable) { connection in
            try connection["INSERT OR IGNORE INTO tidemark_spaces(name) VALUES (?)"].run([SQLValue(space)])
            let writer = try SQLiteSpace(named: space, on: connection)
            return (try body(writer), writer.hasErased)
        }
        database.announceCommit()
        database.scrubLog(afterErasing: hasErased)
        return result
    }

    package func checkWritable() throws {
        try read(space: "default") { _ in }
        var disk = statvfs()
        // Some file systems do not count their blocks.
        guard let path = database.path, statvfs(path, &disk) == 0, disk.f_blocks > 0 else { return }
        let freeBlocks = geteuid() == 0 ? disk.f_bfree : disk.f_bavail
        let minFreeBlocks = Self.minFreeBytes / max(disk.f_frsize, 1)
        if freeBlocks >= minFreeBlocks { return }
        throw TidemarkError(.diskFull, "The disk that holds \(path.printable()) is full. Free some space.")
    }

    package func tryWriting(_ bytes: Bytes) throws {
        // No space has the number 0.
        try database.write { connection in
            try connection["INSERT INTO tidemark_versions VALUES (0, 0, '', '', 0, ?)"].run([.blob(bytes)])
            try connection["DELETE FROM tidemark_versions WHERE slot = 0"].run()
        }
    }

    /// A commit only wakes the watchers, which then look at what has changed since they last did.
    package func observe(_ observer: @escaping @Sendable (HubEvent) -> Void) {
        let observed = Locked(ObservedState())
        database.watchCommits { [weak self] in
            let events = try? self?.database.read { connection in
                try observed.with { try Self.events(after: &$0, on: connection) }
            }
            // After a gap the observers read for themselves, meet the error, and report it.
            for event in events ?? [.gap] { observer(event) }
        }
    }

    /// Returns what has happened since `observed`, and brings that up to date.
    private static func events(after observed: inout ObservedState, on connection: Connection) throws -> [HubEvent] {
        let sql = """
            SELECT name, head, token, changed FROM tidemark_spaces WHERE changed > ? ORDER BY changed
            """
        var events: [HubEvent] = []
        try connection[sql].scan([.integer(observed.change)]) { row in
            let head = Checkpoint(position: row.integer(1), token: row.bits(2))
            events.append(.commit(space: row.string(0), head: head))
            observed.change = row.integer(3)
            return true
        }
        let revocations = try connection.integer("SELECT revocations FROM tidemark_hub")
        if revocations != observed.revocations { events.append(.accessChanged) }
        observed.revocations = revocations
        return events
    }

    func reading<Result>(_ body: (Run) throws -> Result) throws -> Result {
        try database.checkInPlace()
        return try database.read { try body($0.rows) }
    }

    func writing<Result>(isDurable: Bool, announcing event: HubEvent?, _ body: (Run) throws -> Result) throws -> Result
    {
        defer { if event != nil { database.announceCommit() } }
        return try database.write(isDurable: isDurable) { connection in
            if event == .accessChanged { try connection.announceChangeOfAccess() }
            return try body(connection.rows)
        }
    }
}

extension Connection {
    /// Makes observers hear of `accessChanged` once the transaction commits.
    func announceChangeOfAccess() throws {
        try self["UPDATE tidemark_hub SET revocations = revocations + 1"].run()
    }
}
