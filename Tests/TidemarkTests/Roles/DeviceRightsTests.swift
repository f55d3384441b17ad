import Testing
import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkProtocol
import TidemarkRoles
import TidemarkStore
import TidemarkSync

/// What a device with a role or a read-only token refuses, keeps, gives up and reports.
struct DeviceRightsTests {
    let shops: Shops
    var office: Device { shops.office }
    var north: Device { shops.north }

    init() throws { shops = try Shops() }

    @Test func aForbiddenSaveIsATypedErrorThatNamesRoleAndProperty() throws {
        let error = #expect(throws: TidemarkError.self) { try north.put("Product", "tea", ["price": 0, "stock": 1]) }
        #expect(error?.code == .forbidden)
        #expect(error?.failures.map(\.property) == ["price"])
        #expect(error?.message.contains("the role 'till' may not change 'price'") == true)
        #expect(try north.get("Product", "tea")?["stock"] == 100)
    }

    @Test func theStatusSaysWhatTheDeviceMayDo() throws {
        let status = try north.container.status()
        #expect(status.role == "till" && status.rights.values == ["shop": ["north"]])
        #expect(status.rights.canWrite("stock", of: "Product") && !status.rights.canWrite("price", of: "Product"))
        #expect(status.rights.canCreate("Sale") && !status.rights.canDelete("Sale") && !status.rights.canRead("Salary"))
        #expect(try office.container.status().rights.canDelete("Salary"))
    }

