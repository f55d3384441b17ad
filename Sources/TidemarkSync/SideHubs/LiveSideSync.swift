import Tidemark
import TidemarkOS
import TidemarkStore

/// Keeps a store caught up with one side hub for as long as a `LiveSync` runs. It has a thread of its own, so a hub that is
/// away holds up no other.
final class LiveSideSync: Sendable {
    private let transport: Transport
    private let flags: Locked<LiveSync.Flags> = Locked(LiveSync.Flags())
    private let worker: Worker

    init(
        with hub: SideHub, store: Store, configuration: SyncConfiguration,
        onEvent: @escaping @Sendable (LiveSync.Event) -> Void
    ) throws {
        let transport = try Transport()
        self.transport = transport
        worker = Worker(name: "tidemark.side") { [flags] in
            LiveSideLoop(
                hub: hub, store: store, configuration: configuration, transport: transport, flags: flags,
                onEvent: onEvent
            ).run()
        }
    }

    func tell(_ change: (inout LiveSync.Flags) -> Void) {
        flags.with { change(&$0) }
        transport.wake()
    }

    /// Returns whether the thread ended in time.
    func stop(waitingSeconds: Double) -> Bool {
        tell { $0.isStopped = true }
        return worker.join(seconds: waitingSeconds)
    }
}

/// The thread of a `LiveSideSync`. It runs an exchange, and sleeps until the store or the hub has something new.
private final class LiveSideLoop {
    /// A file is looked at this often, since nothing announces that a stick has come.
    private static let secondsBetweenLooks: Double = 1
    /// On FAT, a write within two seconds of the last leaves no trace in the file's times.
    private static let maxSecondsWithoutExchange: Double = 60
    /// A run of commits that bring files leads to one exchange.
    private static let secondsToGather: Double = 0.05

    private let hub: SideHub
    private let store: Store
    private let configuration: SyncConfiguration
    private let transport: Transport
    private let flags: Locked<LiveSync.Flags>
    private let onEvent: (LiveSync.Event) -> Void
    private var session: SideSession?
    private var backoff: Backoff = Backoff()
    private var hasLoggedTrouble: Bool = false

    init(
        hub: SideHub, store: Store, configuration: SyncConfiguration, transport: Transport,
        flags: Locked<LiveSync.Flags>,
        onEvent: @escaping (LiveSync.Event) -> Void
    ) {
        self.hub = hub
        self.store = store
        self.configuration = configuration
        self.transport = transport
        self.flags = flags
        self.onEvent = onEvent
    }

    func run() {
        var effort = FileSync.Effort.thorough
        while !flags.current.isStopped {
            let stepsBefore = session?.steps
            do {
                let session = try currentSession()
                let fault = try session.exchange(exchange(&effort, with: hub.local == nil ? .usual : .thorough))
                backoff.reset()
                log(fault)
                try awaitWork(in: session, retrying: fault != nil)
            } catch is CancellationError {
                return
            } catch {
                let fault = error as? SyncFault ?? SyncFault(.blocking, "\(error)")
                effort = .thorough
                log(fault)
                if session?.steps != stepsBefore { backoff.reset() }
                backOff(after: fault)
            }
        }
    }

    private func currentSession() throws -> SideSession {
        let address = try configuration.address(of: hub, for: store)
        if let session, session.connection.address == address { return session }
        let connection = HubConnection(
            store: store, address: address, configuration: configuration, transport: transport, sideHub: hub
        ) {
            [flags] in flags.current.isStopped
        }
        let opened = SideSession(over: connection)
        opened.recordsUnknownHub = true
        opened.objects.onNotice = { [onEvent] in onEvent(.notice($0)) }
        if let warning = address.warning { onEvent(.trouble(warning)) }
        session = opened
        return opened
    }

    /// Sleeps until an exchange is due.
    private func awaitWork(in session: SideSession, retrying: Bool) throws {
        let revision = hub.local?.hub.revision
        let poll = revision == nil ? try startPolling(in: session) : nil
        defer { if let poll { transport.abandon(poll) } }
        let start = monotonicSeconds()
        var end = start + (retrying ? Backoff.maxSeconds : revision == nil ? .infinity : Self.maxSecondsWithoutExchange)
        flags.with { $0.storeChanged = true }
        while monotonicSeconds() < end {
            if flags.current.isStopped { throw CancellationError() }
            if flags.with({ exchange(&$0.storeChanged, with: false) }) {
                if try session.objects.hasNews() { return }
                if !retrying, let time = try session.timeOfNextFile() {
                    end = min(
                        end,
                        monotonicSeconds() + max(time.seconds(since: store.environment.now()), Self.secondsToGather))
                }
            }
            if let result = poll?.result {
                let reply = try result.get().reply()
                let hasNews =
                    try reply.knownPosition != nil
                    || store.read { snapshot in
                        try SideHubRecord.all(in: snapshot).contains {
                            $0.number == session.objects.hubNumber && $0.progress.cursor < reply.head.position
                        }
                    }
                return try session.connection.sleep(
                    seconds: hasNews ? 0 : start + Self.secondsBetweenLooks - monotonicSeconds())
            }
            if hub.local?.hub.revision != revision { return }
            transport.advance(
                seconds: min(end - monotonicSeconds(), revision == nil ? .infinity : Self.secondsBetweenLooks))
        }
    }

    private func startPolling(in session: SideSession) throws -> any RunningRequest {
        let (path, body) = try session.objects.longPoll()
        return try session.connection.start(body, to: path, silenceSeconds: Session.pollSilenceSeconds)
    }

    /// A stick that comes or is swapped ends the wait.
    private func backOff(after fault: SyncFault) {
        let revision = hub.local?.hub.revision
        let end = monotonicSeconds() + backoff.nextSeconds(after: fault, random: store.environment.random())
        while monotonicSeconds() < end, hub.local?.hub.revision == revision {
            if flags.with({ $0.isStopped || exchange(&$0.skipsBackoff, with: false) }) { return }
            transport.advance(seconds: min(end - monotonicSeconds(), Self.secondsBetweenLooks))
        }
    }

    private func log(_ fault: SyncFault?) {
        let isInTrouble = fault != nil
        guard isInTrouble != hasLoggedTrouble else { return }
        hasLoggedTrouble = isInTrouble
        let name = "The side hub \(hub.address.printable())"
        onEvent(fault.map { .trouble("\(name): \($0.reason)") } ?? .notice("\(name) syncs again."))
    }
}
