import Tidemark
import TidemarkOS
import TidemarkStore

/// Keeps a store caught up with its hub on a thread of its own: it pushes each commit at once, hears of others' through a
/// long poll, and retries for ever.
package final class LiveSync: Sendable {
    /// What is worth a line in a log. An outage is reported when it starts and ends, not at each retry.
    package enum Event: Sendable {
        case trouble(String)
        case notice(String)
    }

    private let transport: Transport
    private let flags: Locked<Flags> = Locked(Flags())
    private let subscription: Store.Subscription
    private let worker: Worker
    private let files: LiveFileSync
    private let sides: [LiveSideSync]

    /// What other threads tell the sync thread.
    struct Flags {
        var isStopped: Bool = false
        var storeChanged: Bool = false
        var skipsBackoff: Bool = false
    }

    /// Starts at once. Without a hub, it waits for the store to be given one.
    package init(store: Store, configuration: SyncConfiguration, onEvent: @escaping @Sendable (Event) -> Void) throws {
        try configuration.check()
        var pinned = configuration
        // A hub that was named goes with the space that it had now, wherever the store is moved later.
        let address = try configuration.bind(store, replacingHubAtOnce: true)
        // With an invitation, the space is not known yet.
        if configuration.hub != nil, configuration.invitationFile == nil { pinned.space = address?.space }
        pinned.rebinds = false
        let transport = try Transport()
        let flags = flags
        for hub in pinned.sideHubs { _ = try pinned.address(of: hub, for: store) }
        try Self.forgetUnreachedHubs(of: store, except: pinned.sideHubs)
        let sides = try pinned.sideHubs.map {
            try LiveSideSync(with: $0, store: store, configuration: pinned, onEvent: onEvent)
        }
        self.sides = sides
        let files = try LiveFileSync(store: store, configuration: pinned, onEvent: onEvent)
        self.transport = transport
        self.files = files
        subscription = store.subscribe {
            flags.with { $0.storeChanged = true }
            transport.wake()
            files.tell { $0.storeChanged = true }
            for side in sides { side.tell { $0.storeChanged = true } }
        }
        worker = Worker(name: "tidemark.sync") { [pinned] in
            let loop = LiveSyncLoop(
                store: store, configuration: pinned, transport: transport, flags: flags, files: files, onEvent: onEvent)
            loop.run()
        }
    }

    deinit { stop(waitingSeconds: 0) }

    /// Whether its thread is at work rather than waiting for the network or a commit, and a count of its steps.
    package var activity: (isBusy: Bool, steps: Int) {
        let activity = transport.activity.current
        return (!activity.isAsleep, activity.sleeps)
    }

    /// Ends the wait after a failure, for when there is reason to think that the hub is back.
    package func retryNow() {
        flags.with { $0.skipsBackoff = true }
        transport.wake()
        files.tell { $0.isReconnected = true }
        for side in sides { side.tell { $0.skipsBackoff = true } }
    }

    /// Returns whether its threads ended in time. They may not while another process holds the store's lock.
    @discardableResult
    package func stop(waitingSeconds: Double) -> Bool {
        flags.with { $0.isStopped = true }
        transport.wake()
        let deadline = monotonicSeconds() + waitingSeconds
        var secondsLeft: Double { max(deadline - monotonicSeconds(), 0) }
        for side in sides { side.tell { $0.isStopped = true } }
        let haveEnded = [files.stop(waitingSeconds: secondsLeft), worker.join(seconds: secondsLeft)]
        return (haveEnded + sides.map { $0.stop(waitingSeconds: secondsLeft) }).allSatisfy { $0 }
    }

    /// Takes out of the status the side hubs that were once in the settings, and that the store has never synced with.
    private static func forgetUnreachedHubs(of store: Store, except hubs: [SideHub]) throws {
        let unreached = try store.read(SideHubRecord.all).filter { record in
            record.identity == nil && record.lastSync == nil && !hubs.contains { $0.address == record.address }
        }
        guard !unreached.isEmpty else { return }
        try store.write { try unreached.forEach(SideHubBook(in: $0).forget) }
    }
}
