import Testing
import Tidemark
import TidemarkSync

/// The histories that `docs/roles.md` promises, each under its own name.
struct ChainHistoryTests {
    let shops: Shops
    var office: Device { shops.office }
    var north: Device { shops.north }
    var south: Device { shops.south }

    init() throws { shops = try Shops() }

    @Test func aMovedSaleLeavesOneTillReachesTheOtherAndIsDeletedNowhere() throws {
        try north.put("Sale", "1", ["total": 3])
        try shops.settle(north, office)
        try office.put("Sale", "1", ["shop": "south"])
        try shops.settle(office, north, south)
        #expect(try [office, north, south].map { try $0.ids("Sale") } == [["1"], [], ["1"]])
        #expect(try south.get("Sale", "1")?["total"] == 3)
    }

    @Test func aSaleThatIsMovedThereAndBackHasWhatTheOtherTillWrote() throws {
        try north.put("Sale", "1", ["total": 3])
        try shops.settle(north, office)
        try office.put("Sale", "1", ["shop": "south"])
        try shops.settle(office, south)
        try south.put("Sale", "1", ["note": "seen"])
        try shops.settle(south, office)
        try office.put("Sale", "1", ["shop": "north"])
        try shops.settle(office, north, south)
        #expect(try north.get("Sale", "1")?["note"] == "seen")
        #expect(try south.ids("Sale") == [])
    }

    @Test(arguments: [true, false])
    func aHandedOverJobIsGoneAndNothingIsUnsentAlthoughTheReplyIsLost(hubHadIt: Bool) throws {
        try north.put("Job", "j", ["status": "new"])
        if hubHadIt { try shops.settle(north) }
        try north.put("Job", "j", ["shop": "south", "status": "started"])
        try north.syncLosingThePushReply()
        try shops.settle(south)
        try south.put("Job", "j", ["status": "done"])
        try shops.settle(south, north)
        #expect(try north.ids("Job") == [])
        #expect(try north.conflicts().isEmpty)
        #expect(try south.get("Job", "j")?["status"] == "done")
    }

    @Test func aHandoverWaitsUntilAnEditUnderAnotherRuleIsSent() throws {
        let mine: JSONValue = ["shop": "$shop"]
        try shops.applyRules(["Job": [["where": mine, "write": ["shop"]], ["where": mine, "write": ["status"]]]])
        try office.put("Job", "j", ["shop": "north"])
        try shops.settle(office, north)
        try north.put("Job", "j", ["status": "started"])
        #expect(failure { try north.put("Job", "j", ["shop": "south"]) }.contains("Sync first."))
        try shops.settle(north)
        try north.put("Job", "j", ["shop": "south"])
        try shops.settle(north, south)
        #expect(try south.get("Job", "j")?["status"] == "started")
    }

    @Test func aChangeThatIsDiscardedWhileItsPushFailsLeavesNoRefusal() throws {
        try north.put("Job", "j", ["status": "new"])
        try north.sync { message in
            guard message.request.operation == .push else {
                return .success(try shops.fleet.answer(message, with: north.grant))
            }
            try north.container.discardPendingChanges(of: ObjectID(entity: "Job", id: "j"))
            return .success(HubResponse(status: 413, body: "<html>Too large</html>"))
        }
        try shops.settle(north)
        #expect(try north.container.status().refused == 0)
    }

    @Test func anEditOfAMovedJobIsKeptAsRefusedAndSentIfTheJobComesBack() throws {
        try office.put("Job", "j", ["shop": "north"])
        try shops.settle(office, north)
        try office.put("Job", "j", ["shop": "south"])
        try north.put("Job", "j", ["status": "started"])
        try office.sync()
        #expect(try north.sync()?.isBlocking == true)
        #expect(try north.refusedIDs() == ["j"])
        try office.put("Job", "j", ["shop": "north"])
        try shops.settle(office, north)
        #expect(try office.get("Job", "j")?["status"] == "started")
    }

    @Test func anErasedSaleGoesFromItsTillAndTheOtherNeverHearsItsID() throws {
        try north.put("Sale", "northern-id", ["total": 3])
        try shops.settle(north, office)
        try office.erase("Sale", "northern-id")
        try office.sync()
        #expect(try !south.syncOverhearing().contains("northern-id"))
        try shops.settle(north)
        #expect(try north.ids("Sale") == [])
    }

    @Test func ofTwoSalesWithOneIDTheSecondIsRefusedKeptAndNamed() throws {
        try north.put("Sale", "1", ["note": "of the north"])
        try south.put("Sale", "1", ["note": "of the south"])
        try north.sync()
        #expect(try !south.syncOverhearing().contains("of the north"))
        let status = try south.container.status()
        #expect(status.state == .blocked && status.refused == 1)
        #expect(status.reason?.contains("Sale '1'") == true)
        #expect(try south.get("Sale", "1")?["note"] == "of the south")
        #expect(try !north.syncOverhearing().contains("of the south"))
    }

    @Test func afterFortyDaysOfflineAllSalesReachTheOfficeBeforeTheOldOnesLeave() throws {
        for day in 0..<40 {
            try north.put("Sale", "\(100 + day)", ["at": shops.daysAgo(0)])
            shops.pass(days: 1)
        }
        try north.sync { message in
            guard message.request.operation == .pull else { return .failure(SyncFault(.passing, "lost")) }
            return .success(try shops.fleet.answer(message, with: north.grant))
        }
        #expect(try north.ids("Sale").count == 40)
        try shops.settle(north, office)
        #expect(try office.ids("Sale").count == 40)
        #expect(try north.ids("Sale") == (111..<140).map(String.init))
    }

