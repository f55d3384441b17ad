import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkOS

@testable import TidemarkHub
@testable import TidemarkSQLite

/// The tables that hold a hub's data, each with the columns that it has in format 1.
private let columnsOfFormat1 = [
    ("spaces", "number, name, head, token"), ("commits", "*"), ("versions", "*"),
    ("tokens", "name, hash, space, role, created, seen, position, conflicts, clock_offset, refusal"),
]

private let golden = Scratch.project + "/Tests/TidemarkTests/Golden/1/"

/// Each test starts from the SQLite hub that release 1 wrote.
@Suite struct SQLiteHubUpgradeTests {
    private let scratch: Scratch
    private let path: String

    init() throws {
        scratch = try Scratch()
        path = scratch.path("hub.db")
        try FileManager.default.copyItem(atPath: golden + "hub.db", toPath: path)
    }

    private func rows(_ sql: String, in file: String = "hub.db") throws -> [[SQLValue]] {
        let connection = try Connection(path: scratch.path(file))
        defer { extendLifetime(connection) }
        return try connection[sql].all([], \.values)
    }

    private func format(of file: String = "hub.db") throws -> Int? {
        try rows("PRAGMA user_version", in: file).first?.first?.integer
    }

    private func contents(of file: String = "hub.db") throws -> [[[SQLValue]]] {
        try columnsOfFormat1.map { try rows("SELECT \($1) FROM tidemark_\($0)", in: file) }
    }

    @Test func openingAddsTablesAndChangesNothingElse() throws {
        let before = try contents()
        #expect(try format() == 1)
        try scratch.run("hub", "token", "list", "--data", "hub.db")
        #expect(try format() == 2)
        #expect(try rows("SELECT * FROM tidemark_sessions").isEmpty)
        #expect(try contents() == before)
    }

    @Test func aHubThatCannotUpgradeYetReadsAndUpgradesAtItsFirstWrite() throws {
        let otherWriter = try LockFile(database: path)
        try #require(try otherWriter.take(.writer))
        let storage = try SQLiteStorage(path: path)
        #expect(try !storage.hasSession(hash: "cookie"))
        #expect(try storage.read(space: "default") { $0.head.position } > 0)
        #expect(try format() == 1)

        otherWriter.release(.writer)
        try storage.addSession(hash: "cookie", endingAt: 2, now: 1)
        #expect(try storage.hasSession(hash: "cookie"))
        #expect(try format() == 2)
    }

    /// The disk has room for SQLite's shared memory, and a little more for the log in each round.
    @Test func aFullDiskAtAnyPointLeavesOneFormatOrTheOther() throws {
        let before = try contents()
        let sizes = Array(stride(from: 36, through: 356, by: 32))
        let script = """
            set -e; mkdir disk; mount -t tmpfs -o size=2m none disk
            for free in \(sizes.map(String.init).joined(separator: " ")); do
              cp hub.db disk
              head -c 2m /dev/zero > disk/filler 2>/dev/null || truncate -s -${free}k disk/filler
              "$0" hub token list --data disk/hub.db
              rm disk/filler; mkdir $free; mv disk/* $free
            done
            """
        let run = try scratch.spawn(["unshare", "-Urm", "sh", "-c", script, Scratch.executable])
        #expect(run.wait() == 0, "\(run.errors)")
        let formats = try sizes.map { try expectWhole("\($0)/hub.db", holding: before) }
        #expect(Set(formats) == [1, 2])
    }

    /// A process that is killed leaves some beginning of what it would have written to the log.
    @Test func aKillAtAnyPointLeavesOneFormatOrTheOther() throws {
        let before = try contents()
        let storage = try SQLiteStorage(path: path)
        let log = try Data(contentsOf: scratch.url("hub.db-wal"))
        storage.database.close()

        var formats: Set<Int?> = []
        for length in Array(stride(from: 0, to: log.count, by: log.count / 12)) + [log.count] {
            let name = "killed-\(length).db"
            try FileManager.default.copyItem(atPath: golden + "hub.db", toPath: scratch.path(name))
            try log.prefix(length).write(to: scratch.url(name + "-wal"))
            formats.insert(try expectWhole(name, holding: before))
        }
        #expect(formats == [1, 2])
    }

    /// Checks a file that an upgrade left, opens it again, and returns the format that it had.
    private func expectWhole(_ file: String, holding before: [[[SQLValue]]]) throws -> Int? {
        let found = try format(of: file)
        let sessions = try rows("SELECT 1 FROM sqlite_schema WHERE name = 'tidemark_sessions'", in: file)
        #expect(sessions.isEmpty == (found == 1))
        #expect(try rows("PRAGMA integrity_check", in: file) == [[.text("ok")]])
        try SQLiteStorage(path: scratch.path(file)).database.close()
        #expect(try format(of: file) == 2)
        #expect(try contents(of: file) == before)
        return found
    }

    @Test func aLongMigrationIsAnnouncedAndConcluded() throws {
        let notices = Locked<[String]>([])
        let folder = Path.name(of: scratch.folder)
        DatabaseNotices.send { notice in
            if notice.contains(folder) { notices.with { $0.append(notice) } }
        }
        let slow = DatabaseFormat.Migration(to: 2) { _ in
            try eventually("the upgrade is announced") { !notices.current.isEmpty }
        }
        let format = DatabaseFormat(noun: "hub", applicationID: 0x5444_4D48, version: 2, migrations: [slow]) { _ in }
        let name = try #require(try Database(path: path, format: format, creating: false).path)
        #expect(notices.current.first == "Upgrading \(name) to format 2. Nothing is lost if this is interrupted.")
        #expect(notices.current.last == "Upgraded \(name) to format 2.")
    }
}

