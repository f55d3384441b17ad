import TestSupport
import Testing
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkImport
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore
import TidemarkSync

@Suite struct CounterTests {
    let room: Stockroom
    var a: Device { room.a }
    var b: Device { room.b }

    init() throws { room = try Stockroom() }

    @Test func concurrentAddsAllCountAndAreNoConflict() throws {
        try a.add(["stock": -30, "cash": "0.10"])
        try b.add(["stock": -20, "cash": 0.2])
        try room.level()
        #expect(try a.value("stock") == 50)
        #expect(try a.value("cash") == "0.30")
        #expect(try room.conflicts().isEmpty)
    }

    @Test func aSetReplacesOnlyTheAddsThatItHadSeen() throws {
        try b.add(["stock": -5])
        try room.level()
        try a.put("Item", "x", ["stock": 10])
        try b.add(["stock": -2])
        try room.level()
        #expect(try a.value("stock") == 8)
        #expect(try room.conflicts().isEmpty)
    }

    @Test func settingTheValueThatWasLastSetStillReplacesTheAdds() throws {
        try a.add(["stock": -5])
        try a.put("Item", "x", ["stock": 100])
        try room.level()
        #expect(try b.value("stock") == 100)
    }

    @Test func twoConcurrentSetsAreAnOrdinaryConflictThatNamesTheDevices() throws {
        try a.put("Item", "x", ["stock": 1])
        try b.put("Item", "x", ["stock": 2])
        try room.level()
        let conflict = try #require(room.conflicts().first)
        #expect(conflict.kept == 2 && conflict.discarded == 1)
        #expect(conflict.keptOrigin?.device == "b" && conflict.discardedOrigin?.device == "a")
    }

    @Test func anAddCountsOnceThroughLostRepliesAndARestoredHub() throws {
        let restore = try room.fleet.backUpHub()
        for _ in 0..<3 {
            try a.add(["stock": -1])
            try a.syncLosingThePushReply()
        }
        try room.level()
        try restore()
        try b.add(["stock": -1])
        try room.level()
        #expect(try a.value("stock") == 96)
        #expect(try room.conflicts().isEmpty)
    }

