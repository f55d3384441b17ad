import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkOS
import TidemarkSQLite
import TidemarkStore

/// Somebody removes, replaces, moves or truncates the files of a database that is in use.
@Suite struct LostFileTests {
    private let scratch: Scratch

    init() throws { scratch = try Scratch() }

    private func shell(_ script: String) throws {
        let run = try scratch.spawn(["sh", "-ec", script])
        try #require(run.wait() == 0, "\(run.errors)")
    }

    private func patch(_ id: String, socket: String = "a.db.sock") throws -> (status: Int, body: String) {
        try RawHTTP.socket(scratch.path(socket)).request("PATCH", "/v1/objects/e/" + id, body: "{}")
    }

    private func ids(in store: String) throws -> [String] {
        try scratch.run("export", "--store", store).lines.compactMap { try JSONValue(parsing: $0)["id"]?.string }
    }

    private func rescuedCopies() throws -> [String] { try scratch.names().filter { $0.hasPrefix("a.db.rescued-") } }

    private func put(_ id: String, in store: Store) throws {
        try store.write { _ = try $0.editor.put(Edit(key: ObjectKey(entity: "e", id: Bytes(id)), fields: [])) }
    }

    @Test(arguments: [
        "rm a.db-wal", "rm a.db-shm", "rm a.db-lock", "rm a.db-*", "echo x > x; mv x a.db-wal",
        "cp a.db-shm x; mv x a.db-shm", ": > x; mv x a.db-lock", ": > a.db-shm",
    ])
    func aDaemonGoesOnAndLosesNothing(mishap: String) throws {
        let daemon = try scratch.startDaemon("a.db")
        #expect(try patch("1").status == 201)
        // A process cannot outlive the truncation of an index that it is just reading. The next test has that case.
        if mishap == ": > a.db-shm" { try daemon.waitUntilAtRest() }
        try shell(mishap)
        try scratch.run("put", "e", "2", "{}", "--store", "a.db")
        #expect(try patch("3").status == 201)
        try eventually("the daemon has its role") { LockFile.isHeld(.daemon, database: scratch.path("a.db")) }
        daemon.stop(SIGKILL)
        #expect(try ids(in: "a.db") == ["1", "2", "3"])
        try scratch.run("verify", "--store", "a.db")
    }

    @Test func anIndexThatIsTruncatedUnderABusyDaemonCostsNoWrite() throws {
        let daemon = try scratch.startDaemon("a.db")
        #expect(try patch("1").status == 201)
        try #require(truncate(scratch.path("a.db-shm"), 0) == 0)
        try daemon.waitUntilAtRest()
        daemon.stop(SIGKILL)
        #expect(try ids(in: "a.db") == ["1"])
        try scratch.run("verify", "--store", "a.db")
    }

    @Test func anIdleDaemonSavesItsLogAtOnce() throws {
        let daemon = try scratch.startDaemon("a.db")
        #expect(try patch("1").status == 201)
        try shell("rm a.db-wal a.db-shm")
        try eventually("it has noticed") { daemon.errors.contains("Nothing was lost") }
        daemon.stop(SIGKILL)
        #expect(try ids(in: "a.db") == ["1"])
    }

    @Test func aHubGoesOnAndLosesNothing() throws {
        let hub = try scratch.startHub()
        for id in ["1", "2"] {
            try scratch.run("put", "e", id, "{}", "--store", "a.db")
            try scratch.run("sync", "--hub", hub.url, "--store", "a.db")
            if id == "1" { try shell("rm hub.db-*") }
        }
        hub.process.stop(SIGKILL)
        try scratch.run("sync", "--hub", scratch.startHub().url, "--store", "b.db")
        #expect(try ids(in: "b.db") == ["1", "2"])
    }

    @Test func noSecondLogIsStartedWhileTheFirstIsUnsaved() throws {
        let store = try Store(path: scratch.path("a.db"))
        try put("1", in: store)
        try shell("rm a.db-*")
        #expect(try scratch.run("put", "e", "2", "{}", "--store", "a.db", status: 4).errors.contains("only copy"))
        store.database.close()
        #expect(try ids(in: "a.db") == ["1"])
    }

