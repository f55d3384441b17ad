import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkOS

@Suite struct EditProcessTests {
    let scratch: Scratch

    init() throws {
        scratch = try Scratch()
        try scratch.write("model.json", Stockroom.model)
        try scratch.run("model", "apply", "model.json", "--store", "a.db")
        try scratch.run("put", "Item", "x", #"{"stock": 100}"#, "--store", "a.db")
    }

    func sellOne(on store: String = "a.db") throws {
        try scratch.run("add", "Item", "x", #"{"stock": -1}"#, "--store", store)
    }

    func json(_ child: Child) throws -> JSONValue { try JSONValue(parsing: child.output) }

    func stock(on store: String = "a.db") throws -> JSONValue? {
        try json(scratch.run("get", "Item", "x", "--store", store))["stock"]
    }

    func conflicts(on store: String = "a.db") throws -> [JSONValue] {
        try #require(json(scratch.run("conflicts", "--json", "--store", store)).elements)
    }

    func shell(_ script: String) throws { try #require(scratch.spawn(["sh", "-ec", script]).wait() == 0) }

    // MARK: Copies

    @Test func aStoreIsCopiedBeforeItsAddIsSentAndBothAddAgain() throws {
        let hub = try scratch.startHub()
        try sellOne()
        try shell("cp a.db copy.db; cp a.db-writer copy.db-writer")
        try sellOne()
        try sellOne(on: "copy.db")
        for store in ["a.db", "copy.db", "a.db"] { try scratch.run("sync", "--hub", hub.url, "--store", store) }
        #expect(try stock() == 97)
        #expect(try conflicts().isEmpty && conflicts(on: "copy.db").isEmpty)
    }

    /// The backup is written over the store, which so keeps its inode.
    @Test(arguments: [false, true])
    func aStoreIsRestoredFromAnEarlierBackupAndAddsAgain(asASnapshot: Bool) throws {
        let hub = try scratch.startHub()
        try sellOne()
        try scratch.run("sync", "--hub", hub.url, "--store", "a.db")
        try shell("cp a.db backup; cp a.db-writer seal")
        try sellOne()
        try scratch.run("sync", "--store", "a.db")
        try shell("cat backup > a.db" + (asASnapshot ? "; cat seal > a.db-writer" : ""))
        try sellOne()
        try scratch.run("sync", "--store", "a.db")
        // Nothing can notice a snapshot, so an add is lost, but not silently.
        #expect(try conflicts().map { $0["discarded"] } == (asASnapshot ? [-1] : []))
        if asASnapshot { try scratch.run("conflicts", "restore", "1", "--store", "a.db") }
        #expect(try stock() == 97)
    }

    // MARK: Conditions

    @Test func aCommandWritesOnlyIfItsConditionHolds() throws {
        let sale = #"{"stock": -60}"#
        try scratch.run("add", "Item", "x", sale, "--if", "stock >= 60", "--store", "a.db")
        let refused = try scratch.run("add", "Item", "x", sale, "--if", "stock >= 60", "--store", "a.db", status: 1)
        #expect(refused.errors.contains("does not meet the condition 'stock >= 60'"))
        try scratch.run("put", "Item", "y", "{}", "--if", "stock == 0", "--store", "a.db", status: 1)
        try scratch.run("delete", "Item", "x", "--erase", "--if", "stock == 0", "--store", "a.db", status: 1)
        #expect(try stock() == 40)
        try scratch.run("delete", "Item", "x", "--if", "stock == 40", "--store", "a.db")
    }

    @Test func tagsAndConditionsOrderTheWritersOfASocket() throws {
        _ = try scratch.startDaemon("a.db")
        let socket = RawHTTP.socket(scratch.path("a.db.sock"))
        let path = "/v1/objects/Item/x"
        let connection = try socket.connect()
        try connection.write(Bytes("GET \(path) HTTP/1.1\r\nHost: test\r\n\r\n"))
        let tag = try #require(RawHTTP.read(connection, through: "\r\n\r\n").firstMatch(of: /ETag: ("\w+")/)).1
        #expect(try socket.request("GET", path, headers: ["If-None-Match: \"other\", W/\(tag)"]).status == 304)
        #expect(try socket.request("PATCH", path, headers: ["If-None-Match: *"], body: "{}").status == 412)
        #expect(try socket.request("PATCH", path + "2", headers: ["If-Match: *"], body: "{}").status == 412)
        #expect(try socket.request("PATCH", path, headers: ["If-Match: \(tag)"], body: #"{"stock": 1}"#).status == 200)
        #expect(try socket.request("DELETE", path, headers: ["If-Match: \(tag)"]).status == 412)

        let sale = #"{"op": "add", "entity": "Item", "id": "x", "values": {"stock": -1}, "if": "stock > 0"}"#
        #expect(try socket.request("POST", "/v1/batch", body: Bytes(sale + sale)).status == 412)
        #expect(try stock() == 1)
        #expect(try socket.request("POST", "/v1/batch", body: Bytes(sale)).body.contains(#""added":1"#))
        #expect(try stock() == 0)
    }

    // MARK: History

    @Test func aPostgreSQLHubKeepsAHistoryAndSoDoesItsBackup() throws {
        let postgres = try Postgres()
        let token = try scratch.run("hub", "token", "add", "office", "--data", postgres.url).output.trimmed
        try scratch.write("token", token)
        let hub = try scratch.startHub(open: false, data: postgres.url)
        try scratch.write("config.json", #"{"store": "a.db", "token-file": "token", "hub": "\#(hub.url)"}"#)
        let settings = ["TIDEMARK_CONFIG": "config.json"]
        let long = String(repeating: "word ", count: 2000)
        for values in ["{}", #"{"stock": 5, "note": "\#(long)"}"#, #"{"note": "short"}"#] {
            try scratch.run("put", "Item", "x", values, environment: settings)
            try scratch.run("sync", environment: settings)
        }
        try scratch.run("undo", "2", "3", environment: settings)
        #expect(try stock() == 100)
        let changes = try scratch.run("history", "Item", "x", "--json", environment: settings)
        #expect(try json(changes).elements?.map { $0["values"]?["stock"] } == [100, nil, 5, 100])
        let log = try scratch.run("log", "--by", "office", "--since", "1h", environment: settings)
        #expect(log.lines.count == 4)

        try scratch.run("hub", "backup", "copy.db", "--data", postgres.url)
        let copy = try scratch.startHub(open: false, data: "copy.db")
        #expect(
            try scratch.run("history", "Item", "x", "--json", "--hub", copy.url, environment: settings).output
                == changes.output)
        try scratch.run("delete", "Item", "x", "--erase", environment: settings)
        try scratch.run("sync", environment: settings)
        #expect(try scratch.run("history", "Item", "x", environment: settings).lines.count == 1)
    }

    @Test func aHubThatKeepsNoHistoryRemovesWhatItHad() throws {
        let first = try scratch.startHub()
        try scratch.run("sync", "--hub", first.url, "--store", "a.db")
        first.process.stop()
        let second = try scratch.startHub(port: first.port, flags: ["--history", "0"])
        #expect(try scratch.run("undo", "1", "--store", "a.db", status: 1).errors.contains("keeps no history"))
        let storage = try SQLiteStorage(path: scratch.path("hub.db"))
        try eventually("the history is gone") {
            try storage.database.read { try $0.integer("SELECT count(*) FROM tidemark_pushes") } == 0
        }
        second.process.stop()
    }

    @Test(arguments: 1...25)
    func theSimulatorsFixedEditsHold(seed: Int) throws {
        let run = try scratch.spawn([Scratch.executable + "-simulator", "edits", String(seed), "1"])
        #expect(run.wait() == 0, "\(run.output.suffix(4000))")
    }
}
