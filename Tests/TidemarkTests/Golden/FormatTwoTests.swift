import Testing
import Tidemark

@testable import TidemarkHub

/// What format 2 added: roles, counters, merged texts, files, the history, sealed values and sticks.
@Suite struct FormatTwoTests {
    @Test func aChainGoesOnWhereItLeftOff() throws {
        let golden = try Golden("2/chain")
        let scratch = golden.scratch
        for device in ["office", "till"] {
            #expect(try golden.export("\(device).db") == golden.text("\(device).jsonl"))
        }
        #expect(try scratch.run("query", "Product", "--search", "cool", "--count", "--store", "till.db").lines == ["1"])

        let hub = try scratch.startHub(open: false, data: "chain.db")
        func sync(_ device: String, status: Int32) throws -> Child {
            try scratch.run(
                "sync", "--hub", hub.url, "--token-file", golden.folder + "\(device).token", "--store", "\(device).db",
                status: status)
        }
        #expect(try sync("till", status: 3).errors.contains("Product 'rye'"))
        _ = try sync("office", status: 0)
        let tea = try JSONValue(parsing: scratch.run("get", "Product", "tea", "--store", "office.db").output)
        #expect(tea["stock"] == 49)
        #expect(tea["note"] == "Green tea from Uji. Keep it cool and dry.")
        #expect(try receipt(of: "n1", in: "office.db", scratch) == "a receipt that was sent")
        #expect(try receipt(of: "n2", in: "office.db", scratch) == "a receipt that was not sent")
        #expect(try scratch.run("hub", "invite", "list", "--data", "chain.db").output.contains("till"))
    }

    @Test func aChainsHubOnPostgreSQLOpensWhole() throws {
        let golden = try Golden("2/chain")
        let scratch = golden.scratch
        let postgres = try Postgres()
        try PostgresConnection(url: postgres.url, name: "golden").execute(golden.text("postgres.sql"))
        let hub = try scratch.startHub(open: false, data: postgres.url)
        for (device, sales) in [("office", "3"), ("till", "1")] {
            let store = "new-\(device).db"
            let token = golden.folder + "postgres-\(device).token"
            try scratch.run("sync", "--hub", hub.url, "--token-file", token, "--store", store)
            #expect(try scratch.run("query", "Sale", "--count", "--store", store).lines == [sales])
            #expect(
                try scratch.run("query", "Product", "--where", "stock == 50", "--count", "--store", store).lines == [
                    "1"
                ])
            #expect(try receipt(of: "n1", in: store, scratch) == "a receipt that was sent")
        }
    }

    @Test func aSurveysStickAndKeysStillOpen() throws {
        let golden = try Golden("2/survey")
        let scratch = golden.scratch
        let keys = ["TIDEMARK_KEYRING": golden.folder + "survey.keys"]
        let report = try scratch.run("sync", "--via", "./stick.db", "--store", "laptop.db", environment: keys)
        #expect(report.output.hasPrefix("1 pushed, 0 pulled"))
        try scratch.run("model", "apply", golden.folder + "survey.json", "--store", "new.db", environment: keys)
        try scratch.run("sync", "--via", "./stick.db", "--store", "new.db", environment: keys)
        for store in ["laptop.db", "new.db"] {
            #expect(
                try scratch.run("export", "--store", store, environment: keys).output == golden.text("laptop.jsonl"))
            let photo = try scratch.run("cat", "Visit", "v1", "photo", "--store", store, environment: keys)
            #expect(photo.output == "a picture of a well")
        }
    }

    private func receipt(of sale: String, in store: String, _ scratch: Scratch) throws -> String {
        try scratch.run("cat", "Sale", sale, "receipt", "--store", store).output
    }
}
