import Testing
import Tidemark
import TidemarkBase
import TidemarkProtocol
import TidemarkSync

/// What saves a daemon requests: the page that comes with a long poll, and the push that follows no pull.
@Suite struct LongPollTests {
    private let fleet: Fleet
    private let writer: Device
    private let reader: Device

    init() throws {
        fleet = try Fleet()
        writer = try fleet.device()
        reader = try fleet.device()
        try writer.put("e", "x", ["n": 0])
        try fleet.level(writer, reader)
    }

    /// Has the reader wait while the writer makes an edit.
    private func pollForAnEdit() throws -> PolledPage {
        let wait = try reader.stateMachine.longPoll()
        try writer.put("e", "x", ["n": 1])
        try writer.sync()
        let response = try fleet.answer(wait)
        return try #require(PolledPage(try response.reply(), in: response, to: wait))
    }

    /// Runs a round that uses the page if it can, and returns the operations that reached the hub.
    private func sync(with page: PolledPage) throws -> [HubRequest.Operation] {
        var unused: PolledPage? = page
        var sent: [HubRequest.Operation] = []
        try reader.sync { message in
            if let response = try unused.take()?.response(to: message, of: reader.store) { return .success(response) }
            sent.append(message.request.operation)
            return .success(try fleet.answer(message))
        }
        return sent
    }

    /// Runs a round as a daemon does after a write, and returns the operations that reached the hub.
    private func pushFirst(_ device: Device) throws -> [HubRequest.Operation] {
        var sent: [HubRequest.Operation] = []
        try device.stateMachine.begin(pullingFirst: false)
        while let message = try device.stateMachine.nextMessage() {
            sent.append(message.request.operation)
            let response = try device.fleet.answer(message, with: device.grant)
            try device.stateMachine.receive(.success(response), for: message).store()
        }
        try device.stateMachine.conclude()
        return sent
    }

    @Test func thePageOfALongPollSavesThePull() throws {
        #expect(try sync(with: pollForAnEdit()) == [])
        #expect(try reader.get("e", "x")?["n"] == 1)
    }

    @Test func aWriteSinceThePollDropsItsPage() throws {
        let page = try pollForAnEdit()
        try reader.put("e", "x", ["n": 2])
        #expect(try sync(with: page) == [.pull, .push])
        #expect(try reader.conflicts().map(\.discarded) == [1])
    }

    @Test func aPageThatLayUnreadIsDropped() throws {
        let page = try pollForAnEdit()
        fleet.world.advance(seconds: 3600)
        #expect(try sync(with: page) == [.pull])
    }

    @Test func aPushThatMeetsARestoredHubLosesNothing() throws {
        let restore = try fleet.backUpHub()
        try writer.put("e", "y")
        try writer.sync()
        try restore()
        try writer.put("e", "z")
        #expect(try pushFirst(writer).prefix(2) == [.push, .pull])
        try reader.sync()
        #expect(try reader.ids("e") == ["x", "y", "z"])
    }

    @Test func aTillPullsAfterItsPushOnlyIfSomethingConcernsIt() throws {
        let shops = try Shops()
        try shops.south.put("Sale", "s1", ["shop": "south", "at": shops.daysAgo(0)])
        try shops.south.sync()
        try shops.north.put("Sale", "n1", ["shop": "north", "at": shops.daysAgo(0)])
        #expect(try pushFirst(shops.north) == [.push])

        try shops.office.put("Product", "tea", ["price": 4])
        try shops.office.sync()
        try shops.north.put("Sale", "n2", ["shop": "north", "at": shops.daysAgo(0)])
        #expect(try pushFirst(shops.north) == [.push, .pull])
        #expect(try shops.north.get("Product", "tea")?["price"] == 4)
    }

    @Test(arguments: Array(1...18) + [22_001_038, 22_001_122, 22_002_273, 22_022_197])
    func theSimulatorsFixedDaemonsHold(seed: Int) throws {
        let scratch = try Scratch()
        let run = try scratch.spawn([Scratch.executable + "-simulator", "daemons", String(seed), "1"])
        #expect(run.wait() == 0, "\(run.output.suffix(4000))")
    }
}
