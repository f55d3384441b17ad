import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkProtocol
import TidemarkStore
import TidemarkSync

@Suite struct FileHistoryTests {
    let fleet: Fleet
    let a: Device
    let b: Device
    let x = noise(300_000, seed: 1)
    let y = noise(200_000, seed: 2)

    init() throws {
        fleet = try Fleet()
        (a, b) = (try fleet.device(), try fleet.device())
    }

    @Test func aAttachesAVideoOnASlowLinkThenChangesAPrice() throws {
        let scratch = try Scratch()
        let hub = try scratch.startHub()
        let link = try Relay(to: hub.port, "slow", "20000", in: scratch)
        try noise(20_000_000).write(to: scratch.url("video"))
        try scratch.run("put", "e", "x", "{}", "--store", "a.db")
        try scratch.run("attach", "e", "x", "photo", "video", "--store", "a.db")
        let sync = try scratch.start("sync", "--hub", "http://127.0.0.1:\(link.port)", "--store", "a.db")
        func status() throws -> JSONValue {
            try JSONValue(parsing: scratch.run("status", "--json", "--store", "a.db").output)
        }
        try eventually("the status shows the upload") { try status()["fileProgress"]?["bytes"]?.integer ?? 0 > 0 }
        try scratch.run("put", "e", "x", #"{"price": 7}"#, "--store", "a.db")
        try eventually("the price arrives") {
            try scratch.run("sync", "--hub", hub.url, "--store", "b.db")
            return try scratch.run("get", "e", "x", "--store", "b.db").output.contains(#""price":7"#)
        }
        #expect(try status()["files"] == ["unsent": 1, "missing": 0] && status()["state"] == "syncing")
        sync.stop()
    }

    @Test func bAsksForTheFileBeforeAHasSentIt() throws {
        let scratch = try Scratch()
        let hub = try scratch.startHub()
        let port = try freePort()
        _ = try scratch.startNginx(
            "access_log off; server { listen 127.0.0.1:\(port); location ~ /upload$ { return 404; } location / { proxy_pass \(hub.url); } }"
        )
        try scratch.run("put", "e", "x", "{}", "--store", "a.db")
        try scratch.run("attach", "e", "x", "photo", "-", "--store", "a.db", input: "a photo")
        let blocked = try scratch.run("sync", "--hub", "http://127.0.0.1:\(port)", "--store", "a.db", status: 3)
        #expect(blocked.errors.contains("The hub takes no files"))
        #expect(
            try scratch.run("sync", "--hub", hub.url, "--store", "b.db").errors.contains(
                "1 file has not reached the hub"))
        #expect(
            try scratch.run("cat", "e", "x", "photo", "--store", "b.db", status: 3).errors.contains(
                "has not reached the hub"))
        _ = try scratch.startDaemon("b.db")
        try scratch.run("sync", "--hub", hub.url, "--store", "a.db")
        try eventually("the daemon fetches it") {
            try scratch.run("status", "--json", "--store", "b.db").output.contains(#""missing":0"#)
        }
        hub.process.stop()
        #expect(try scratch.run("cat", "e", "x", "photo", "--store", "b.db").output == "a photo")
    }

    @Test func everyConnectionIsCutAfterTwoMegabytes() throws {
        let scratch = try Scratch()
        let hub = try scratch.startHub()
        let video = noise(20_000_000)
        try video.write(to: scratch.url("video"))
        try scratch.run("put", "e", "x", "{}", "--store", "a.db")
        try scratch.run("attach", "e", "x", "photo", "video", "--store", "a.db")
        for store in ["a.db", "b.db"] {
            let link = try Relay(to: hub.port, "cutting", "2000000", in: scratch)
            try scratch.run("sync", "--hub", "http://127.0.0.1:\(link.port)", "--store", store)
            #expect((10...11).contains(link.process.lines.count { $0 == "cut" }), "\(store)")
        }
        #expect(try scratch.run("cat", "e", "x", "photo", "--store", "b.db").data == video)
    }

    @Test(arguments: [true, false])
    func aAttachesXWhileBAttachesYToOneProperty(loserHadSentIt: Bool) throws {
        try a.attach(x)
        if loserHadSentIt { try a.syncAll() }
        try b.attach(y)
        for device in [b, a, b] { try device.syncAll(.sending) }
        let lister = loserHadSentIt ? b : a
        let conflict = try #require(lister.conflicts().first)
        #expect(try lister.container.status().files.unsent == 0 && lister.container.status().state == .synced)
        fleet.pass(hours: 20 * 24)
        _ = try (fleet.fileBytes(), a.fileBytes(), b.fileBytes())
        try lister.restoreConflict(conflict)
        for device in [lister, a, b] { try device.syncAll() }
        #expect(try a.photo() == x && b.photo() == x)
    }

    @Test func aTillAttachesAPhotoAndHandsTheJobOver() throws {
        let shops = try Shops()
        try shops.applyRules(["Job": ["where": ["shop": "$shop"], "create": true, "write": ["shop", "photo"]]])
        try shops.north.put("Job", "j", ["shop": "north"])
        try shops.settle(shops.north)
        try shops.north.attach(x, to: "j", of: "Job")
        try shops.north.put("Job", "j", ["shop": "south"])
        try shops.north.sync()
        #expect(try shops.north.ids("Job") == ["j"] && shops.north.container.status().state == .pending)
        try shops.north.syncFiles()
        #expect(try shops.north.ids("Job").isEmpty && shops.north.container.status().state == .synced)
        try shops.south.syncAll()
        #expect(try shops.south.photo(of: "j", "Job") == x)
    }

    @Test func aFileIsOfferedAgainIfItsReferenceGoesAndComesBackBetweenTwoPulls() throws {
        try a.attach(x)
        try a.sync()
        try b.sync()
        let reference = try #require(try b.get("e", "x")?["photo"])
        try b.erase("e", "x")
        try b.sync()
        try a.syncFiles()
        try #require(try fleet.fileBytes() == 0)
        try b.put("e", "x", ["photo": reference])
        try b.sync()
        for device in [a, b] { try device.syncAll() }
        #expect(try b.photo() == x)
    }

    @Test func aHandedOverJobLeavesAlthoughAnUnsentJobHasTheSamePhoto() throws {
        let shops = try Shops()
        try shops.applyRules(["Job": ["where": ["shop": "$shop"], "create": true, "write": ["shop", "photo"]]])
        for id in ["handed", "unsent"] { try shops.north.put("Job", id, ["shop": "north"]) }
        try shops.settle(shops.north)
        try shops.north.attach(x, to: "handed", of: "Job")
        try shops.north.put("Job", "handed", ["shop": "south"])
        try shops.north.sync()
        try shops.north.attach(x, to: "unsent", of: "Job")
        try shops.north.syncFiles()
        #expect(try shops.north.ids("Job") == ["unsent"])
        try shops.south.syncAll()
        #expect(try shops.south.photo(of: "handed", "Job") == x)
    }

    @Test func aTillSendsThePhotoOfAJobThatWasErasedAndCreatedAgainElsewhere() throws {
        let shops = try Shops()
        try shops.applyRules(["Job": ["where": ["shop": "$shop"], "delete": true, "write": ["photo"]]])
        try shops.office.put("Job", "j", ["shop": "north"])
        try shops.settle(shops.office, shops.north)
        try shops.office.erase("Job", "j")
        try shops.office.put("Job", "j", ["shop": "south"])
        shops.fleet.pass(hours: 1)
        try shops.north.attach(x, to: "j", of: "Job")
        try shops.north.sync()
        try shops.north.delete("Job", "j")
        try shops.office.sync()
        try shops.north.syncAll()
        try shops.south.syncAll()
        #expect(try shops.south.photo(of: "j", "Job") == x)
    }

    @Test(arguments: [true, false])
    func theLastReferenceGoesWhileAnotherDeviceAttachesTheSameContent(isErased: Bool) throws {
        try a.attach(x)
        for device in [a, b] { try device.syncAll() }
        try b.attach(x, to: "other")
        try b.syncFiles()
        if isErased { try a.erase("e", "x") } else { try a.put("e", "x", ["photo": .null]) }
        try a.syncAll()
        if !isErased { fleet.pass(hours: 32 * 24) }
        #expect(try fleet.fileBytes() == 0 && a.fileBytes() == 0)
        for device in [b, a] { try device.syncAll() }
        #expect(try a.photo(of: "other") == x)
    }

    @Test(arguments: [true, false])
    func theHubIsRestoredToBeforeTheUpload(backupHasReference: Bool) throws {
        try a.attach(x)
        if backupHasReference { try a.sync() }
        let restore = try fleet.backUpHub()
        try a.syncAll()
        try restore()
        #expect(try fleet.fileBytes() == 0)
        for device in [a, b] { try device.syncAll() }
        #expect(try b.photo() == x)
    }

    @Test func aDeviceSendsBytesThatDoNotMatchTheHash() throws {
        let reference = try a.attach(x)
        try a.sync()
        var lie = FileRequest(.upload, checkpoint: .start)
        lie.parts = [FileRequest.Part(of: reference.content)]
        lie.parts[0].size = y.count
        lie.parts[0].length = y.count
        lie.bytes = Bytes(Array(y))
        #expect(try fleet.answer(lie).answers.map(\.code) == [.mismatch] && fleet.fileBytes() == 0)
        // Half a lie stays on the hub while the true bytes come.
        lie.parts[0].size = x.count
        #expect(try fleet.answer(lie).answers.map(\.code) == [.wanted])
        for device in [a, b] { try device.syncAll() }
        #expect(try b.photo() == x && fleet.fileBytes() == x.count)
    }

    @Test(arguments: Array(1...12) + [21_000_123, 22_001_865, 22_002_108, 22_023_937])
    func theSimulatorsFixedFilesHold(seed: Int) throws {
        let scratch = try Scratch()
        let run = try scratch.spawn([Scratch.executable + "-simulator", "files", String(seed), "1"])
        #expect(run.wait() == 0, "\(run.output.suffix(3000))")
    }
}