/// Each test starts from the PostgreSQL hub that release 1 wrote.
@Suite(.serialized) struct PostgresHubUpgradeTests {
    private let postgres: Postgres

    init() throws {
        postgres = try Postgres()
        try connect().execute(String(contentsOfFile: golden + "postgres.sql", encoding: .utf8))
    }

    private func connect() throws -> PostgresConnection {
        try PostgresConnection(url: postgres.url, name: "test")
    }

    private func format() throws -> String? {
        try connect().text(from: "SELECT format::text FROM tidemark_hub")
    }

    private func hasTable(_ name: String) throws -> Bool {
        try connect().text(from: "SELECT to_regclass('\(name)')::text") != nil
    }

    private func contents() throws -> [[[SQLValue]]] {
        try columnsOfFormat1.map {
            try connect().rows("SELECT t::text FROM (SELECT \($1) FROM tidemark_\($0)) AS t ORDER BY 1")
        }
    }

    /// The first step follows the real migration to format 2.
    private func open(migrating steps: [@Sendable (PostgresConnection) throws -> Void]) throws -> PostgresStorage {
        let migrations = steps.enumerated().map { index, step in
            PostgresFormat.Migration(version: index + 2) { connection in
                if index == 0 { try PostgresFormat.toFormat2.run(connection) }
                try step(connection)
            }
        }
        return try PostgresStorage(url: postgres.url, creating: false, format: PostgresFormat(migrations: migrations))
    }

    private func waitForLockWaiters(_ count: Int) throws {
        let connection = try connect()
        try eventually("\(count) wait for a lock") {
            try connection.text(from: "SELECT count(*)::text FROM pg_locks WHERE NOT granted") == "\(count)"
        }
    }

    @Test func connectingAddsTablesAndChangesNothingElse() throws {
        let before = try contents()
        #expect(try format() == "1")
        #expect(try !PostgresStorage(url: postgres.url).grants().isEmpty)
        #expect(try format() == "2")
        #expect(try hasTable("tidemark_sessions"))
        #expect(try contents() == before)
    }

    @Test func processesThatStartTogetherMigrateOnce() throws {
        let runs = Locked(0)
        let step: @Sendable (PostgresConnection) throws -> Void = { _ in
            runs.with { $0 += 1 }
            try waitForLockWaiters(3)
        }
        let storages = try (0..<4).map { _ in try open(migrating: [step]) }
        let served = Locked(0)
        for storage in storages {
            _ = Worker(name: "hub") {
                if (try? storage.grants()) != nil { served.with { $0 += 1 } }
            }
        }
        try eventually("all four serve") { served.current == 4 }
        #expect(runs.current == 1)
        #expect(try format() == "2")
    }

    @Test func aMigrationWaitsForARunningWriteAndThenStopsTheOlderProcess() throws {
        let older = try open(migrating: [])
        let newer = try open(migrating: [{ try $0.execute("CREATE TABLE two(a int)") }])
        try older.write(space: "default") { _ in
            _ = Worker(name: "hub") { _ = try? newer.grants() }
            try waitForLockWaiters(1)
            #expect(try format() == "1")
        }
        try eventually("the upgrade commits") { try format() == "2" }
        let error = #expect(throws: TidemarkError.self) { try older.write(space: "default") { _ in } }
        #expect(error?.code == .newerFormat)
        #expect(failure { try older.read(space: "default") { _ in } }.contains("has format 2"))
    }

    @Test func aCrashDuringAMigrationLeavesTheOldFormat() throws {
        let before = try contents()
        let dying = try open(migrating: [
            { connection in
                try connection.execute("CREATE TABLE two(a int); DELETE FROM tidemark_versions")
                postgres.stop()
            }
        ])
        #expect(throws: TidemarkError.self) { try dying.grants() }
        try postgres.start()
        #expect(try format() == "1")
        #expect(try !hasTable("two"))
        #expect(try contents() == before)
    }

    /// The server reports a full disk with this error code.
    @Test func aFullDiskLeavesTheOldFormatReadableUntilAWriteUpgradesIt() throws {
        let isFull = Locked(true)
        let storage = try open(migrating: [
            { connection in
                try connection.execute("CREATE TABLE two(a int)")
                if isFull.current { try connection.execute("DO 'BEGIN RAISE disk_full; END'") }
            }
        ])
        #expect(try storage.read(space: "default") { $0.head.position } > 0)
        let error = #expect(throws: TidemarkError.self) { try storage.write(space: "default") { _ in } }
        #expect(error?.code == .diskFull)
        #expect(try !storage.hasSession(hash: "cookie"))
        #expect(try format() == "1")
        #expect(try !hasTable("two"))

        isFull.with { $0 = false }
        try storage.write(space: "default") { _ in }
        #expect(try format() == "2")
    }

    @Test func aReadOnlyDatabaseIsReadInTheFormatThatItHas() throws {
        try connect().execute("ALTER DATABASE postgres SET default_transaction_read_only = on")
        let storage = try PostgresStorage(url: postgres.url)
        #expect(try storage.read(space: "default") { $0.head.position } > 0)
        #expect(failure { try storage.checkWritable() }.contains("read-only"))
        #expect(try format() == "1")
    }
}
