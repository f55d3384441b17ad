import TidemarkProtocol
import TidemarkStore

/// The step of a round in which a store that is about to pull from the start compares itself with its main hub.
///
/// It only saves work. Whatever it does not find equal is pending and pulled as usual, so it can be given up at any point.
struct MainReconciliation {
    private static let maxFailures: Int = 2

    private let store: Store
    private let minObjects: Int
    /// The epoch of the store's progress that the rest is about.
    private var epoch: Int?
    private var reconciler: Reconciler?
    private var isOver: Bool = false
    private var failures: Int = 0

    init(store: Store, minObjects: Int) {
        self.store = store
        self.minObjects = minObjects
    }

    /// The next message, or nil if the round is to pull. The first only asks for the hub's head and capabilities.
    mutating func nextMessage(from messages: MessageBuilder) throws -> Message? {
        let (progress, isDue) = try store.read { snapshot in
            let progress = try snapshot.syncRecord().progress
            guard progress.cursor == 0, try !snapshot.scope().rights.hasRole else { return (progress, false) }
            return (progress, try snapshot.rowCount(upTo: minObjects) >= minObjects)
        }
        if progress.epoch != epoch {
            self = MainReconciliation(store: store, minObjects: minObjects)
            epoch = progress.epoch
        }
        guard isDue, !isOver else { return nil }
        var message =
            try reconciler?.question.map { try messages.digest(ranges: $0.ranges, splitDigits: $0.splitDigits) }
            ?? messages.greeting()
        message.isForReconciling = true
        return message
    }

    /// Takes a reply, and returns the outcome once there is one.
    mutating func take(_ reply: HubReply, to message: Message) throws -> Reconciler.Outcome? {
        if message.request.operation == .digest {
            try reconciler?.take(reply)
        } else if reply.capabilities.contains(.meetings) {
            reconciler = try Reconciler(of: store, withHubAt: reply.head, minObjects: minObjects)
        }
        isOver = reconciler?.question == nil
        return reconciler?.outcome
    }

    /// Starts again after a failure, since the hub may be another by then. A hub that keeps failing to answer is pulled whole.
    mutating func noteFailure(_ fault: SyncFault) {
        reconciler = nil
        if fault.mayBeDueToMessage || fault.isBlocking { failures += 1 }
        isOver = failures >= Self.maxFailures
    }
}
