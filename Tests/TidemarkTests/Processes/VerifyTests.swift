import Foundation
import Testing
import Tidemark
import TidemarkSQLite
import TidemarkStore

/// `verify` says "equal" only when it is so, and `--repair` lists whatever it replaces.
@Suite struct VerifyTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    func discardedValues(in store: String) throws -> [JSONValue] {
        let container = try PersistentContainer(Store(path: scratch.path(store)))
        return try container.newBackgroundContext().performAndWait { try $0.conflicts().map(\.discarded) }
    }

    @Test func aColumnThatWasSetThroughSQLIsListed() throws {
        try scratch.write("m.json", #"{"entities": {"E": {"attributes": {"n": {"type": "integer", "default": 1}}}}}"#)
        try scratch.run("model", "apply", "m.json", "--store", "a.db")
        try scratch.run("put", "E", "x", "{}", "--store", "a.db")
        try Store(path: scratch.path("a.db")).database.write { try $0.execute("UPDATE E SET n = 7") }
        try scratch.run("verify", "--repair", "--store", "a.db")
        #expect(try discardedValues(in: "a.db") == [7])
        try scratch.run("verify", "--store", "a.db")
    }

    @Test func aBackupIsCheckedWithoutItsHub() throws {
        let hub = try scratch.startHub()
        try scratch.run("put", "e", "x", "{}", "--store", "a.db")
        try scratch.run("sync", "--hub", hub.url, "--store", "a.db")
        try scratch.run("backup", "backup.db", "--store", "a.db")
        try scratch.run("put", "e", "y", "{}", "--store", "a.db")
        try scratch.run("sync", "--store", "a.db")
        #expect(try scratch.run("verify", "--local", "--store", "backup.db").lines == ["The file is sound."])
        #expect(try scratch.run("query", "e", "--count", "--store", "backup.db").lines == ["1"])
        try scratch.run("verify", "--local", "--repair", "--store", "backup.db", status: 2)
    }

    @Test func aValueWithALowerStampThanTheHubsIsListed() throws {
        let hub = try scratch.startHub()
        try scratch.run("put", "e", "x", #"{"v":"old"}"#, "--store", "a.db")
        for store in ["a.db", "b.db"] { try scratch.run("sync", "--hub", hub.url, "--store", store) }
        try scratch.run("put", "e", "x", #"{"v":"new"}"#, "--store", "b.db")
        try scratch.run("sync", "--store", "b.db")
        // It now believes that it has pulled what the other store has.
        let progress = try Store(path: scratch.path("b.db")).read { try $0.syncRecord().progress }
        try Store(path: scratch.path("a.db")).write { try $0.replicator.updateSyncRecord { $0.progress = progress } }
        try scratch.run("verify", "--repair", "--store", "a.db")
        #expect(try discardedValues(in: "a.db") == ["old"])
    }

    @Test func aWriteThatTheHubRefusesIsADifference() throws {
        let token = try scratch.run("hub", "token", "add", "reader", "--read-only", "--data", "guarded.db")
        try scratch.write("token", token.output)
        let hub = try scratch.startHub(open: false, data: "guarded.db")
        try scratch.run("put", "e", "x", "{}", "--store", "a.db")
        let options = ["--hub", hub.url, "--token-file", "token", "--store", "a.db"]
        let check = try scratch.spawn([Scratch.executable, "verify"] + options)
        #expect(check.wait() == 1)
        #expect(check.output.contains("e 'x': it has a write that the hub has not taken"))
        #expect(try scratch.spawn([Scratch.executable, "verify", "--repair"] + options).wait() == 3)
    }
}
