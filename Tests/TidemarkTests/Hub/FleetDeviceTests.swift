import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkProtocol

@testable import TidemarkHub
@testable import TidemarkSync

@Suite(.serialized) struct FleetDeviceTests {
    private let scratch: Scratch

    init() throws { scratch = try Scratch() }

    private func listed(_ name: String, among list: String = "devices", data: String = "hub.db") throws -> JSONValue {
        let devices = try scratch.json("hub", "status", "--data", data)[list]?.elements
        return try #require(devices?.first { $0["name"]?.string == name })
    }

    private func isShared(after instances: [Int], secondsApart: Int) -> Bool {
        var details = DeviceDetails()
        var time = Instant(microseconds: 0)
        for instance in instances {
            time.microseconds += secondsApart * 1_000_000
            details.add(DeviceNews(sightings: [Sighting(instance: instance, time: time)]))
            details = DeviceDetails(stored: Bytes(details.stored))
        }
        return details.isShared(at: time)
    }

    @Test func aTokenIsSharedOnlyWhileDevicesTakeTurnsOrComeInACrowd() {
        #expect(!isShared(after: [1, 1, 2, 2, 3], secondsApart: 1))
        #expect(!isShared(after: Array(1...100), secondsApart: 3600))
        #expect(isShared(after: [1, 2, 1], secondsApart: 3600))
        #expect(isShared(after: Array(1...100), secondsApart: 1))
        #expect(!isShared(after: [1, 2, 1] + Array(repeating: 1, count: 24), secondsApart: 3600))
    }

    @Test func anOldRequestThatIsWrittenLateIsNoSecondDevice() {
        var details = DeviceDetails()
        for (instance, time) in [(1, 10), (2, 30), (1, 20)] {
            details.add(DeviceNews(sightings: [Sighting(instance: instance, time: Instant(microseconds: time))]))
        }
        #expect(!details.isShared(at: Instant(microseconds: 40)))
    }

