import Testing

@testable import TidemarkSync

/// The transitions of a round, without a store or a hub.
@Suite struct SyncRoundTests {
    /// Where each event leaves a new round.
    private func states(after events: SyncRound.Event...) -> [String] {
        var round = SyncRound()
        return events.map { event in
            round.handle(event)
            switch round.state {
            case .fetchingDiscarded(let limit, _): return "fetch \(limit)"
            case .pulling(let target): return "pull to \(target?.description ?? "head")"
            case .startingPass: return "start"
            case .pushing(_, let through): return "push through \(through)"
            case .releasing: return "release"
            case .ended: return "end"
            }
        }
    }

    @Test func aRoundPullsPushesAndPullsWhatCameMeanwhile() {
        let states = states(
            after: .began(pullingFirst: true), .fetchFinished, .pullFinished, .passBegan(through: 7), .sweepFinished,
            .passFinished(head: 9), .pullFinished)
        #expect(states == ["fetch 1024", "pull to head", "start", "push through 7", "release", "pull to 9", "end"])
    }

    @Test func discardedObjectsAreFetchedFirstAndFewerAtOnceIfTheyAreLarge() {
        let states = states(after: .began(pullingFirst: false), .fetchWasTooLarge, .fetchFinished)
        #expect(states == ["fetch 1024", "fetch 256", "start"])
    }

    @Test func aPullsTargetFallsWithTheHeadButNeverRises() {
        let states = states(
            after: .began(pullingFirst: true), .fetchFinished, .pageArrived(head: 5), .pageArrived(head: 8),
            .pageArrived(head: 3))
        #expect(states == ["fetch 1024", "pull to head", "pull to 5", "pull to 5", "pull to 3"])
    }

    @Test func changedObjectsCallForAnotherPassUnlessPushesAreForbidden() {
        let again = states(after: .passBegan(through: 1), .objectsHadChanged, .passFinished(head: 2), .pullFinished)
        #expect(again.last == "start")
        let forbidden = states(after: .passBegan(through: 1), .objectsHadChanged, .pushesForbidden, .pullFinished)
        #expect(forbidden.last == "end")
    }

    @Test func aStuckPullEndsTheRoundAfterOnePassUnlessTheHubWasRestored() {
        let stuck = SyncRound.Event.pullGotStuck(SyncFault(.cut, "lost"))
        let once = states(after: stuck, .passBegan(through: 1), .objectsHadChanged, .passFinished(head: 2))
        #expect(once.last == "end")
        let restored = states(after: stuck, .passBegan(through: 1), .startedOver, .fetchFinished, .pullFinished)
        #expect(restored.suffix(2) == ["pull to head", "start"])
    }
}
