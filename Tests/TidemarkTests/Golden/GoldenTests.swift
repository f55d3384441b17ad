import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkSQLite
import TidemarkStore

@testable import TidemarkHub

/// What every released format has: a store with each type and each kind of conflict, and its hub on both databases.
@Suite struct GoldenTests {
    static let formats = ["1", "2"]

    /// Later versions may add members.
    private func expect(_ now: JSONValue?, toKeep then: JSONValue, sparing wording: Set<String> = []) throws {
        for (name, value) in try #require(then.members) where !wording.contains(name) {
            #expect(now?[name] == value, "\(name)")
        }
    }

    @Test(arguments: formats) func theStoreOpensWhole(format: String) throws {
        let golden = try Golden(format)
        #expect(try golden.export("store.db") == golden.text("export.jsonl"))
        #expect(
            try Model(json: golden.scratch.run("model", "show", "--store", "store.db").output)
                == Model(json: golden.text("model.json")))
        try expect(
            JSONValue(parsing: golden.scratch.run("status", "--json", "--store", "store.db").output),
            toKeep: JSONValue(parsing: golden.text("status.json")), sparing: ["summary"])
        let now = try #require(
            JSONValue(parsing: golden.scratch.run("conflicts", "--json", "--store", "store.db").output).elements)
        let then = try #require(JSONValue(parsing: golden.text("conflicts.json")).elements)
        #expect(now.count == then.count && Set(then.map { $0["kind"] }).count == 5)
        for (now, then) in zip(now, then) { try expect(now, toKeep: then, sparing: ["explanation"]) }
    }

    @Test(arguments: formats) func newFilesHaveTheSameTables(format: String) throws {
        let golden = try Golden(format)
        func schema(_ database: Database) throws -> [String] {
            try database.read {
                try $0["SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL"].all {
                    $0.string(0).filter { !$0.isWhitespace }
                }
            }.sorted()
        }
        let new = try PersistentContainer(model: Model(json: golden.text("model.json")), store: .inMemory)
        #expect(try schema(new.store.database) == schema(Store(path: golden.scratch.path("store.db")).database))
        #expect(
            try schema(SQLiteStorage(path: nil).database)
                == schema(SQLiteStorage(path: golden.scratch.path("hub.db")).database))
    }

    @Test(arguments: formats) func hashedIDsStayTheSame(format: String) throws {
        let golden = try Golden(format)
        let report = try golden.scratch.run(
            "import", golden.folder + "unnamed.json", "--entity", "Person", "--hash-id", "--json", "--store", "store.db"
        )
        try expect(JSONValue(parsing: report.output), toKeep: ["inserted": 0, "updated": 0, "unchanged": 4])
    }

    @Test(arguments: formats) func theStoreGoesOnWithItsHubWhereItLeftOff(format: String) throws {
        let golden = try Golden(format)
        let flags = [
            "TIDEMARK_HUB": try golden.scratch.startHub(open: false).url,
            "TIDEMARK_TOKEN_FILE": golden.folder + "hub.token",
        ]
        let report = try golden.scratch.run("sync", "--json", "--store", "store.db", environment: flags)
        try expect(JSONValue(parsing: report.output), toKeep: ["pushed": 2, "pulled": 0])
        try golden.scratch.run("verify", "--store", "store.db", environment: flags)
        try expectANewDeviceToGetEverything(from: golden, flags)
    }

    @Test(arguments: formats) func thePostgreSQLHubOpensWhole(format: String) throws {
        let golden = try Golden(format)
        let postgres = try Postgres()
        let connection = try PostgresConnection(url: postgres.url, name: "golden")
        try connection.execute(golden.text("postgres.sql"))
        let hub = try golden.scratch.startHub(open: false, data: postgres.url)
        try expectANewDeviceToGetEverything(
            from: golden, ["TIDEMARK_HUB": hub.url, "TIDEMARK_TOKEN_FILE": golden.folder + "postgres.token"])
        try connection.execute("UPDATE tidemark_hub SET format = 1000")
        #expect(
            try golden.scratch.run("hub", "serve", "--data", postgres.url, "--listen", "127.0.0.1:0", status: 4).errors
                .contains("Upgrade"))
    }

    private func expectANewDeviceToGetEverything(from golden: Golden, _ flags: [String: String]) throws {
        try golden.scratch.run("model", "apply", golden.folder + "model.json", "--store", "new.db")
        try golden.scratch.run("sync", "--store", "new.db", environment: flags)
        #expect(try golden.export("new.db") == golden.text("export.jsonl"))
    }

    @Test(arguments: formats) func aHistoryTokenThatAProgramKeptStillWorks(format: String) throws {
        let golden = try Golden(format)
        let store = try PersistentContainer(store: .onDisk(golden.scratch.url("store.db")))
        let kept = try JSONDecoder().decode(HistoryToken.self, from: Data(golden.text("history-token.json").utf8))
        let ids = try store.newBackgroundContext().performAndWait {
            try $0.history(since: kept).changes.map(\.objectID.id)
        }
        #expect(ids == ["1", "7"])
    }
}
