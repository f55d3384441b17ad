import Tidemark
import TidemarkOS
import TidemarkStore

/// The thread of a `LiveSync`. It runs a round, sleeps until the store or the hub has something new, and runs another.
/// After a failure it backs off and starts again with a pull. Only a stop ends it.
final class LiveSyncLoop {
    /// What ended the sleep between two rounds.
    private enum Wakeup {
        /// The hub may have something new, so the round must pull first.
        case pullIsDue
        /// Only the store has something new.
        case pushIsDue
        /// The store names another hub or space.
        case hubWasChanged
    }

    /// What the log last said about sync.
    private enum Health {
        case working
        case offline
        case blocked
    }

    private struct LongPoll {
        let transfer: any RunningRequest
        let message: Message
        let startedAt: Double
    }

    /// A long poll that comes back empty sooner is not repeated at once, whatever answered it.
    private static let minPollSeconds: Double = 1

    private let store: Store
    private let configuration: SyncConfiguration
    private let transport: Transport
    private let flags: Locked<LiveSync.Flags>
    private let files: LiveFileSync
    private let onEvent: (LiveSync.Event) -> Void
    private var session: Session?
    private var poll: LongPoll?
    /// What the last long poll brought, for the round that follows it.
    private var polledPage: PolledPage?
    private var backoff: Backoff = Backoff()
    /// The reason of the fault with which the last round ended, if it had one.
    private var lastReason: String?
    private var loggedHealth: Health = .working

    init(
        store: Store, configuration: SyncConfiguration, transport: Transport,
        flags: Locked<LiveSync.Flags>, files: LiveFileSync, onEvent: @escaping (LiveSync.Event) -> Void
    ) {
        self.store = store
        self.configuration = configuration
        self.transport = transport
        self.flags = flags
        self.files = files
        self.onEvent = onEvent
    }

    func run() {
        while !flags.current.isStopped {
            let stepsBefore = session?.stateMachine.steps
            do {
                try stayCaughtUp()
            } catch is CancellationError {
                return
            } catch {
                let fault = error as? SyncFault ?? record(SyncFault(.blocking, "\(error)"))
                let madeProgress = session?.stateMachine.steps != stepsBefore
                if madeProgress { backoff.reset() }
                stopPolling()
                backOff(after: fault)
            }
        }
    }

    private func backOff(after fault: SyncFault) {
        let seconds = backoff.nextSeconds(after: fault, random: store.environment.random())
        let end = monotonicSeconds() + seconds
        while monotonicSeconds() < end {
            let isCutShort = flags.with { $0.isStopped || exchange(&$0.skipsBackoff, with: false) }
            if isCutShort { return }
            transport.advance(seconds: end - monotonicSeconds())
        }
    }

    /// Runs rounds until something fails or the store is given another hub.
    private func stayCaughtUp() throws {
        try joinIfInvited()
        guard let session = try currentSession() else {
            transport.advance(seconds: .infinity)
            return
        }
        var wakeup = Wakeup.pullIsDue
        var isFirstRound = true
        while wakeup != .hubWasChanged {
            var retryAt = Double.infinity
            switch try session.round(pullingFirst: wakeup == .pullIsDue, with: polledPage.take()) {
            case .caughtUp:
                report(nil)
            case .withUnsentObjects(let fault):
                report(fault)
                retryAt = monotonicSeconds() + Backoff.maxSeconds
            case .interrupted(let fault):
                report(fault)
                throw fault
            }
            if exchange(&isFirstRound, with: false) { files.tell { $0.isReconnected = true } }
            wakeup = try awaitWork(session, until: retryAt)
        }
    }

    private func joinIfInvited() throws {
        guard let file = configuration.invitationFile else { return }
        let enrolment = Enrolment(store: store, configuration: configuration, transport: transport) { [flags] in
            flags.current.isStopped
        }
        do {
            guard let name = try file.joinIfNeeded(by: enrolment) else { return }
            backoff.reset()
            onEvent(.notice("Joined as \(name)."))
        } catch let fault as SyncFault {
            throw record(fault)
        }
    }