    @Test func aLogThatGoesDuringAWriteIsSavedBeforeTheWriteReturns() throws {
        let store = try Store(path: scratch.path("a.db"))
        try store.write { transaction in
            _ = try transaction.editor.put(Edit(key: ObjectKey(entity: "e", id: "1"), fields: []))
            try shell("rm a.db-wal")
        }
        try shell("cp a.db copy.db")
        #expect(try ids(in: "copy.db") == ["1"])
    }

    @Test(arguments: ["rm a.db", "rm a.db a.db-*", "mv other.db a.db"])
    func aRemovedStoreIsBlockedAndItsDataIsKept(mishap: String) throws {
        try scratch.run("put", "e", "other", "{}", "--store", "other.db")
        let daemon = try scratch.startDaemon("a.db", hub: scratch.startHub().url)
        #expect(try patch("1").status == 201)
        try shell(mishap)
        let status = try JSONValue(parsing: RawHTTP.socket(scratch.path("a.db.sock")).request("GET", "/v1/status").body)
        #expect(status["state"] == "blocked")
        #expect(try #require(status["reason"]?.string).contains("a.db.rescued-"))
        #expect(try patch("2").status == 503)
        if Path.exists(scratch.path("a.db")) {
            try eventually("a command sees it") {
                try scratch.run("status", "--check", "--store", "a.db", status: nil).errors.contains("daemon has lost")
            }
            #expect(try ids(in: "a.db") == ["other"])
        }
        daemon.stop(SIGKILL)
        #expect(try rescuedCopies().map(ids) == [["1"]])
    }

    @Test func aMovedFolderTakesEverythingWithIt() throws {
        let daemon = try scratch.startDaemon("here/a.db")
        #expect(try patch("1", socket: "here/a.db.sock").status == 201)
        try shell("mv here there")
        #expect(
            try patch("2", socket: "there/a.db.sock").body.contains("All its data is in \(scratch.path("there/a.db"))"))
        daemon.stop(SIGKILL)
        #expect(try ids(in: "there/a.db") == ["1"])
    }

    @Test func aTruncatedLogTakesNoMoreWritesAndTheCacheIsSaved() throws {
        let store = try Store(path: scratch.path("a.db"))
        _ = try store.database.emptyLog(waitingSeconds: 0)
        try put("1", in: store)
        try shell(": > a.db-wal")
        #expect(failure { try put("2", in: store) }.contains("lost part of its write-ahead log"))
        #expect(try rescuedCopies().map(ids) == [["1"]])
        try scratch.run("verify", "--store", "a.db")
    }

    @Test func aLogThatAnotherProgramStartedIsNotMixedWithOurs() throws {
        let store = try Store(path: scratch.path("a.db"))
        _ = try store.database.emptyLog(waitingSeconds: 0)
        try shell("cp a.db b.db")
        try put("ours", in: store)
        let other = try Store(path: scratch.path("b.db"))
        try put("theirs", in: other)
        try shell("rm a.db-wal a.db-shm; cp b.db-wal a.db-wal")
        #expect(failure { try put("later", in: store) }.contains("another write-ahead log"))
        #expect(try rescuedCopies().map(ids) == [["ours"]])
        #expect(try ids(in: "a.db") == ["theirs"])
        extendLifetime(other)
    }

    /// Closing any descriptor of a file drops the locks by which SQLite's last connection knows that it is the last.
    @Test func aProgramThatReadsItsOwnFileKeepsItsLog() throws {
        let store = try Store(path: scratch.path("a.db"))
        _ = try Data(contentsOf: scratch.url("a.db"))
        try scratch.run("put", "e", "1", "{}", "--store", "a.db")
        #expect(Path.exists(scratch.path("a.db-wal")))
        try put("2", in: store)
        #expect(try ids(in: "a.db") == ["1", "2"])
    }

    @Test func aStoreThatWasDestroyedIsNotRescued() throws {
        let other = try Store(path: scratch.path("a.db"))
        try PersistentContainer(store: .onDisk(scratch.url("a.db"))).destroyStore()
        #expect(failure { try put("1", in: other) }.contains("destroyed"))
        #expect(try scratch.names().isEmpty)
    }
}
