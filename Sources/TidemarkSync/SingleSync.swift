import Tidemark
import TidemarkOS
import TidemarkStore

/// What one sync exchanged, in objects.
public struct SyncReport: Equatable, Sendable {
    /// Objects that the hub took.
    public let pushed: Int
    /// Objects that brought something new.
    public let pulled: Int

    package var json: JSONValue { ["pushed": JSONValue(pushed), "pulled": JSONValue(pulled)] }
}

/// One sync that retries passing faults until it is caught up, is refused, or has made no progress for its timeout.
package final class SingleSync: Sendable {
    let store: Store
    let configuration: SyncConfiguration
    private let transport: Transport
    private let isCancelled: Locked<Bool> = Locked(false)

    package init(store: Store, configuration: SyncConfiguration) throws {
        try configuration.check()
        self.store = store
        self.configuration = configuration
        transport = try Transport()
    }

    /// Makes `run` throw soon. Any thread may call it.
    package func cancel() {
        isCancelled.with { $0 = true }
        transport.wake()
    }

    /// Syncs, and blocks this thread until the end. `onProgress` is given the share that is done, from 0 to 1.
    ///
    /// - Parameter requiresAllSent: If false, objects that the hub does not take are a notice and no failure.
    package func run(
        requiresAllSent: Bool = true, onNotice: @escaping (String) -> Void = { _ in },
        onProgress: ((Double) -> Void)? = nil
    ) throws
        -> SyncReport
    {
        let session = try openSession()
        if let onProgress {
            let pending = try store.read { try $0.pendingSummary().count }
            session.onReply = { [store, unowned session] in
                let pulledShare = try store.read { try $0.syncRecord().progress.pulledShare }
                let pushedShare = Double(session.stateMachine.pushed) / Double(max(pending, 1))
                onProgress(pulledShare ?? pushedShare)
            }
        }
        session.stateMachine.onNotice = onNotice
        if let warning = session.address.warning { onNotice(warning) }
        try retrying(session) {
            switch try session.round() {
            case .caughtUp: return
            case .withUnsentObjects(let fault) where !requiresAllSent: onNotice(fault.reason)
            case .withUnsentObjects(let fault), .interrupted(let fault): throw fault
            }
        }
        return SyncReport(pushed: session.stateMachine.pushed, pulled: session.stateMachine.pulled)
    }

    func openSession() throws -> Session {
        guard let address = try configuration.bind(store) else {
            throw TidemarkError(
                .usage,
                "This store has no hub yet. Name one with --hub URL; the store then remembers it. "
                    + "With an invitation, run 'tidemark join'.")
        }
        return try Session(
            store: store, address: address, configuration: configuration, transport: transport,
            isCancelled: { [self] in isCancelled.current })
    }

    /// Runs `attempt` again after each passing fault, until the timeout has gone by without progress.
    func retrying<Result>(_ session: Session, _ attempt: () throws -> Result) throws -> Result {
        var backoff = Backoff()
        var steps = session.stateMachine.steps
        var deadline = monotonicSeconds() + configuration.timeoutSeconds
        while true {
            do {
                return try attempt()
            } catch let fault as SyncFault {
                if session.stateMachine.steps != steps {
                    steps = session.stateMachine.steps
                    deadline = monotonicSeconds() + configuration.timeoutSeconds
                    backoff.reset()
                }
                let secondsLeft = deadline - monotonicSeconds()
                let hasTimeToRetry = secondsLeft > (fault.retryAfterSeconds ?? 0)
                guard !fault.isBlocking, hasTimeToRetry else {
                    throw TidemarkError(.hub, fault.reason)
                }
                let seconds = backoff.nextSeconds(after: fault, random: store.environment.random())
                try session.sleep(seconds: min(seconds, secondsLeft))
            }
        }
    }
}
