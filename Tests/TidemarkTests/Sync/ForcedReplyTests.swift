import Testing
import Tidemark
import TidemarkSync

/// What a device does between a forced push and its next pull.
@Suite struct ForcedReplyTests {
    let fleet: Fleet
    let a: Device
    let b: Device

    init() throws {
        fleet = try Fleet()
        a = try fleet.device()
        b = try fleet.device()
        try a.put("e", "x", ["seen": 1, "unseen": 1])
        try fleet.level(a, b)
        a.clockOffset.with { $0 = 3_600_000_000 }
    }

    /// The other device edits before each push, and sets `unseen` to 99 before the forced one. The link fails after its reply.
    private func force(beforeReply: @escaping () throws -> Void = {}) throws {
        var pushes = 0
        var wasForced = false
        try a.sync { message in
            if wasForced { return .failure(SyncFault(.cut, "lost")) }
            wasForced = message.request.isForced
            if message.request.operation == .push {
                pushes += 1
                try b.put("e", "x", wasForced ? ["unseen": 99] : ["other": JSONValue(pushes)])
                try b.sync()
            }
            let response = try fleet.answer(message)
            if wasForced { try beforeReply() }
            return .success(response)
        }
        try #require(wasForced)
    }

    @Test func aChangeThatIsDiscardedOnItsWayStillListsWhatItOverwrote() throws {
        try a.put("e", "x", ["unseen": 2])
        try force { try a.container.discardPendingChanges(of: ObjectID(entity: "e", id: "x")) }
        try fleet.level(a, b)
        #expect(try b.get("e", "x")?["unseen"] == 2)
        #expect(try a.conflicts().map(\.discarded) == [99])
    }

    @Test func aDisplacedVersionThatAPullBringsAgainListsNothingMore() throws {
        try a.put("e", "x", ["seen": 2, "unseen": 2])
        try force()
        #expect(try a.conflicts().map(\.discarded) == [99])
        try a.delete("e", "x")
        try a.put("e", "x", ["anew": 1])
        try fleet.level(a, b)
        #expect(try !a.conflicts().map(\.discarded).contains(1))
    }
}
