import TestSupport
import Testing
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkImport
import TidemarkProtocol
import TidemarkSync

@Suite struct UndoTests {
    let room: Stockroom
    var a: Device { room.a }
    var b: Device { room.b }

    init() throws { room = try Stockroom(["stock": 100, "price": 5, "note": "kept"]) }

    func importPrices(_ price: Int, count: Int, on device: Device) throws {
        try device.load(
            (0..<count).map { #"{"id": "p\#($0)", "price": \#(price)}"# }.joined(), ImportOptions(entity: "Item"))
        try device.sync()
    }

    @Test(arguments: [1, Wire.pageBytes])
    func aWrongImportIsUndoneAroundAGoodEditOfOneOfItsPrices(pageBytes: Int) throws {
        let importer = try room.fleet.device(model: Model(json: Stockroom.model), pageBytes: 500)
        try importPrices(10, count: 40, on: importer)
        try importPrices(0, count: 42, on: importer)
        let wrong = try #require(a.log().first)
        #expect(wrong.objects == 42)
        try b.sync()
        try b.put("Item", "p7", ["price": 12])
        try b.sync()
        let report = try a.undo(.entries([wrong.number]), pageBytes: pageBytes)
        try room.level()
        #expect(report.reverted == 41 && report.skipped == 1)
        #expect(try b.get("Item", "p7")?["price"] == 12)
        #expect(try b.get("Item", "p8")?["price"] == 10)
        #expect(try b.get("Item", "p41") == nil)
    }

    @Test func aStolenTillZeroesDeletesAndCreatesSalesAgain() throws {
        let shops = try Shops()
        try shops.applyRules(["Sale": ["where": ["shop": "$shop"], "create": true, "write": true, "delete": true]])
        for id in ["1", "2", "3"] { try shops.office.put("Sale", id, ["shop": "north", "total": 9, "product": "tea"]) }
        try shops.settle(shops.office, shops.north)
        let before = try shops.office.export()
        try shops.north.put("Sale", "1", ["total": 0])
        try shops.north.delete("Sale", "2")
        try shops.north.delete("Sale", "3")
        try shops.north.sync()
        try shops.north.put("Sale", "3", ["note": "fake"])
        try shops.north.sync()
        #expect(throws: HubRefusal.self) { try shops.north.log() }

        for reverted in [3, 0] {
            #expect(try shops.office.undo(by: #require(shops.north.grant).name).reverted == reverted)
            #expect(try shops.office.export() == before)
        }
    }

    @Test func aDeleteComesBackWithWhatItsRulesTook() throws {
        try a.put("Shelf", "s")
        try a.put("Item", "x", ["shelf": "s"])
        try a.put("Item", "y", ["shelf": "s"])
        try a.put("Part", "p", ["item": "x"])
        try room.level()
        let before = try a.export()
        try b.delete("Item", "x")
        try b.delete("Shelf", "s")
        try b.sync()
        try a.undoLatest()
        #expect(try a.export() == before)
        #expect(try a.conflicts().isEmpty)
    }

    @Test func aCreatedObjectStaysIfSomethingElseRefersToItOrHasEditedIt() throws {
        for id in ["used", "unused"] { try b.put("Shelf", id) }
        try b.put("Item", "edited", ["price": 1])
        try b.put("Item", "new", ["shelf": "unused"])
        try room.level()
        try a.put("Item", "x", ["shelf": "used"])
        try a.put("Item", "edited", ["note": "mine"])
        let report = try a.undo(by: "b")
        #expect(report.reverted == 2 && report.skipped == 2)
        #expect(try a.ids("Shelf") == ["used"] && a.ids("Item") == ["edited", "x"])
        #expect(try a.get("Item", "edited")?["price"] == 1)
    }

    @Test func aLinkToAnObjectThatWasDeletedSinceIsLeftAlone() throws {
        try a.put("Item", "y")
        try a.put("Part", "p", ["item": "y"])
        try room.level()
        try b.put("Part", "p", ["item": "x"])
        try room.level()
        try a.delete("Item", "y")
        #expect(try a.undo(by: "b").skipped == 1)
        #expect(try a.get("Part", "p")?["item"] == "x")
    }

    @Test func addsAreReversedAroundThoseOfOthersUnlessASetHasReplacedThem() throws {
        try b.add(["stock": -50, "seats": 1])
        try b.sync()
        let wrong = try #require(a.log().first)
        try b.add(["stock": -1])
        try a.add(["stock": -2])
        try room.level()
        try a.put("Item", "x", ["seats": 7])
        #expect(try a.undo(.entries([wrong.number])).skipped == 1)
        #expect(try a.value("stock") == 97 && a.value("seats") == 7)
        #expect(try a.undo(.entries([wrong.number])).reverted == 0)
    }

    @Test func aValueThatWasSetAgainStaysThroughASecondUndoOfADelete() throws {
        try b.put("Item", "x", ["price": 6])
        try b.delete("Item", "x")
        try b.sync()
        let wrong = try #require(a.log().first)
        try a.put("Item", "x", ["price": 6])
        for _ in 0..<2 {
            try a.undo(.entries([wrong.number]))
            #expect(try a.value("price") == 6)
        }
    }

    @Test func anAddThatAnUndoAndARevivalBothBringBackCountsOnce() throws {
        try b.add(["stock": -5])
        try room.level()
        try b.delete("Item", "x")
        try room.level()
        let delete = try #require(a.log().first)
        _ = try Undo(.entries([delete.number]), in: room.c.history()).run()
        try b.put("Item", "x", ["stock": 0])
        try b.sync()
        let create = try #require(a.log().first)
        try a.undo(.entries([delete.number, create.number]))
        #expect(try a.value("stock") == 95)
        try room.level()
        #expect(try a.value("stock") == 95)
    }

    @Test(arguments: [true, false])
    func aPairThatWasMadeSinceIsNotParted(fromTheOtherSide: Bool) throws {
        try a.put("Label", "l", ["item": "x"])
        try a.put("Label", "m")
        try room.level()
        try b.put("Label", "l", ["item": .null])
        try room.level()
        if fromTheOtherSide { try a.put("Item", "x", ["label": "m"]) } else { try a.put("Label", "m", ["item": "x"]) }
        #expect(try a.undo(by: "b").skipped == 1)
        #expect(try a.value("label") == "m")
    }

    @Test func pairsThatWereSwappedAreSwappedBack() throws {
        try a.put("Item", "y")
        for (label, item) in ["l": "x", "m": "y"] { try a.put("Label", label, ["item": JSONValue(item)]) }
        try room.level()
        let before = try a.export()
        for (label, item) in ["l": "y", "m": "x"] { try b.put("Label", label, ["item": JSONValue(item)]) }
        try room.level()
        #expect(try a.undo(by: "b").skipped == 0 && a.export() == before)
    }

    @Test func aChildStaysDeletedIfItsParentHasBeenDeletedSince() throws {
        try a.put("Part", "p", ["item": "x"])
        try room.level()
        try b.delete("Part", "p")
        try room.level()
        try a.delete("Item", "x")
        let report = try a.undo(by: "b")
        #expect(report.reverted == 0 && report.skipped == 1)
        #expect(try a.conflicts().isEmpty)
    }

    @Test func aStoreWithoutAModelUndoesAnAddToADefault() throws {
        try b.add(["seats": 3])
        try b.sync()
        try room.fleet.device().undo(by: "b")
        try room.level()
        #expect(try a.value("seats") == 2)
    }

    @Test func aNameThatTheHistoryLacksIsAnErrorAndALongReachGetsANotice() throws {
        #expect(failure { try a.undo(by: "A") }.contains("nothing from 'A'"))
        var notices: [String] = []
        var undo = Undo(
            .device("a", since: .ago(seconds: 40 * 86_400), until: nil, includesCarried: false), in: a.history())
        undo.onNotice = { notices.append($0) }
        _ = try undo.run()
        #expect(notices.count == 1 && notices[0].contains("only 30 days"))
    }

    @Test func theHistoryOfASetHasWhatTheCounterShowed() throws {
        for value in [50, 7] {
            try a.add(["stock": -10])
            try a.sync()
            let shown = try #require(try a.value("stock"))
            try a.put("Item", "x", ["stock": JSONValue(value)])
            try a.sync()
            #expect(try a.changes().first?.replaced == ["stock": shown])
        }
    }

    @Test(arguments: 1...15)
    func anUndoFollowedByItsUndoChangesNothing(seed: Int) throws {
        var random = SeededRandom(seed)
        func work(on device: Device) throws {
            for number in 1...6 {
                let id = random.pick(["x", "y", "z"])
                switch try device.get("Item", id) == nil ? 0 : random.below(5) {
                case 0, 1: try device.put("Item", id, [random.pick(["price", "stock"]): JSONValue(random.below(1000))])
                case 2: try device.add(["stock": JSONValue(number)], to: id)
                case 3: try device.put("Part", "p\(number)", ["item": JSONValue(id)])
                default: try device.delete("Item", id)
                }
            }
            try room.level()
        }
        try work(on: a)
        let before = try a.export()
        try work(on: b)
        let after = try a.export()
        try a.undoLatest()
        #expect(try a.export() == before)
        try a.undoLatest()
        #expect(try a.export() == after)
    }

    @Test func whatIsOnlySentAgainIsCarriedAndLeft() throws {
        try room.fleet.emptyHub()
        try b.sync()
        #expect(try a.log().map(\.carried) == [1])
        #expect(try a.changes().map(\.kind) == [.carried])
        let report = try a.undo(by: "b")
        #expect(report.carried == 1 && report.reverted == 0)
        #expect(try a.undo(by: "b", includingCarried: true).reverted == 1)
    }

    @Test(arguments: [1, Wire.pageBytes])
    func anObjectsHistoryHasEachChangeWithWhatItReplaced(pageBytes: Int) throws {
        try b.put("Item", "x", ["price": 6])
        try b.add(["stock": -3])
        try room.level()
        try a.delete("Item", "x")
        try a.sync()
        let changes = try a.changes(pageBytes: pageBytes)
        #expect(changes.map(\.kind) == [.delete, .update, .insert])
        #expect(changes.map(\.entry.author) == ["a", "b", "a"])
        #expect(changes[1].values == ["price": 6, "stock": ["add": -3]] && changes[1].replaced == ["price": 5])
    }

    @Test func anErasureEmptiesTheHistoryAndCreatingAgainDoesNot() throws {
        try a.delete("Item", "x")
        try a.put("Item", "x")
        try a.sync()
        #expect(try a.changes().first?.replaced["note"] == "kept")
        try a.erase("Item", "x")
        try a.sync()
        #expect(try a.changes().map(\.kind) == [.erase])
        let traces = "SELECT count(*) FROM tidemark_changes WHERE instr(written || replaced, 'kept')"
        #expect(try room.fleet.storage.database.read { try $0.integer(traces) } == 0)
    }

    @Test func anEntryThatHasExpiredOrDoesNotExistChangesNothing() throws {
        try b.put("Item", "x", ["price": 6])
        try b.sync()
        let number = try #require(a.log().first).number
        #expect(failure { try a.undo(.entries([number, 99])) }.contains("no entry 99"))
        room.fleet.world.advance(seconds: 31 * 86_400)
        #expect(failure { try a.undo(.entries([number])) }.contains("keeps 30 days"))
        #expect(try a.value("price") == 6)

        try b.put("Item", "y")
        try b.sync()
        let rows = "SELECT (SELECT count(*) FROM tidemark_changes) + (SELECT count(*) FROM tidemark_pushes)"
        #expect(try room.fleet.storage.database.read { try $0.integer(rows) } == 1)
    }

    @Test func moreEntriesThanFitAPageAreAllListedAndUndone() throws {
        let count = LogPage.maxEntries + 5
        for _ in 0..<count {
            try b.add(["stock": 1])
            try b.sync()
        }
        #expect(try a.log().count == count + 1 && a.changes().count == count + 1)
        try a.undo(by: "b")
        #expect(try a.value("stock") == 100)
    }
}
