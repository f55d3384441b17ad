import Testing
import TidemarkBase
import TidemarkMerge
import TidemarkStore

/// Rare meetings of a device's cells with the hub's, and what each must list.
@Suite struct PullMergeTests {
    /// An object that another device created at time 10, and that this one has pulled.
    var local = PullMergeTests.hub(("v", "1", 10), (CellName.created, "", 10))

    static func hub(_ cells: (name: Bytes, value: Bytes, time: UInt64)...) -> ObjectState {
        let cells = cells.map { Cell(name: $0.name, value: $0.value, stamp: Stamp(time: $0.time, replica: 2)) }
        return ObjectState(cells: cells.sorted { $0.name < $1.name })
    }

    func own(_ time: UInt64) -> Stamp { Stamp(time: time, replica: 1) }

    /// The cells as a hub has them once it has taken a push.
    func pushed(_ state: ObjectState) throws -> ObjectState { try ObjectState(decoding: state.encoded) }

    mutating func set(_ value: Bytes, at time: UInt64) { local.write([Field(name: "v", value: value)], at: own(time)) }

    /// Returns the times of the cells that the pull lists.
    @discardableResult
    mutating func pull(_ incoming: ObjectState) -> [UInt64] {
        let merge = PullMerge(local: local, incoming: incoming)
        local = merge.merged
        return merge.lost.map(\.discarded.stamp.time)
    }

    @Test mutating func aRevivalOfTheReplacedValueIsNoRivalAlthoughAnotherCameBetween() {
        set("2", at: 50)
        #expect(pull(Self.hub(("v", "3", 20), (CellName.created, "", 10))) == [20])
        #expect(pull(Self.hub(("v", "1", 31), (CellName.created, "", 31), (CellName.deleted, "", 30))) == [])
    }

    @Test mutating func goingBackToTheReplacedValueIsStoredAsAnEdit() throws {
        set("2", at: 20)
        set("1", at: 30)
        var cells = try pushed(local).cells
        try UnsentCells.unpack(UnsentCells.pack(local.cells), into: &cells)
        #expect(cells == local.cells)
        #expect(pull(Self.hub(("v", "3", 40), (CellName.created, "", 10))) == [30])
    }

    @Test mutating func goingBackToAValueThatIsOnItsWayIsAnEdit() throws {
        set("2", at: 20)
        let sent = try pushed(local)
        set("3", at: 30)
        set("2", at: 40)
        local.acknowledge(sent)
        #expect(pull(sent.merged(with: Self.hub((CellName.deleted, "", 50)))) == [40])
    }

    @Test mutating func anAcknowledgementDoesNotForgetARivalThatWasListed() throws {
        set("2", at: 20)
        let sent = try pushed(local)
        set("3", at: 40)
        let rival = Self.hub(("v", "4", 30), (CellName.created, "", 10))
        #expect(pull(rival) == [30])
        local.acknowledge(sent)
        #expect(pull(rival) == [])
    }

    @Test mutating func aRulesNullOnARevivedLinkIsNoEdit() throws {
        pull(Self.hub((CellName.deleted, "", 20)))
        local.revive(at: own(22))
        set("null", at: 22)
        var cells = try pushed(local).cells
        try UnsentCells.unpack(UnsentCells.pack(local.cells), into: &cells)
        #expect(cells == local.cells)
        #expect(pull(Self.hub(("v", "1", 21), (CellName.created, "", 21), (CellName.deleted, "", 20))) == [])
        #expect(pull(Self.hub(("v", "2", 30), (CellName.created, "", 10), (CellName.deleted, "", 20))) == [])
    }

    @Test mutating func aDeleteListsAnEditThatEqualsAnErasedValue() {
        local.mark(CellName.deleted, at: own(50))
        #expect(pull(Self.hub(("v", "1", 30), (CellName.created, "", 30), (CellName.floor, "", 20))) == [30])
    }

    @Test mutating func aDeleteListsAClearedLinkThatEqualsARulesNull() {
        local.mark(CellName.deleted, at: own(20))
        #expect(pull(Self.hub(("v", "null", 10), (CellName.created, "", 10))) == [])
        #expect(pull(Self.hub(("v", "null", 30), (CellName.created, "", 10))) == [30])
    }

