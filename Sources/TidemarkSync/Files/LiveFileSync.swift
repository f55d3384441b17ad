import Tidemark
import TidemarkOS
import TidemarkStore

/// Sends and fetches a store's files for as long as a `LiveSync` runs. It has a thread and a connection of its own, so that
/// objects never wait for files.
final class LiveFileSync: Sendable {
    /// What other threads tell its thread.
    struct Flags {
        var isStopped: Bool = false
        var storeChanged: Bool = false
        /// The hub that the objects sync with, once there is one.
        var address: HubAddress?
        /// Whether the hub has just been reached, for the first time or after a failure. It may have been restored meanwhile.
        var isReconnected: Bool = false
    }

    private let transport: Transport
    private let flags: Locked<Flags> = Locked(Flags())
    private let worker: Worker

    init(store: Store, configuration: SyncConfiguration, onEvent: @escaping @Sendable (LiveSync.Event) -> Void) throws {
        let transport = try Transport()
        self.transport = transport
        worker = Worker(name: "tidemark.files") { [flags] in
            LiveFileLoop(
                store: store, configuration: configuration, transport: transport, flags: flags, onEvent: onEvent
            )
            .run()
        }
    }

    func tell(_ change: (inout Flags) -> Void) {
        flags.with { change(&$0) }
        transport.wake()
    }

    /// Returns whether the thread ended in time.
    func stop(waitingSeconds: Double) -> Bool {
        tell { $0.isStopped = true }
        return worker.join(seconds: waitingSeconds)
    }
}
