import Tidemark
import TidemarkOS
import TidemarkStore

/// The thread of a `LiveFileSync`. It runs a pass, tidies the store if that is due, and sleeps until a commit or until a file is
/// to be tried again. In a store without files it has no timer.
final class LiveFileLoop {
    /// A run of commits leads to one pass.
    private static let secondsToGather: Double = 0.02
    /// The hub is asked this often whether it still has the files, and the store is tidied as often.
    private static let secondsBetweenChecks: Double = 3600
    /// A cache is trimmed this soon after a commit, which may have brought a file.
    private static let secondsUntilTrimming: Double = 2
    /// When to look again at a file that another process was fetching.
    private static let secondsUntilLookingAgain: Double = 2

    private let store: Store
    private let configuration: SyncConfiguration
    private let transport: Transport
    private let flags: Locked<LiveFileSync.Flags>
    private let onEvent: (LiveSync.Event) -> Void
    private var session: FileSession?
    private var backoff: Backoff = Backoff()
    /// When to try again after a fault.
    private var resumeAt: Double = 0
    private var checkAt: Double = 0
    private var tidyAt: Double = 0
    private var hasLoggedTrouble: Bool = false

    init(
        store: Store, configuration: SyncConfiguration, transport: Transport, flags: Locked<LiveFileSync.Flags>,
        onEvent: @escaping (LiveSync.Event) -> Void
    ) {
        self.store = store
        self.configuration = configuration
        self.transport = transport
        self.flags = flags
        self.onEvent = onEvent
    }

    func run() {
        while !flags.current.isStopped {
            do {
                sleep(until: try work(), wakingForCommits: true)
            } catch is CancellationError {
                return
            } catch {
                backOff(after: error as? SyncFault ?? SyncFault(.blocking, "\(error)"))
                sleep(until: resumeAt, wakingForCommits: false)
            }
        }
    }

    /// Does all that is due, and returns when to do so again if no commit comes.
    private func work() throws -> Double {
        flags.with { $0.storeChanged = false }
        if flags.with({ exchange(&$0.isReconnected, with: false) }) {
            checkAt = 0
            resumeAt = 0
        }
        guard try store.read({ try FileCatalog(in: $0) != nil }) else { return .infinity }
        try tidyIfDue()
        guard let session = try currentSession() else { return tidyAt }
        try pass(in: session)
        let now = monotonicSeconds()
        let retry = try store.read { try FileCatalog(in: $0)?.retryTimes()?.lowerBound }
        let times = [
            retry.map { now + $0.seconds(since: store.environment.now()) },
            session.files.downloads.hasLeftFile ? now + Self.secondsUntilLookingAgain : nil,
            session.files.faultOfLane == nil ? nil : resumeAt,
        ]
        return times.compactMap { $0 }.reduce(min(tidyAt, checkAt), min)
    }

    /// Throws if the hub is out of reach. If only one direction is blocked, the other goes on while that one backs off.
    private func pass(in session: FileSession) throws {
        if monotonicSeconds() >= checkAt {
            try session.files.askWhetherHubWasRestored()
            checkAt = monotonicSeconds() + Self.secondsBetweenChecks
        }
        let effort: FileSync.Effort = monotonicSeconds() >= resumeAt ? .usual : .sparing
        let bytesBefore = session.files.bytesMoved
        let fault = try session.pass(effort)
        let hasMoved = session.files.bytesMoved != bytesBefore
        if hasMoved { scheduleTrimming() }
        if hasMoved || fault == nil { backoff.reset() }
        guard let fault else {
            return log(
                try store.read { try UnsentFiles(in: $0)?.problems() ?? FileCatalog(in: $0)?.problemOfFetching() })
        }
        guard fault == session.files.faultOfLane else { throw fault }
        if monotonicSeconds() >= resumeAt { backOff(after: fault) }
    }

    private func backOff(after fault: SyncFault) {
        // The objects' sync logs an outage.
        if fault.isBlocking { log(fault.reason) }
        resumeAt = monotonicSeconds() + backoff.nextSeconds(after: fault, random: store.environment.random())
    }

    private func currentSession() throws -> FileSession? {
        guard let address = flags.current.address else { return nil }
        if let session, session.connection.address == address { return session }
        let connection = HubConnection(
            store: store, address: address, configuration: configuration, transport: transport
        ) {
            [flags] in flags.current.isStopped
        }
        let opened = try FileSession(over: connection, fetches: !configuration.fetchesFilesOnDemand)
        // A long transfer must not hold up the files that were put off.
        opened.onPause = { [unowned opened] in try opened.files.retryFiles() }
        session = opened
        return opened
    }

    private func tidyIfDue() throws {
        guard monotonicSeconds() >= tidyAt else { return }
        tidyAt = monotonicSeconds() + Self.secondsBetweenChecks
        try configuration.tidyFiles(of: store)
    }

    private func scheduleTrimming() {
        if configuration.fetchesFilesOnDemand { tidyAt = min(tidyAt, monotonicSeconds() + Self.secondsUntilTrimming) }
    }

    private func sleep(until end: Double, wakingForCommits: Bool) {
        while monotonicSeconds() < end {
            let current = flags.current
            if current.isStopped || current.isReconnected { return }
            if current.storeChanged, wakingForCommits {
                scheduleTrimming()
                return pause(seconds: Self.secondsToGather)
            }
            transport.advance(seconds: end - monotonicSeconds())
        }
    }

    /// Logs the start of trouble, and nothing more until a pass has found none.
    private func log(_ trouble: String?) {
        if let trouble, !hasLoggedTrouble { onEvent(.trouble(trouble)) }
        hasLoggedTrouble = trouble != nil
    }
}
