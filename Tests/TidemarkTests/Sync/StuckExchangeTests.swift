import TestSupport
import Testing
import Tidemark
import TidemarkBase
import TidemarkProtocol
import TidemarkSync

/// A message that can never get through holds up no other.
@Suite struct StuckExchangeTests {
    let fleet: Fleet
    let a: Device
    let b: Device

    init() throws {
        fleet = try Fleet()
        a = try fleet.device()
        b = try fleet.device()
    }

    private func noise(seed: Int) -> JSONValue {
        var random = SeededRandom(seed)
        return JSONValue((0..<5000).map { _ in random.next().hexadecimal }.joined())
    }

    /// Runs rounds over a link that cuts every message past 20 kB, and returns how the last one ended.
    private func syncOverNarrowLink(_ device: Device, rounds: Int) throws -> SyncFault? {
        let cut = SyncFault(.cut, "cut")
        var fault: SyncFault?
        for _ in 0..<rounds {
            fault = try device.sync { message in
                guard message.body.count <= 20_000 else { return .failure(cut) }
                let response = try fleet.answer(message)
                return response.body.count <= 20_000 ? .success(response) : .failure(cut)
            }
        }
        return fault
    }

    @Test func writesGetPastAPullThatIsAlwaysCut() throws {
        try b.put("e", "large", ["p": noise(seed: 1)])
        try b.sync()
        try a.put("e", "mine", ["p": 1])
        #expect(try syncOverNarrowLink(a, rounds: 2)?.reason == "cut")
        #expect(try a.container.status().state == .offline)
        try b.sync()
        #expect(try b.get("e", "mine") == ["p": 1])

        try a.put("e", "mine", ["p": 2])
        _ = try syncOverNarrowLink(a, rounds: 3)
        try b.sync()
        #expect(try b.get("e", "mine") == ["p": 2])
        try fleet.level(a, b)
        #expect(try a.conflicts() + b.conflicts() == [])
    }

    @Test func aPushPastAStuckPullListsWhatItOverwrites() throws {
        try b.put("e", "large", ["p": noise(seed: 1)])
        try b.put("e", "x", ["p": "unseen"])
        try b.sync()
        try a.put("e", "x", ["p": "later"])
        _ = try syncOverNarrowLink(a, rounds: 5)
        #expect(try a.conflicts().map(\.discarded) == ["unseen"])
        try b.sync()
        #expect(try b.get("e", "x") == ["p": "later"])
        // The record of that meeting takes a push of its own.
        _ = try syncOverNarrowLink(a, rounds: 5)
        #expect(try a.container.status().pending == 0 && a.conflicts().count == 1)
    }

    @Test func aHubThatIsOutOfReachIsSentNoPush() throws {
        try a.put("e", "mine")
        for _ in 0..<3 {
            try a.sync { message in
                #expect(message.request.operation == .pull)
                return .failure(SyncFault(.passing, "no route"))
            }
        }
    }

    @Test func writesGetPastAPageThatCannotBeStored() throws {
        try a.put("e", "mine")
        try b.put("e", "theirs")
        try b.sync()
        for _ in 0..<2 {
            let fault = try a.sync { message in
                var reply = try fleet.answer(message).reply()
                if message.request.operation == .pull { reply.objects = "damaged" }
                return .success(HubResponse(status: 200, body: try reply.encoded()))
            }
            #expect(fault?.reason.contains("damaged") == true)
        }
        #expect(try a.container.status().pending == 0)
    }

    @Test func smallWritesAndPullsGetPastPushesThatAreAlwaysCut() throws {
        for seed in 1...8 { try a.put("e", "large\(seed)", ["p": noise(seed: seed)]) }
        try a.put("e", "small")
        try b.put("e", "theirs")
        try b.sync()
        #expect(try syncOverNarrowLink(a, rounds: 7)?.reason == "cut")
        #expect(try a.get("e", "theirs") != nil)
        #expect(try a.container.status().pending == 8)

        try a.put("e", "later")
        _ = try syncOverNarrowLink(a, rounds: 1)
        #expect(try a.container.status().pending == 8)
        try fleet.level(a, b)
    }

    @Test func aVeryLargeObjectGoesLastAndIsStillForcedWhenItIsBusy() throws {
        try a.put("e", "large")
        try fleet.level(a, b)
        try a.put("e", "large", ["p": JSONValue(String(repeating: "x", count: 300_000))])
        try a.put("e", "small")
        var sent: [[Bytes]] = []
        try a.sync { message in
            let ids = try WireObject.all(in: message.request.objects).map(\.key.id)
            if !ids.isEmpty, sent.count < 9 {
                sent.append(ids)
                try b.put("e", "large", ["q": JSONValue(sent.count)])
                try b.sync()
            }
            return .success(try fleet.answer(message))
        }
        #expect(sent == [["small"], ["large"], ["large"], ["large"], ["large"]])
    }

    @Test func aSmallObjectOnWhichTheHubAlwaysFailsIsSingledOut() throws {
        try a.load("[" + (0..<64).map { "{\"id\":\($0)}" }.joined(separator: ",") + "]")
        for _ in 0..<12 {
            try a.sync { message in
                let isDoomed = try WireObject.all(in: message.request.objects).contains { $0.key.id == "20" }
                return .success(isDoomed ? HubResponse(status: 503, body: "") : try fleet.answer(message))
            }
        }
        #expect(try a.container.status().pending == 1)
    }
}
