import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkStore

/// What came of joining a space.
public struct JoinReport: Equatable, Sendable {
    /// The device's name on the hub. It has a suffix if the one that was asked for is taken.
    public let name: String
    /// What the first sync exchanged.
    public let sync: SyncReport
}

extension PersistentContainer {
    /// Joins a space with the line that `tidemark hub invite` printed, and syncs. From then on `sync()` and `SyncEngine` need
    /// no configuration.
    ///
    /// The device makes a token of its own, and keeps it beside the store, which must be on disk. If this throws, call it
    /// again: with the same invitation, that uses up nothing.
    ///
    /// - Parameters:
    ///   - invitation: The line. Spaces and line breaks in it do no harm.
    ///   - name: What the hub should call this device. Nil means the host's name.
    ///   - configuration: How to sync. Its hub and token are not used, since the invitation brings both.
    @discardableResult
    public func join(
        _ invitation: String, as name: String? = nil, configuration: SyncConfiguration = SyncConfiguration()
    ) async throws -> JoinReport {
        let code = try InvitationCode(parsing: Bytes(invitation))
        let join = try SingleJoin(store: store, code: code, configuration: configuration)
        return try await withTaskCancellationHandler {
            try await offloading { JoinReport(name: try join.enrol(as: name), sync: try join.sync.run()) }
        } onCancel: {
            join.cancel()
        }
    }
}

/// One join, which retries passing faults until the hub accepts or refuses, or its timeout has gone by.
package final class SingleJoin: Sendable {
    /// The sync to run once the store is enrolled.
    package let sync: SingleSync
    private let code: InvitationCode
    private let transport: Transport
    private let isCancelled: Locked<Bool> = Locked(false)

    package init(store: Store, code: InvitationCode, configuration: SyncConfiguration) throws {
        var joined = configuration
        joined.hub = nil
        joined.token = nil
        joined.tokenFile = nil
        self.code = code
        sync = try SingleSync(store: store, configuration: joined)
        transport = try Transport()
    }

    /// Makes `enrol` and the sync throw soon. Any thread may call it.
    func cancel() {
        isCancelled.with { $0 = true }
        transport.wake()
        sync.cancel()
    }

    /// Registers the store's token, and returns its name on the hub. It blocks this thread until then.
    package func enrol(as name: String?) throws -> String {
        let enrolment = Enrolment(store: sync.store, configuration: sync.configuration, transport: transport) {
            self.isCancelled.current
        }
        let deadline = monotonicSeconds() + sync.configuration.timeoutSeconds
        var backoff = Backoff()
        while true {
            do {
                return try enrolment.attempt(with: code, name: name)
            } catch let fault as SyncFault {
                guard !fault.isBlocking else { throw TidemarkError(.hub, fault.reason) }
                let secondsLeft = deadline - monotonicSeconds()
                guard secondsLeft > fault.retryAfterSeconds ?? 0 else {
                    throw TidemarkError(.hub, "\(fault.reason) Joining again with this invitation uses up nothing.")
                }
                let seconds = backoff.nextSeconds(after: fault, random: sync.store.environment.random())
                try transport.wait(seconds: min(seconds, secondsLeft), unless: enrolment.isCancelled)
            }
        }
    }
}
