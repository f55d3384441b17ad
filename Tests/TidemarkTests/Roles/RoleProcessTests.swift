import Testing
import Tidemark

/// Roles through the real commands, on both of the hub's databases.
@Suite(.serialized)
struct RoleProcessTests {
    enum Backend: CaseIterable {
        case sqlite, postgres
    }

    /// A running hub with rules, an office that has one sale of each shop, and the till of north.
    struct Setup {
        let scratch: Scratch
        let postgres: Postgres?
        let hub: (process: Child, url: String, port: Int)
        var data: String { postgres?.url ?? "hub.db" }

        init(_ backend: Backend) throws {
            scratch = try Scratch()
            postgres = backend == .postgres ? try Postgres() : nil
            let data = postgres?.url ?? "hub.db"
            try scratch.write("office.token", scratch.run("hub", "token", "add", "office", "--data", data).output)
            hub = try scratch.startHub(open: false, data: data)
            try scratch.run("model", "apply", scratch.write("model.json", Shops.model), "--store", "office.db")
            try scratch.run("model", "publish", "--store", "office.db")
            for shop in ["north", "south"] { try sell(shop, in: shop) }
            try scratch.run("hub", "rules", "apply", writeRules(sale: Shops.sales), "--data", data)
            let token = try scratch.run(
                "hub", "token", "add", "till", "--role", "till", "--set", "shop=north", "--data", data)
            try scratch.write("till.token", token.output)
            try sync("till")
        }

        func writeRules(sale: JSONValue) throws -> String {
            try scratch.write("rules.json", #"{"roles": {"till": {"Sale": \#(sale)}}}"#)
        }

        func sell(_ id: String, in shop: String) throws {
            try scratch.run("put", "Sale", id, #"{"shop": "\#(shop)"}"#, "--store", "office.db")
            try sync("office")
        }

        func sync(_ device: String, command: String = "sync", status: Int32 = 0) throws {
            try scratch.run(
                command, "--hub", hub.url, "--token-file", "\(device).token", "--store", "\(device).db", status: status)
        }

        func sales(on device: String) throws -> [String] {
            let lines = try scratch.run("export", "--store", "\(device).db").lines
            return try lines.compactMap { try JSONValue(parsing: $0)["id"]?.string }
        }

        func startTillsDaemon() throws -> Child {
            try scratch.startDaemon("till.db", environment: ["TIDEMARK_TOKEN_FILE": scratch.path("till.token")])
        }
    }

    @Test(arguments: Backend.allCases)
    func aDaemonFollowsItsScopeAsObjectsTokensAndRulesChange(backend: Backend) throws {
        let setup = try Setup(backend)
        let scratch = setup.scratch
        #expect(try setup.sales(on: "till") == ["north"])
        _ = try setup.startTillsDaemon()
        let watcher = try scratch.start("watch", "--store", "till.db")
        try setup.sell("second", in: "north")
        try eventually("a new sale arrives") { try setup.sales(on: "till") == ["north", "second"] }
        try setup.sell("north", in: "south")
        try eventually("a moved one leaves") { watcher.output.contains(#""id":"north","evicted":true"#) }
        try scratch.run(
            "hub", "token", "set", "till", "--set", "shop=south", "--set", "shop=east", "--data", setup.data)
        try eventually("it follows its token") { try setup.sales(on: "till") == ["north", "south"] }
        try scratch.run(
            "hub", "rules", "apply", setup.writeRules(sale: ["where": ["@id": "second"]]), "--data", setup.data)
        try eventually("it follows the rules") { try setup.sales(on: "till") == ["second"] }
        try scratch.run("delete", "Sale", "second", "--erase", "--store", "office.db")
        try setup.sync("office")
        try eventually("an erasure arrives") { try setup.sales(on: "till") == [] }
        try setup.sync("till", command: "verify")
    }

    @Test func aBackupOfPostgreSQLKeepsRulesTokensAndIndex() throws {
        let setup = try Setup(.postgres)
        try setup.sell("north", in: "south")
        try setup.sell("second", in: "north")
        try setup.scratch.run("hub", "backup", "copy.db", "--data", setup.data)
        setup.hub.process.stop()
        _ = try setup.scratch.startHub(port: setup.hub.port, open: false, data: "copy.db")
        try setup.sync("till")
        #expect(try setup.sales(on: "till") == ["second"])
    }

    @Test func theSocketRefusesWith403AndListsWhatIsPending() throws {
        let setup = try Setup(.sqlite)
        setup.hub.process.stop()
        _ = try setup.startTillsDaemon()
        let socket = RawHTTP.socket(setup.scratch.path("till.db.sock"))
        let refusal = try socket.request("PATCH", "/v1/objects/Sale/north", body: #"{"total": 1}"#)
        #expect(refusal.status == 403 && refusal.body.contains("total"))
        #expect(try socket.request("PATCH", "/v1/objects/Sale/north", body: #"{"note": "n"}"#).status == 200)
        let pending = try JSONValue(parsing: socket.request("GET", "/v1/pending").body).elements
        #expect(pending?.map { $0["values"] } == [["note": "n"]])
    }

    @Test func aDryRunNamesWhatEachTokenGainsAndLosesAndChangesNothing() throws {
        let setup = try Setup(.sqlite)
        let scratch = setup.scratch
        let before = try scratch.run("hub", "rules", "show", "--data", "hub.db").output
        let rules = try setup.writeRules(sale: ["where": ["shop": "$shop"], "keep": ["at": "30d"], "delete": true])
        let lines = try scratch.run("hub", "rules", "apply", rules, "--dry-run", "--data", "hub.db").lines
        #expect(
            lines.dropFirst() == [
                "till (till)", "  gains: delete Sale where shop is north", "  loses: create Sale where shop is north",
                "  loses: write note of Sale where shop is north",
            ])
        try scratch.write("none.json", #"{"roles": {}}"#)
        let refusal = try scratch.run("hub", "rules", "apply", "none.json", "--data", "hub.db", status: 1)
        #expect(refusal.errors.contains("'till' is missing"))
        #expect(try scratch.run("hub", "rules", "show", "--data", "hub.db").output == before)
    }

    @Test func anExpiredTokenIsRefusedUntilItIsExtended() throws {
        let setup = try Setup(.sqlite)
        try setup.scratch.run("hub", "token", "set", "till", "--expires", "1s", "--data", "hub.db")
        try eventually("it expires") {
            let arguments = ["sync", "--token-file", "till.token", "--store", "till.db"]
            let sync = try setup.scratch.spawn([Scratch.executable] + arguments)
            return sync.wait() == 3 && sync.errors.contains("has expired")
        }
        try setup.scratch.run("hub", "token", "set", "till", "--expires", "1d", "--data", "hub.db")
        try setup.sync("till")
    }

    /// After the first few, each of these seeds once found a fault.
    @Test(
        arguments: Array(1...12) + [
            185, 258, 263, 306, 340, 548, 674, 752, 850, 1463, 1477, 1505, 2165, 2287, 4181, 21_001_153, 22_001_912,
        ])
    func theSimulatorsFixedChainsHold(seed: Int) throws {
        let scratch = try Scratch()
        let run = try scratch.spawn([Scratch.executable + "-simulator", "chain", String(seed), "1"])
        #expect(run.wait() == 0, "\(run.output.suffix(4000))")
    }
}