    @Test func aSaleWhoseDateBecomesLastYearsLeavesItsTill() throws {
        try north.put("Sale", "1", ["at": shops.daysAgo(0)])
        try shops.settle(north, office)
        try office.put("Sale", "1", ["at": shops.daysAgo(365), "note": "too old to send"])
        try office.sync()
        #expect(try !north.syncOverhearing().contains("too old to send"))
        #expect(try north.ids("Sale") == [])
    }

    @Test(arguments: [true, false])
    func aClockThatIsAYearAheadLeavesATillWithItsThirtyDays(isHubs: Bool) throws {
        try north.put("Sale", "young", ["at": shops.daysAgo(20)])
        try north.put("Sale", "old", ["at": shops.daysAgo(40)])
        try north.sync()
        (isHubs ? shops.fleet.hubClockOffset : north.clockOffset).with { $0 = 365 * 86_400_000_000 }
        try north.sync()
        shops.fleet.hubClockOffset.with { $0 = 0 }
        try shops.settle(north)
        #expect(try north.ids("Sale") == ["young"])
    }

    @Test func anObjectThatLeavesBetweenTwoPagesOfAFirstSyncIsGoneAtTheEnd() throws {
        for id in ["1", "2", "3"] { try office.put("Sale", id, ["shop": "north"]) }
        try office.sync()
        let till = try shops.fleet.device(pageBytes: 1)
        try shops.assign(till, to: "north")
        var hasMoved = false
        try till.sync { message in
            if !hasMoved, try till.ids("Sale") == ["1"] {
                hasMoved = true
                try office.put("Sale", "1", ["shop": "south"])
                try office.sync()
            }
            return .success(try shops.fleet.answer(message, with: till.grant))
        }
        try shops.settle(till)
        #expect(hasMoved)
        #expect(try till.ids("Sale") == ["2", "3"])
    }

    @Test func salesMadeWhileTheRulesLackCreateArriveAfterwards() throws {
        try shops.applyRules(["Sale": ["where": ["shop": "$shop"]]])
        try north.put("Sale", "1", ["total": 3])
        try north.sync()
        #expect(try north.refusedIDs() == ["1"])
        #expect(failure { try north.put("Sale", "2") }.contains("the role 'till' may not create it"))
        try shops.applyRules()
        try shops.settle(north, office)
        #expect(try office.get("Sale", "1")?["total"] == 3)
    }

    @Test func rivalEditsOfASaleThatHasJustGrownTooOldListTheLoser() throws {
        try north.put("Sale", "1", ["at": shops.daysAgo(29)])
        try shops.settle(north, office)
        try office.put("Sale", "1", ["note": "of the office"])
        try office.sync()
        try north.put("Sale", "1", ["note": "of the till"])
        shops.pass(days: 2)
        try shops.settle(north, office)
        #expect(try north.conflicts().map(\.discarded) == ["of the office"])
        #expect(try office.get("Sale", "1")?["note"] == "of the till")
        #expect(try north.ids("Sale") == [])
    }

    @Test(arguments: [true, false])
    func anEditThatMeetsAnErasureIsListedAndTheOldValuesLeave(editIsLater: Bool) throws {
        try north.put("Sale", "1", ["total": 31_337])
        try shops.settle(north, office)
        if !editIsLater { try north.put("Sale", "1", ["note": "late"]) }
        try office.erase("Sale", "1")
        if editIsLater { try north.put("Sale", "1", ["note": "late"]) }
        try shops.settle(office, north)
        #expect(try north.conflicts().map(\.discarded) == ["late"])
        try north.store.read { try $0.scanAll { #expect($0.objectID.entity != "Sale") } }
    }

    @Test func afterARestoreTheTillSendsItsSaleAndCountAndThePriceComesFromTheOffice() throws {
        let restore = try shops.fleet.backUpHub()
        try office.put("Product", "tea", ["price": 4])
        try shops.settle(office, north)
        try north.put("Sale", "1", ["total": 4])
        try north.put("Product", "tea", ["stock": 99])
        try north.sync()
        try restore()
        #expect(try north.sync() == nil)
        let status = try north.container.status()
        #expect(status.state == .pending && status.refused == 0 && status.warnings.count == 1)
        try south.sync()
        #expect(try south.get("Product", "tea") == ["price": 3, "sku": "tea", "stock": 99])
        try shops.settle(office, north, south)
        #expect(try south.get("Product", "tea") == ["price": 4, "sku": "tea", "stock": 99])
        #expect(try office.ids("Sale") == ["1"])
        #expect(try north.container.status().warnings == [])
    }

    @Test func anOfficeWithATillsTokenOnAWipedHubEvictsNothing() throws {
        try office.put("Salary", "boss", ["amount": 9])
        try office.put("Sale", "s", ["shop": "south"])
        try office.sync()
        let before = try office.export()
        try shops.fleet.emptyHub()
        try shops.applyRules()
        try shops.assign(office, to: "north")
        for _ in 0..<3 { try office.sync() }
        #expect(try office.export() == before)
    }

    @Test func aProductThatIsDeletedWhileATillSellsItIsHeldThereAndGoneElsewhere() throws {
        try office.delete("Product", "tea")
        try north.put("Sale", "1", ["product": "tea"])
        try shops.settle(office, north, south)
        #expect(try [office, north, south].map { try $0.ids("Product") } == [["tea"], ["tea"], []])
        // A till may not bring it back, so its next sale and count leave it held.
        try north.put("Sale", "2", ["product": "tea"])
        try north.put("Product", "tea", ["stock": 98])
        try shops.settle(north, office, south)
        #expect(try south.ids("Product") == [])
    }
}