    @Test func anImportIsCompletedAndJudgedRecordByRecord() throws {
        let records = (0..<100).map { #"{"id": "\#($0)", "total": 1}"# }.joined(separator: "\n")
        try north.load(records, ImportOptions(entity: "Sale"))
        #expect(try north.get("Sale", "99")?["shop"] == "north")
        let foreign = records.replacing("\"total\"", with: "\"shop\": \"south\", \"total\"").replacing(
            "\": \"", with: "\": \"x")
        #expect(failure { try north.load(foreign, ImportOptions(entity: "Sale")) }.contains("with this 'shop'"))
        #expect(try north.ids("Sale").count == 100)
    }

    @Test func whatWasMadeBeforeTheFirstContactIsCompletedAndNoEqualValueIsRefused() throws {
        let till = try shops.fleet.device()
        try till.put("Sale", "1", ["total": 1])
        try till.put("Product", "tea", ["sku": "tea", "price": 3, "stock": 99])
        try shops.assign(till, to: "north")
        try shops.settle(till, office)
        #expect(try office.get("Sale", "1")?["shop"] == "north")
        #expect(try office.get("Product", "tea")?["stock"] == 99)
    }

    @Test func theHubTakesTheAllowedCellsOfAnObjectAndTheRestCanBeDiscarded() throws {
        let till = try shops.fleet.device()
        try till.put("Product", "tea", ["price": 0, "stock": 99])
        try shops.assign(till, to: "north")
        try till.sync()
        #expect(try till.container.pendingChanges().map(\.values) == [["price": 0]])
        #expect(try till.container.discardRefusedChanges() == 1)
        try shops.settle(till, office)
        for device in [till, office] {
            #expect(try device.get("Product", "tea") == ["price": 3, "sku": "tea", "stock": 99])
        }
    }

    @Test func aRefusedObjectIsNotPushedAgainUntilSomethingChanges() throws {
        try shops.applyRules(["Sale": ["where": ["shop": "$shop"]]])
        try north.put("Sale", "1")
        try north.sync()
        var pushes = 0
        let fault = try north.sync { message in
            if message.request.operation == .push { pushes += 1 }
            return .success(try shops.fleet.answer(message, with: north.grant))
        }
        #expect(pushes == 0 && fault?.reason.contains("Sale '1'") == true)
    }

    @Test func aWriteAfterADiscardSurvivesIt() throws {
        try north.put("Sale", "1", ["total": 1])
        try north.container.discardPendingChanges(of: ObjectID(entity: "Sale", id: "1"))
        try north.put("Sale", "1", ["note": "after all"])
        try shops.settle(north, office)
        #expect(try office.get("Sale", "1")?["total"] == 1)
    }

    @Test func aWriteOverADiscardedValueListsTheHubsValue() throws {
        try north.put("Product", "tea", ["stock": 1])
        try north.sync()
        try office.put("Product", "tea", ["stock": 2])
        try office.container.discardPendingChanges(of: ObjectID(entity: "Product", id: "tea"))
        try office.put("Product", "tea", ["stock": 3])
        try shops.settle(office)
        #expect(try office.conflicts().map(\.discarded) == [1])
    }

    @Test(arguments: [true, false])
    func erasingADiscardedObjectListsANamesakeThatItHadNotSeen(hubHasNamesake: Bool) throws {
        try north.put("Job", "1", ["status": "open"])
        if hubHasNamesake { try north.sync() }
        shops.pass(days: 1)
        try office.put("Job", "1", ["shop": "south"])
        try office.container.discardPendingChanges(of: ObjectID(entity: "Job", id: "1"))
        try office.erase("Job", "1")
        try office.sync { message in
            // The namesake arrives once the discarded cells have been replaced, and before the floor does.
            if message.request.operation != .digest { try north.sync() }
            return .success(try shops.fleet.answer(message))
        }
        try shops.settle(office, north)
        #expect(try office.conflicts().map(\.discarded).contains("open"))
    }

    @Test func aScopeThatGrowsAfterARestoreListsWhatItsNewObjectsBeat() throws {
        try north.put("Job", "1", ["status": "mine"])
        shops.pass(days: 1)
        try shops.south.put("Job", "1", ["status": "theirs"])
        try shops.south.sync()
        try north.sync()
        let restore = try shops.fleet.backUpHub()
        try office.put("Product", "tea", ["price": 4])
        try office.sync()
        try north.sync()
        try restore()
        try north.sync()
        try shops.assign(north, to: "south")
        try north.sync()
        #expect(try north.get("Job", "1")?["status"] == "theirs")
        #expect(try north.conflicts().map(\.discarded).contains("mine"))
    }

    @Test func whatATombstoneHidShowsOnceThatIsEvicted() throws {
        try north.put("Sale", "1", ["at": shops.daysAgo(29)])
        try shops.settle(north, office)
        try office.delete("Sale", "1")
        try north.put("Line", "a", ["sale": "1"])
        try shops.settle(office, north)
        #expect(try north.ids("Line") == [])
        shops.pass(days: 2)
        try north.sync()
        #expect(try north.ids("Line") == ["a"])
    }

    @Test func discardingARefusedWriteUnblocksAndTakesItsConflictOffTheList() throws {
        let till = try shops.fleet.device()
        try till.put("Product", "tea", ["price": 0])
        try shops.assign(till, to: "north")
        try till.sync()
        #expect(try till.conflicts().map(\.discarded) == [3])
        try till.container.discardRefusedChanges()
        #expect(try till.conflicts().isEmpty && till.container.status().state != .blocked)
    }

    @Test func aRoleThatSelectsByALinkNeedNotHoldItsTarget() throws {
        try shops.applyRules(["Product": [], "Sale": ["where": ["product": "$shop"], "create": true]])
        try shops.assign(north, to: "tea")
        try north.sync()
        try north.put("Sale", "1", ["shop": "north"])
        try shops.settle(north, office)
        #expect(try office.get("Sale", "1")?["product"] == "tea")
    }

    @Test func aTokenWithManyValuesGetsEachObjectOnce() throws {
        let records = (0..<300).map { #"{"id": "\#($0)", "shop": "s\#($0 < 100 ? 0 : $0)"}"# }
        try office.load(records.joined(separator: "\n"), ImportOptions(entity: "Job"))
        try office.sync()
        try shops.give(north, .role(Assignment(role: "till", values: ["shop": (0..<290).map { Bytes("s\($0)") }])))
        try shops.settle(north)
        #expect(try north.ids("Job").count == 290)
    }

    @Test func aValueThatTheTokenLacksIsAWarning() throws {
        try shops.applyRules(["Job": ["where": ["shop": "$branch"]]])
        try north.sync()
        #expect(try north.container.status().warnings.contains { $0.contains("no value for $branch") })
    }

    @Test func aReadOnlyDeviceOnlyWarnsAfterARestore() throws {
        let reader = try shops.fleet.device()
        try shops.give(reader, .readOnly)
        try reader.sync()
        try shops.fleet.emptyHub()
        let refusal = HubProblem.encoded(.readOnlyToken, "")
        let fault = try reader.sync { message in
            guard message.request.operation == .push else {
                return .success(try shops.fleet.answer(message, with: reader.grant))
            }
            return .success(HubResponse(status: refusal.status, body: refusal.body.json))
        }
        #expect(try fault == nil && reader.container.status().warnings.count == 1)
    }

    @Test func aReadOnlyDeviceRefusesWritesOnceItKnowsAndCanDiscardEarlierOnes() throws {
        let reader = try shops.fleet.device()
        try shops.give(reader, .readOnly)
        try reader.put("Salary", "mine")
        try reader.sync { message in
            guard message.request.operation != .push else { return .success(HubResponse(status: 403, body: "")) }
            return .success(try shops.fleet.answer(message, with: reader.grant))
        }
        #expect(failure { try reader.put("Salary", "other") }.contains("read-only"))
        try reader.container.discardPendingChanges(of: ObjectID(entity: "Salary", id: "mine"))
        try shops.settle(reader)
        #expect(try reader.export() == office.export())
    }

    @Test func aCascadeThatTheRoleMayNotMakeIsLeftToTheDerivedView() throws {
        try shops.applyRules(["Sale": ["where": ["shop": "$shop"], "create": true, "delete": true]])
        try north.sync()
        try north.put("Sale", "1")
        try north.put("Line", "a", ["sale": "1"])
        try north.sync()
        #expect(failure { try north.delete("Line", "a") }.contains("may not delete"))
        try north.delete("Sale", "1")
        try shops.settle(north, office)
        #expect(try north.ids("Line") == [] && office.ids("Line") == [])
        #expect(try north.container.compact(olderThanDays: 0) == 0)
        #expect(failure { try north.erase("Sale", "1") }.contains("may not erase"))
    }

    @Test func aLinkToAnEvictedObjectReadsAsNullAndBreaksNoCheck() throws {
        try north.put("Sale", "1", ["at": shops.daysAgo(40)])
        try north.put("Line", "a", ["sale": "1"])
        try shops.settle(north)
        #expect(try north.get("Line", "a")?["sale"] == .null)
        try north.put("Line", "a", ["sale": .null])
        #expect(try north.container.pendingChanges().isEmpty)
        #expect(try north.conflicts().isEmpty)
    }

    @Test func historyCallsAnEvictionOneAndItsTraceGoesAfterAWeek() throws {
        try north.put("Sale", "1", ["at": shops.daysAgo(29)])
        try north.sync()
        let context = north.container.newBackgroundContext()
        let token = try context.performAndWait { try $0.history(since: .start).token }
        shops.pass(days: 2)
        try north.sync()
        let changes = try context.performAndWait { try $0.history(since: token).changes }
        #expect(changes.map { "\($0.kind) \($0.isEvicted) \($0.objectID.id)" } == ["delete true 1"])
        shops.pass(days: 8)
        try north.sync()
        let rows = try north.store.database.read { try $0.integer("SELECT count(*) FROM tm_objects WHERE tm_id = '1'") }
        #expect(rows == 0)
    }

    @Test func aSaleWithTheIDOfOneThatIsTooOldMeetsItFirst() throws {
        try north.put("Sale", "1", ["at": shops.daysAgo(40), "note": "first"])
        try shops.settle(north)
        try north.put("Sale", "1", ["note": "second"])
        try shops.settle(north)
        #expect(try north.conflicts().map(\.discarded) == ["first"])
    }

    @Test func losingTheRoleBringsTheWholeSpace() throws {
        try office.put("Salary", "boss")
        try office.sync()
        try north.sync()
        north.grant = nil
        try shops.fleet.level(north, office)
    }
}