    /// Sleeps in a long poll until a round is due.
    private func awaitWork(_ session: Session, until retryAt: Double) throws -> Wakeup {
        var checkedThrough = session.stateMachine.scannedThrough
        while monotonicSeconds() < retryAt {
            if flags.current.isStopped { throw CancellationError() }
            if let wakeup = try checkLongPoll(session) { return wakeup }
            if let wakeup = try checkStore(session, after: &checkedThrough) { return wakeup }
            if poll == nil {
                let (transfer, message) = try session.startWaiting()
                poll = LongPoll(transfer: transfer, message: message, startedAt: monotonicSeconds())
            }
            transport.advance(seconds: retryAt - monotonicSeconds())
        }
        return .pullIsDue
    }

    /// Takes the answer to the long poll, if it has come.
    private func checkLongPoll(_ session: Session) throws -> Wakeup? {
        guard let ended = poll, let result = ended.transfer.result else { return nil }
        poll = nil
        let response = try result.get()
        let reply = try response.reply()
        backoff.reset()
        if try session.stateMachine.callsForRound(reply) {
            polledPage = PolledPage(reply, in: response, to: ended.message)
            return .pullIsDue
        }
        // Otherwise it was this replica's own push that ended the poll.
        let cameBackEmpty = reply.latestNews <= ended.message.request.cursor
        if cameBackEmpty {
            try session.stateMachine.conclude()
            try session.connection.sleep(seconds: ended.startedAt + Self.minPollSeconds - monotonicSeconds())
        }
        return nil
    }

    /// Looks at the store if a commit has changed it. `checkedThrough` is the change up to which nothing is due.
    private func checkStore(_ session: Session, after checkedThrough: inout Int) throws -> Wakeup? {
        let hasChanged = flags.with { exchange(&$0.storeChanged, with: false) }
        guard hasChanged else { return nil }
        return try store.read { snapshot in
            let record = try snapshot.syncRecord()
            guard record.hub == session.address.url, record.space == session.address.space else {
                return .hubWasChanged
            }
            // Another process's failure, such as a command run without the token, must not stand as this one's.
            if record.problem?.reason != lastReason { return .pullIsDue }
            if try !snapshot.discardedKeys(limit: 1).isEmpty { return .pullIsDue }
            if try snapshot.hasPending(after: checkedThrough) { return .pushIsDue }
            checkedThrough = snapshot.lastChange
            return nil
        }
    }

    /// The session with the hub that the store names now, or nil if it names none.
    private func currentSession() throws -> Session? {
        guard let address = try configuration.bind(store) else { return nil }
        if let session, session.address == address { return session }
        stopPolling()
        let connection = HubConnection(
            store: store, address: address, configuration: configuration, transport: transport
        ) {
            [flags] in flags.current.isStopped
        }
        let opened = try Session(over: connection)
        files.tell { flags in
            flags.address = address
            flags.storeChanged = true
        }
        opened.stateMachine.onNotice = { [onEvent] in onEvent(.notice($0)) }
        session = opened
        if let warning = address.warning { onEvent(.trouble(warning)) }
        return opened
    }

    private func stopPolling() {
        if let poll { transport.abandon(poll.transfer) }
        poll = nil
    }

    /// Puts a failure outside a round in the log and, if the store can still be written, in the status.
    private func record(_ fault: SyncFault) -> SyncFault {
        report(fault)
        try? store.write { transaction in
            try transaction.replicator.updateSyncRecord {
                $0.problem = SyncRecord.Problem(isBlocking: fault.isBlocking, reason: fault.reason)
            }
        }
        return fault
    }

    /// Logs how a round ended. Reasons differ from one retry to the next on a poor link, so it logs only a change of health.
    private func report(_ fault: SyncFault?) {
        lastReason = fault?.reason
        var health = Health.working
        if let fault { health = fault.isBlocking ? .blocked : .offline }
        guard health != loggedHealth else { return }
        loggedHealth = health
        if let fault {
            onEvent(.trouble(fault.reason))
        } else {
            onEvent(.notice("Sync works again."))
        }
    }
}