    @Test func onlyTheFirstRequestSaysWhoTheDeviceIs() throws {
        let container = try PersistentContainer(store: .inMemory)
        let messages = MessageBuilder(store: container.store, space: "s")
        messages.introduction = Introduction()
        func report() throws -> HubRequest.Report {
            let message = try #require(try messages.pull(before: nil, bytes: 1))
            return try #require(try HubRequest(.pull, decoding: message.body).report)
        }
        let first = try report()
        #expect(
            try first.profile == DeviceProfile(version: productVersion, model: nil, replica: container.status().replica)
        )
        let second = try report()
        #expect(second == HubRequest.Report(time: second.time, conflicts: 0))
        #expect(try first.instance != nil && messages.wait().request.report?.instance == first.instance)
        messages.introduction?.noteFailure()
        #expect(try report().profile == first.profile)
    }

    @Test(arguments: StorageContractTests.Kind.allCases)
    func theStatusShowsRolesRefusalsSharingAndRevocation(_ kind: StorageContractTests.Kind) throws {
        let postgres = kind == .postgres ? try Postgres() : nil
        defer { extendLifetime(postgres) }
        let data = postgres?.url ?? "hub.db"
        let hub = try scratch.startHub(open: false, data: data)
        func apply(creates: Bool) throws {
            let rules = #"{"roles": {"till": {"Sale": {"where": {"shop": "$shop"}, "create": \#(creates)}}}}"#
            try scratch.run("hub", "rules", "apply", scratch.write("rules.json", rules), "--data", data)
        }
        func waitFor(_ name: String, _ field: String, toBe value: JSONValue) throws {
            try eventually("\(name) has \(field) \(value)") { try listed(name, data: data)[field] == value }
        }
        try apply(creates: true)
        for shop in ["north", "south", "north"] {
            let code = try scratch.run(
                "hub", "invite", "--url", hub.url, "--role", "till", "--set", "shop=\(shop)", "--data", data)
            let name = try scratch.names().contains(shop) ? "neighbour" : shop
            try scratch.run("join", code.output, "--name", name, "--store", name)
        }
        try scratch.run("put", "Sale", "1", "{}", "--store", "north")
        try scratch.run("sync", "--store", "north")
        try waitFor("neighbour", "behind", toBe: 1)
        try waitFor("north", "behind", toBe: 0)
        try waitFor("south", "version", toBe: JSONValue(productVersion))
        let south = try listed("south", data: data)
        #expect(south["behind"] == 0 && south["state"] == "well" && south["values"] == ["shop": ["south"]])

        try scratch.run("put", "Sale", "2", "{}", "--store", "north")
        try apply(creates: false)
        try scratch.run("sync", "--store", "north", status: 3)
        try waitFor("north", "refused", toBe: 1)
        let reasons = try listed("north", data: data)["refusals"]?.all { $0["reason"]?.string } ?? []
        #expect(reasons.count == 1 && reasons.allSatisfy { $0.contains("till") })

        try scratch.write("second.credentials", scratch.read("south.credentials"))
        try scratch.run("sync", "--hub", hub.url, "--store", "second")
        try waitFor("south", "replica", toBe: #require(scratch.json("status", "--store", "second")["replica"]))
        #expect(try listed("south", data: data)["tokenShared"] == false)
        try scratch.run("sync", "--store", "south")
        try waitFor("south", "tokenShared", toBe: true)

        try scratch.run("hub", "token", "revoke", "south", "--data", data)
        #expect(try !scratch.run("hub", "token", "list", "--data", data).output.contains("south"))
        try scratch.run("hub", "token", "add", "south", "--data", data)
        try scratch.run("sync", "--store", "south", status: 3)
        try eventually("the attempt shows") {
            try scratch.run("hub", "status", "--data", data).output.contains("last attempt")
        }
        #expect(try listed("south", among: "revoked", data: data)["role"] == "till")
        #expect(try listed("south", data: data)["lastSeen"] == .null)
    }

    @Test func whatADeviceSaysStaysTextAndOnlyItsSpacesAdminSeesIt() throws {
        let storage = try SQLiteStorage(path: scratch.path("hub.db"))
        let device = try storage.issueToken(named: "<script>", space: "one", access: .readWrite)
        let admin = try storage.issueToken(named: "admin", space: "one", access: .admin)
        let other = try storage.issueToken(named: "other", space: "two", access: .admin)
        let hub = RawHTTP.port(try scratch.startHub(open: false).port)
        func get(_ path: String, _ token: String) throws -> (status: Int, body: String) {
            try hub.request("GET", path, headers: ["Authorization: Bearer \(token)"])
        }
        func expire(_ name: String) throws {
            var grant = try #require(try storage.grant(named: name))
            grant.expires = grant.created
            _ = try storage.updateToken(grant)
        }
        let odd = JSONValue("<script>\u{1B}[2J" + String(repeating: "x", count: 5000))
        let header: JSONValue = ["cursor": 0, "time": 1, "problem": odd, "device": [odd, odd, odd]]
        let body = try Wire.pack(header: header, objects: "")
        _ = try hub.request("POST", "/v1/spaces/one/pull", headers: ["Authorization: Bearer \(device)"], body: body)
        try eventually("it is listed") { try listed("<script>")["version"] != .null }

        let id = FleetDevice.id(of: try #require(try storage.grant(for: device)))
        for path in ["/", "/?q=%3Cscript%3E&page=99999999999", "/device?id=\(id)"] {
            let page = try get(path, admin).body
            #expect(page.contains("&#60;script&#62;\\u{1B}") && !page.contains("<script") && !page.contains("\u{1B}"))
        }
        #expect(try get("/device?id=\(id)", other).status == 404)
        #expect(try get("/device?id=\(id)", device).status == 403 && get("/device?id=\(id)", "none").status == 401)

        try expire("<script>")
        #expect(try get("/?state=expired", admin).body.contains("/device?id=\(id)".dropFirst()))
        try expire("admin")
        for path in ["/", "/metrics", "/device?id=\(id)"] { #expect(try get(path, admin).status == 401) }
    }
}
