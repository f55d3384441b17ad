import TidemarkStore

/// Where a round of sync is, and where each event takes it. It reads no store and sends nothing: `SyncStateMachine`
/// does the work of each state, and reports what happened as an event.
///
///     fetchingDiscarded
///      │
///      ▼
///     pulling ──▶ startingPass ──▶ pushing ◀──▶ releasing
///      │  ▲                                        │
///      │  └────────────────────────────────────────┘
///      ▼
///     ended
///
/// A round first fetches the objects whose changes were discarded, which are seldom any. It pulls up to the head that it
/// first sees. It then makes a *pass*, in which it pushes what was pending by then, and pulls what came meanwhile. It makes
/// another pass for as long as the hub answers that objects have changed.
struct SyncRound {
    enum State {
        /// Fetching the objects whose changes were discarded, up to `limit` at a time.
        case fetchingDiscarded(limit: Int, thenPulls: Bool)
        /// Pulling up to a position, which is nil until a reply has named the hub's head.
        case pulling(target: Int?)
        /// About to read the number of the store's last change, which bounds the pass.
        case startingPass
        /// Pushing the pending objects after a cursor whose last change is no later than `through`.
        case pushing(after: PendingCursor, through: Int)
        /// Telling the hub which displaced versions it may forget.
        case releasing
        case ended
    }

    enum Event {
        case began(pullingFirst: Bool)
        /// The objects that were asked for do not fit one reply.
        case fetchWasTooLarge
        /// No discarded change is left.
        case fetchFinished
        /// A page came from a hub with this head.
        case pageArrived(head: Int)
        /// The cursor has reached the pull's target.
        case pullFinished
        /// Pulls keep failing. The round pushes all the same, and then ends with this fault.
        case pullGotStuck(SyncFault)
        case passBegan(through: Int)
        /// The objects up to this cursor are dealt with, whether or not the hub took them.
        case pushed(upTo: PendingCursor)
        /// The hub left some objects until this replica has pulled.
        case objectsHadChanged
        /// The hub takes no pushes from this replica.
        case pushesForbidden
        /// No pending object is left in this sweep of the pass. See `PushTriage`.
        case sweepFinished
        case secondSweepBegan(through: Int)
        /// `head` is the last that the hub named, or nil if the round must ask for it again.
        case passFinished(head: Int?)
        /// The hub does not know this replica's checkpoint, or has given it another scope, so the round begins again.
        case startedOver
    }

    private static let maxFetchedObjects: Int = 1024

    private(set) var state: State = .ended
    /// Whether a pass is due once the pull has finished.
    private(set) var needsPass: Bool = true
    /// Why this round's pull got stuck, if it did.
    private(set) var pullFault: SyncFault?

    mutating func handle(_ event: Event) {
        switch event {
        case .began(let pullingFirst):
            needsPass = true
            pullFault = nil
            state = .fetchingDiscarded(limit: Self.maxFetchedObjects, thenPulls: pullingFirst)

        case .fetchWasTooLarge:
            guard case .fetchingDiscarded(let limit, let thenPulls) = state else { return }
            state = .fetchingDiscarded(limit: max(limit / 4, 1), thenPulls: thenPulls)

        case .fetchFinished:
            guard case .fetchingDiscarded(_, let thenPulls) = state else { return }
            state = thenPulls ? .pulling(target: nil) : .startingPass

        case .pageArrived(let head):
            guard case .pulling(let target) = state else { return }
            // A hub that is restored during the round may have a lower head than it first named.
            state = .pulling(target: min(target ?? head, head))

        case .pullFinished:
            state = needsPass ? .startingPass : .ended

        case .pullGotStuck(let fault):
            // This is safe at any cursor, since the hub takes only objects that have not changed past it.
            pullFault = fault
            state = .startingPass

        case .passBegan(let through):
            needsPass = false
            state = .pushing(after: PendingCursor(), through: through)

        case .pushed(let cursor):
            guard case .pushing(_, let through) = state else { return }
            state = .pushing(after: cursor, through: through)

        case .objectsHadChanged:
            needsPass = true

        case .pushesForbidden:
            needsPass = false
            state = stateAfterPass(head: nil)

        case .sweepFinished:
            state = .releasing

        case .secondSweepBegan(let through):
            state = .pushing(after: PendingCursor(), through: through)

        case .passFinished(let head):
            state = stateAfterPass(head: head)

        case .startedOver:
            handle(.began(pullingFirst: true))
        }
    }

    /// Throws the fault of a stuck pull, once. Call it when the round has ended.
    mutating func throwPullFault() throws(SyncFault) {
        if let fault = pullFault.take() { throw fault }
    }

    private func stateAfterPass(head: Int?) -> State {
        pullFault == nil ? .pulling(target: head) : .ended
    }
}
