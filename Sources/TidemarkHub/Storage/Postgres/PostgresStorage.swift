import TidemarkBase
import TidemarkOS

/// A hub's data in PostgreSQL, which any number of hub processes share.
///
/// A push holds its space's row locked until it commits, and takes its positions from that row. So positions follow commit
/// order within a space, and spaces do not wait for each other.
package final class PostgresStorage: HubStorage, FleetTables {
    static let findingTable: String = "SELECT 1 WHERE to_regclass($1::text) IS NOT NULL"
    private static let beginSnapshot: String = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    package let name: String
    private let url: String
    private let format: PostgresFormat
    private let pool: PostgresPool
    private let isClosed: Locked<Bool> = Locked(false)

    /// Whether a `--data` setting names a PostgreSQL database rather than a file.
    package static func isNamed(by text: String) -> Bool {
        text.hasPrefix("postgresql://") || text.hasPrefix("postgres://")
    }

    /// It connects at its first use. With `creating`, each new connection makes the tables if they
    /// are not there, so a database that is wiped under a running hub is filled again.
    package convenience init(url: String, creating: Bool = true) throws(TidemarkError) {
        try self.init(url: url, creating: creating, format: .current)
    }

    init(url: String, creating: Bool, format: PostgresFormat) throws(TidemarkError) {
        guard let name = PostgresConnection.describe(url) else {
            throw TidemarkError(
                .usage,
                "The database's URL cannot be read. Write it like "
                    + "postgresql://user@host:5432/database, and percent-encode a password.")
        }
        self.url = url
        self.name = name
        self.format = format
        pool = PostgresPool {
            let connection = try PostgresConnection(url: url, name: name)
            try format.prepare(connection, creating: creating)
            return connection
        }
    }

    /// It is always false. Outside a migration every wait has a deadline, so no write can be stuck.
    package var isWriting: Bool { false }

    package func close() {
        isClosed.with { $0 = true }
        pool.close()
    }

    package func read<Result>(space: String, _ body: (any SpaceReader) throws -> Result) throws -> Result {
        try readTransaction(Self.beginSnapshot) { connection, format in
            try body(PostgresSpace(named: space, on: connection, format: format, locking: false))
        }
    }

    package func write<Result>(space name: String, isDurable: Bool, _ body: (any SpaceWriter) throws -> Result) throws
        -> Result
    {
        try writeTransaction(isDurable: isDurable) { connection, event in
            let space = try PostgresSpace(named: name, on: connection, format: format.version, locking: true)
            let result = try body(space)
            event = space.newHead.map { .commit(space: name, head: $0) }
            return result
        }
    }

    package func checkWritable() throws {
        // The error closes the connection, so the next one may reach a server that has been promoted or reconfigured.
        try readTransaction("BEGIN") { connection, format in
            _ = try PostgresSpace(named: "default", on: connection, format: format, locking: false)
            let isReadOnly = try connection.text(from: "SHOW transaction_read_only") == "on"
            guard isReadOnly else { return }
            throw TidemarkError(
                .store,
                "\(name) is a standby or is read-only, so it takes no pushes. "
                    + "Promote it, or name the primary.")
        }
    }

    package func tryWriting(_ bytes: Bytes) throws {
        // No space has the number 0.
        try writeTransaction(isDurable: true) { connection, _ in
            try connection.rows("INSERT INTO tidemark_versions VALUES (0, 0, '', false, $1)", [.blob(bytes)])
            try connection.rows("DELETE FROM tidemark_versions WHERE space = 0 AND position = 0")
        }
    }

    func reading<Result>(_ body: (Run) throws -> Result) throws -> Result {
        try pool.withConnection { try body($0.rows) }
    }

    func writing<Result>(isDurable: Bool, announcing event: HubEvent?, _ body: (Run) throws -> Result) throws -> Result
    {
        try writeTransaction(isDurable: isDurable) { connection, announced in
            announced = event
            return try body(connection.rows)
        }
    }

    package func observe(_ observer: @escaping @Sendable (HubEvent) -> Void) {
        let listener = PostgresListener(
            url: url, name: name, isClosed: { [isClosed] in isClosed.current }, observer: observer)
        _ = Worker(name: "tidemark.listening") { listener.run() }
    }

    package func backUp(to path: String, replacing: Bool) throws {
        // The transaction is idle while the copy is written, which may take long.
        let begin = Self.beginSnapshot + "; SET LOCAL idle_in_transaction_session_timeout = 0"
        try PostgresBackup(path: path, replacing: replacing).write { scratch in
            try readTransaction(begin) { try PostgresBackup.copy(from: $0, format: $1, to: scratch) }
        }
    }

    /// Runs `body` in a transaction on this format or an earlier one.
    private func readTransaction<Result>(
        _ begin: String, _ body: (PostgresConnection, _ format: Int) throws -> Result
    ) throws -> Result {
        try pool.withConnection { connection in
            let result = try body(connection, format.beginReading(begin, on: connection))
            try connection.execute("COMMIT")
            return result
        }
    }

    /// Runs `body` in a transaction on this format, after upgrading the database if need be. It may name an event to announce.
    private func writeTransaction<Result>(
        isDurable: Bool, _ body: (PostgresConnection, _ event: inout HubEvent?) throws -> Result
    ) throws -> Result {
        let begin = isDurable ? "BEGIN" : "BEGIN; SET LOCAL synchronous_commit = off"
        return try pool.withConnection { connection in
            try format.beginWriting(begin, on: connection)
            var event: HubEvent?
            let result = try body(connection, &event)
            try PostgresListener.commit(on: connection, announcing: event)
            return result
        }
    }
}
