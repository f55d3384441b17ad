import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkSQLite
import TidemarkStore

@testable import TidemarkHub
@testable import TidemarkProtocol

/// The files in `1` are what format 1 stored and sent. They never change: a failure here is a broken promise.
@Suite struct GoldenTests {
    private let folder = Scratch.project + "/Tests/TidemarkTests/Golden/1/"
    private let scratch: Scratch

    init() throws {
        scratch = try Scratch()
        for name in ["store.db", "hub.db"] {
            try FileManager.default.copyItem(atPath: folder + name, toPath: scratch.path(name))
        }
    }

    private func bytes(_ name: String) throws -> Bytes {
        Bytes(Array(try Data(contentsOf: URL(filePath: folder + name))))
    }
    private func text(_ name: String) throws -> String { try bytes(name).string }
    private func export(_ store: String) throws -> String { try scratch.run("export", "--store", store).output }

    /// Later versions may add members.
    private func expect(_ now: JSONValue?, toKeep then: JSONValue, sparing wording: Set<String> = []) throws {
        for (name, value) in try #require(then.members) where !wording.contains(name) {
            #expect(now?[name] == value, "\(name)")
        }
    }

    @Test func theStoreOpensWhole() throws {
        #expect(try export("store.db") == text("export.jsonl"))
        #expect(
            try Model(json: scratch.run("model", "show", "--store", "store.db").output)
                == Model(json: text("model.json")))
        try expect(
            JSONValue(parsing: scratch.run("status", "--json", "--store", "store.db").output),
            toKeep: JSONValue(parsing: text("status.json")), sparing: ["summary"])
        let now = try #require(
            JSONValue(parsing: scratch.run("conflicts", "--json", "--store", "store.db").output).elements)
        let then = try #require(JSONValue(parsing: text("conflicts.json")).elements)
        #expect(now.count == then.count && Set(then.map { $0["kind"] }).count == 5)
        for (now, then) in zip(now, then) { try expect(now, toKeep: then, sparing: ["explanation"]) }
    }

    @Test func newFilesHaveTheSameTables() throws {
        func schema(_ database: Database) throws -> [String] {
            try database.read {
                try $0["SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL"].all {
                    $0.string(0).filter { !$0.isWhitespace }
                }
            }.sorted()
        }
        let new = try PersistentContainer(model: Model(json: text("model.json")), store: .inMemory)
        #expect(try schema(new.store.database) == schema(Store(path: scratch.path("store.db")).database))
        #expect(
            try schema(SQLiteStorage(path: nil).database)
                == schema(SQLiteStorage(path: scratch.path("hub.db")).database))
    }

    @Test func hashedIDsStayTheSame() throws {
        let report = try scratch.run(
            "import", folder + "unnamed.json", "--entity", "Person", "--hash-id", "--json", "--store", "store.db")
        try expect(JSONValue(parsing: report.output), toKeep: ["inserted": 0, "updated": 0, "unchanged": 4])
    }

    @Test func theStoreGoesOnWithItsHubWhereItLeftOff() throws {
        let flags = [
            "TIDEMARK_HUB": try scratch.startHub(open: false).url, "TIDEMARK_TOKEN_FILE": folder + "hub.token",
        ]
        let report = try scratch.run("sync", "--json", "--store", "store.db", environment: flags)
        try expect(JSONValue(parsing: report.output), toKeep: ["pushed": 2, "pulled": 0])
        try scratch.run("verify", "--store", "store.db", environment: flags)
        try expectANewDeviceToGetEverything(flags)
    }

    @Test func thePostgreSQLHubOpensWhole() throws {
        let postgres = try Postgres()
        let connection = try PostgresConnection(url: postgres.url, name: "golden")
        try connection.execute(text("postgres.sql"))
        let hub = try scratch.startHub(open: false, data: postgres.url)
        try expectANewDeviceToGetEverything(["TIDEMARK_HUB": hub.url, "TIDEMARK_TOKEN_FILE": folder + "postgres.token"])
        try connection.execute("UPDATE tidemark_hub SET format = 1000")
        #expect(
            try scratch.run("hub", "serve", "--data", postgres.url, "--listen", "127.0.0.1:0", status: 4).errors
                .contains("Upgrade"))
    }

    private func expectANewDeviceToGetEverything(_ flags: [String: String]) throws {
        try scratch.run("model", "apply", folder + "model.json", "--store", "new.db")
        try scratch.run("sync", "--store", "new.db", environment: flags)
        #expect(try export("new.db") == text("export.jsonl"))
    }

    /// Compressed bytes may differ with zstd's version, so messages are compared once inflated.
    @Test func theRecordedConversationGoesTheSameWay() throws {
        func expectSame(_ now: Bytes, _ then: Bytes) throws {
            let now = try Wire.unpack(now)
            let then = try Wire.unpack(then)
            for field in then.header.fields { #expect(now.header.fields[field.name] == field.value, "\(field.name)") }
            #expect(now.objects == then.objects)
        }
        let storage = try SQLiteStorage(path: scratch.path("hub.db"))
        let names = try FileManager.default.contentsOfDirectory(atPath: folder + "wire")
        let stems = names.filter { $0.hasSuffix(".reply") }.map { String($0.dropLast(".reply".count)) }
        var operations: Set<HubRequest.Operation> = []
        for stem in stems.sorted() {
            let operation = try #require(HubRequest.Operation(rawValue: String(stem.dropFirst(3))))
            let asked = try bytes("wire/\(stem).request")
            let answered = try bytes("wire/\(stem).reply")
            let request = try HubRequest(operation, decoding: asked)
            let reply = try HubReply(decoding: answered)
            #expect(request.capabilities.isEmpty)
            #expect(reply.capabilities.isEmpty)
            let hub = Hub(
                storage: storage, environment: Environment(now: { reply.time }, random: { reply.head.token }))
            try expectSame(request.encoded(), asked)
            try expectSame(reply.encoded(), answered)
            try expectSame(hub.answer(request, space: "default").encoded(), answered)
            for object in try WireObject.all(in: reply.objects) {
                #expect(try object.state.encoded == object.encodedState)
            }
            operations.insert(operation)
        }
        #expect(operations == [.pull, .push, .wait, .digest])
    }

    @Test func aHistoryTokenThatAProgramKeptStillWorks() throws {
        let store = try PersistentContainer(store: .onDisk(scratch.url("store.db")))
        let kept = try JSONDecoder().decode(HistoryToken.self, from: Data(text("history-token.json").utf8))
        let ids = try store.newBackgroundContext().performAndWait {
            try $0.history(since: kept).changes.map(\.objectID.id)
        }
        #expect(ids == ["1", "7"])
    }
}