    @Test(arguments: [true, false], [true, false])
    func anIdIsDeletedAndCreatedAgainWhileAnotherDeviceAdds(adderSyncsFirst: Bool, addsLater: Bool) throws {
        try b.add(["stock": -5])
        try room.level()
        if !addsLater { try b.add(["stock": -2]) }
        try a.delete("Item", "x")
        try a.put("Item", "x", ["stock": 40])
        if addsLater { try b.add(["stock": -2]) }
        if adderSyncsFirst { try b.sync() }
        try room.level()
        #expect(try a.value("stock") == 40)
        #expect(try room.conflicts().map(\.discarded) == [-2])

        let lister = adderSyncsFirst ? a : b
        try lister.restoreConflict(#require(lister.conflicts().first))
        try b.add(["stock": -1])
        try room.level()
        #expect(try a.value("stock") == 37)
    }

    @Test func anIdIsDeletedAndCreatedAgainWhileAnotherDeviceSets() throws {
        try b.add(["stock": -5])
        try room.level()
        try b.put("Item", "x", ["stock": 7])
        try a.delete("Item", "x")
        try a.put("Item", "x", ["stock": 40])
        try room.level()
        #expect(try a.value("stock") == 40)
        #expect(try room.conflicts().map(\.discarded) == [7])
    }

    @Test func anAddThatMetADeleteCountsOnceWhenItIsRestored() throws {
        try a.delete("Item", "x")
        try b.add(["stock": -2])
        try room.level()
        let conflict = try #require(b.conflicts().first)
        #expect(conflict.isLostAdd && conflict.property == "stock")
        try b.restoreConflict(conflict)
        try room.level()
        #expect(try a.value("stock") == 98)
    }

    @Test func aRevivalKeepsTheAddsThatItHadNotSeen() throws {
        try b.add(["stock": -5])
        try room.level()
        try b.add(["stock": -2])
        try a.delete("Item", "x")
        try a.sync()
        try a.undoLatest()
        try room.level()
        #expect(try a.value("stock") == 93)
        #expect(try room.conflicts().isEmpty)
    }

    @Test func aMergeThatBreaksTheRangeIsListedAndCanBeMendedStepByStep() throws {
        #expect(failure { try a.add(["seats": -3]) }.contains("seats"))
        try a.add(["seats": -2])
        try b.add(["seats": -2])
        try room.level()
        #expect(try a.value("seats") == -2)
        #expect(try a.conflicts().map(\.kind) == [.constraint])
        #expect(failure { try a.add(["seats": -1]) }.contains("seats"))
        try a.add(["seats": 1])
        try a.add(["seats": 1])
        #expect(try a.conflicts().isEmpty)
    }

    @Test func aMergeThatOverflowsIsListedAndASetMendsIt() throws {
        try a.add(["stock": JSONValue(Int.max - 100)])
        try b.add(["stock": 1])
        try room.level()
        #expect(try a.conflicts().map(\.kind) == [.constraint])
        #expect(failure { try a.add(["stock": 1]) }.contains("cannot hold"))
        try a.put("Item", "x", ["stock": 0])
        try room.level()
        #expect(try b.value("stock") == 0 && b.conflicts().isEmpty)
    }

    @Test(arguments: [
        (#"{"price": 1}"#, #""merge": "counter""#), (#"{"stok": 1}"#, "'stock'"),
        (#"{"stock": "many"}"#, "Give a number"),
        (#"{"stock": null}"#, "Give a number"), (#"{"stock": 1.5}"#, "whole number"),
        (#"{"stock": 9223372036854775807}"#, "cannot hold"), (#"{"cash": 1e99}"#, "38 digits"),
    ])
    func aFaultyAddWritesNothingAndSaysWhy(amounts: String, cause: String) throws {
        let given = try JSONValue(parsing: amounts.replacing("{", with: #"{"seats": 1, "#))
        #expect(failure { try a.add(given) }.contains(cause))
        #expect(try a.value("seats") == 2 && a.container.status().pending == 0)
    }

    @Test func anAttributeKeepsItsValueWhenItBecomesACounterOrStopsBeingOne() throws {
        try a.add(["stock": -7])
        let plain = try Model(
            json: Stockroom.model.replacing(#""default": 0, "merge": "counter""#, with: #""default": 0"#))
        _ = try ObjectService(b.container).migrate(to: plain, isDryRun: false)
        let modelless = try room.fleet.device()
        try room.level()
        try modelless.sync()
        #expect(try b.value("stock") == 93 && modelless.value("stock") == 93)
        try modelless.put("Item", "x", ["stock": 100])
        try modelless.sync()
        try room.level()
        _ = try ObjectService(b.container).migrate(to: Model(json: Stockroom.model), isDryRun: false)
        try b.add(["stock": 1])
        #expect(try b.value("stock") == 101)
    }

    @Test func addsToADefaultKeepTheirSumWhenThatChangesOrIsUnknown() throws {
        try a.add(["seats": 3])
        try room.level()
        let other = try Model(json: Stockroom.model.replacing(#""default": 2"#, with: #""default": 0"#))
        _ = try ObjectService(b.container).migrate(to: other, isDryRun: false)
        try b.add(["seats": 1])
        try b.sync()
        let modelless = try room.fleet.device()
        try modelless.sync()
        #expect(try b.value("seats") == 6 && modelless.value("seats") == 6)
    }

    @Test func anExportImportedAgainWritesNothing() throws {
        try a.add(["stock": -7])
        try room.level()
        try a.load(a.export(), ImportOptions())
        #expect(try a.container.status().pending == 0)
    }

    @Test func pendingShowsTheUnsentAmountAndDiscardingGivesItUp() throws {
        try a.add(["stock": -7])
        try a.sync()
        try a.add(["stock": -2])
        #expect(try a.container.pendingChanges().map(\.values) == [["stock": ["add": -2]]])
        try a.container.discardPendingChanges(of: ObjectID(entity: "Item", id: "x"))
        try a.add(["stock": -1])
        try room.level()
        #expect(try b.value("stock") == 92)
    }

    @Test func anObjectGrowsWithItsWritersAndNotWithItsAdds() throws {
        for _ in 0..<50 { try a.add(["stock": 1]) }
        let cells = try a.store.read { try $0.load(ObjectKey(entity: "Item", id: "x"))?.state.cells }
        #expect(cells?.count(where: \.isTotal) == 1)
    }

    @Test(arguments: [
        "null", "[]", "[1]", #"["a","b","c"]"#, "[1,1e999,1]", "[9223372036854775807,-1e90,0,-1]", #"{"a":[1]}"#,
    ])
    func aMalformedCompanionLeavesTheObjectWritable(json: String) throws {
        let names = [
            Companion.name(.seen, of: "note"), Companion.name(.replacedTotals, of: "stock"),
            Total(of: "stock", writer: 1, begun: 1).name,
        ]
        let incoming = ObjectState(
            cells: names.map { Cell(name: $0, value: Bytes(json), stamp: Stamp(time: 5, replica: 1)) })
        try a.store.write(.pull) { _ = try $0.replicator.merge(incoming, into: ObjectKey(entity: "Item", id: "x")) }
        try a.put("Item", "x", ["stock": 5, "note": "fine"])
        try a.add(["stock": 1])
        #expect(try a.value("stock") == 6)
    }

    @Test func aReplicaWithoutTheCapabilityGetsNoCompanions() throws {
        try a.add(["stock": -7])
        try a.sync()
        var request = HubRequest(.pull, cursor: 0, checkpoints: [])
        request.capabilities = []
        let reply = try Hub(storage: room.fleet.storage).answer(request, space: "default")
        #expect(
            try WireObject.all(in: reply.objects).map { try $0.state.cells.map(\.name) } == [
                ["stock", CellName.created]
            ])
    }

    @Test func aHubWithoutTheCapabilityGetsEverythingButTheAdds() throws {
        func syncWithOldHub() throws -> SyncFault? {
            try a.sync { message in
                #expect(try WireObject.all(in: message.request.objects).allSatisfy { try !$0.state.hasCompanions })
                var reply = try room.fleet.answer(message).reply()
                reply.capabilities = [.outcomes]
                return .success(HubResponse(status: 200, body: try reply.encoded()))
            }
        }
        try a.put("Item", "x", ["stock": 50, "note": "plain"])
        #expect(try syncWithOldHub() == nil && a.container.status().pending == 0)
        try a.add(["stock": -7])
        try a.put("Item", "x", ["price": 3])
        #expect(try syncWithOldHub()?.reason.contains("Upgrade the hub") == true)
        try b.sync()
        #expect(try b.value("price") == 3 && b.value("stock") == 50)
        try room.level()
        #expect(try b.value("stock") == 43)
    }

    @Test func anAddNeedsTheRightToWriteItsProperty() throws {
        let shops = try Shops()
        let counters = Shops.model.replacing(/"(price|stock)": "integer\?"/) {
            #""\#($0.1)": {"type": "integer?", "merge": "counter"}"#
        }
        _ = try ObjectService(shops.office.container).migrate(to: Model(json: counters), isDryRun: false)
        try shops.office.container.publishModel()
        try shops.settle(shops.office, shops.north, shops.south)
        #expect(
            failure { try shops.north.add(["price": 1], to: "tea", of: "Product") }.contains("may not change 'price'"))
        try shops.north.add(["stock": -1], to: "tea", of: "Product")
        try shops.south.add(["stock": -2], to: "tea", of: "Product")
        try shops.settle(shops.north, shops.south, shops.office)
        #expect(try shops.north.get("Product", "tea")?["stock"] == 97)
    }

    @Test func amountsAddUpAsIntegersDo() throws {
        var random = SeededRandom(1)
        for _ in 0..<2000 {
            let numbers = (0..<2).map { _ in random.below(20_001) - 10_000 }
            let left = try #require(Amount(json: Bytes("\(numbers[0])e-2")))
            let right = try #require(Amount(json: Bytes("\(numbers[1])")))
            #expect(Amount(json: (left + right).json) == Amount(json: Bytes("\(numbers[0] + 100 * numbers[1])e-2")))
            #expect((left < right) == (numbers[0] < 100 * numbers[1]))
        }
    }
}