    @Test mutating func aDeleteListsAnEditThatACopiedStoreGaveTheSameStamp() throws {
        var copy = local
        copy.write([Field(name: "v", value: "3")], at: own(20))
        set("2", at: 20)
        local.mark(CellName.deleted, at: own(30))
        let merge = PullMerge(local: local, incoming: try pushed(copy))
        #expect(merge.lost.map(\.discarded.value) == ["2", "3"])
    }

    @Test mutating func aDeleteListsALinkThatACopiedStoreClearedUnderTheSameStamp() throws {
        var copy = local
        copy.write([Field(name: "v", value: "null")], at: own(20))
        set("2", at: 20)
        local.mark(CellName.deleted, at: own(30))
        #expect(PullMerge(local: local, incoming: try pushed(copy)).lost.map(\.discarded.value) == ["2", "null"])
    }

    @Test mutating func anEditStaysOneAfterItBeatsACopiedStoresUnderTheSameStamp() throws {
        var copy = local
        copy.write([Field(name: "v", value: "2")], at: own(20))
        set("3", at: 20)
        #expect(pull(try pushed(copy)) == [20])
        #expect(pull(Self.hub(("v", "4", 30), (CellName.created, "", 10))) == [20])
    }

    @Test mutating func aCreateIsListedWhenOnlyAnOlderLinkOfItIs() {
        local = ObjectState()
        set("2", at: 20)
        local.mark(CellName.created, at: own(30))
        #expect(pull(Self.hub((CellName.created, "", 10), (CellName.deleted, "", 40))) == [20, 30])
    }

    @Test mutating func anEditThatWasForcedIntoATombstoneUnheardIsListed() throws {
        set("2", at: 20)
        #expect(pull(try pushed(local).merged(with: Self.hub((CellName.deleted, "", 15)))) == [20])
    }

    @Test mutating func aDeleteThatACreateWasForcedOverUnheardIsListed() throws {
        local = ObjectState(creating: [], at: own(30))
        #expect(pull(try pushed(local).merged(with: Self.hub((CellName.deleted, "", 20)))) == [20])
    }

    @Test mutating func aCreateThatADeleteWasForcedOverUnheardIsListed() throws {
        local.mark(CellName.deleted, at: own(30))
        #expect(pull(try pushed(local).merged(with: Self.hub((CellName.created, "", 20)))) == [20])
    }

    @Test mutating func aCreateListsASecondDeleteOfWhichOnlyTheFloorIsLeft() {
        local = ObjectState(creating: [], at: own(50))
        pull(Self.hub((CellName.created, "", 30), (CellName.floor, "", 20)))
        #expect(pull(Self.hub((CellName.floor, "", 40))) == [40])
    }

    @Test mutating func aSecondErasureHasNotSeenWhatEqualsAValueOfTheFirst() {
        local.mark(CellName.deleted, at: own(20))
        local.erase(hasSynced: true)
        local.mark(CellName.created, at: own(40))
        local.mark(CellName.deleted, at: own(50))
        local.erase(hasSynced: true)
        #expect(pull(Self.hub(("v", "1", 10), (CellName.created, "", 10))) == [])
        #expect(pull(Self.hub(("v", "1", 30))) == [30])
    }

    @Test mutating func aSecondErasureRemembersAnEqualValueThatTheFirstLetGo() {
        local.mark(CellName.deleted, at: own(20))
        local.erase(hasSynced: true)
        let equal = Self.hub(("v", "1", 15), (CellName.created, "", 10))
        #expect(pull(equal) == [])
        local.mark(CellName.deleted, at: own(30))
        local.erase(hasSynced: true)
        #expect(pull(equal) == [])
    }

    @Test mutating func anUnsentErasureListsWhatARestoredHubHasBelowAnEarlierFloor() {
        local = Self.hub((CellName.created, "", 30), (CellName.floor, "", 20))
        local.mark(CellName.deleted, at: own(40))
        local.erase(hasSynced: true)
        local.markForResending()
        #expect(pull(Self.hub(("v", "2", 15))) == [15])
    }
}
