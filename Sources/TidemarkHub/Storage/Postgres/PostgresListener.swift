import TidemarkBase
import TidemarkMerge
import TidemarkOS

/// Carries a `HubEvent` from the process that commits to every process of the same database, by
/// `NOTIFY` and `LISTEN`.
///
/// It listens on a connection of its own, which it makes anew after a failure. Whenever it may have
/// missed an event, it reports a gap.
struct PostgresListener: Sendable {
    private static let channel: String = "tidemark"
    /// The payload of a change of access, as release 1 spells it. That of a commit is the space, the position and the token.
    private static let revocation: String = "revoked"
    private static let secondsBetweenPings: Double = 15
    private static let secondsBetweenAttempts: Double = 0.5

    let url: String
    let name: String
    let isClosed: @Sendable () -> Bool
    let observer: @Sendable (HubEvent) -> Void

    /// Queues a rare event, which PostgreSQL delivers when the transaction commits.
    static func announce(_ event: HubEvent, on connection: PostgresConnection) throws {
        try connection.rows("SELECT pg_notify('\(channel)', $1)", [SQLValue(payload(of: event))])
    }

    /// Commits, and then has the event delivered.
    ///
    /// A transaction that notifies holds one lock of the whole server until its commit is on the disk, so the event has a
    /// transaction of its own, which writes nothing. Both go in one message, so the server sends it even if this process dies.
    static func commit(on connection: PostgresConnection, announcing event: HubEvent?) throws {
        guard let event else { return try connection.execute("COMMIT") }
        let digits = payload(of: event).utf8.map { ($0 < 16 ? "0" : "") + String($0, radix: 16) }.joined()
        try connection.execute(
            "COMMIT; SELECT pg_notify('\(channel)', convert_from(decode('\(digits)', 'hex'), 'UTF8'))")
    }

    /// Listens until `isClosed` returns true.
    func run() {
        var hasReportedOutage = false
        while !isClosed() {
            do {
                let connection = try PostgresConnection(url: url, name: name)
                try connection.execute("LISTEN \(Self.channel)")
                hasReportedOutage = false
                observer(.gap)
                try relayEvents(from: connection)
            } catch {
                // After a gap the observers read for themselves, meet the error, and report it.
                if !hasReportedOutage { observer(.gap) }
                hasReportedOutage = true
                pause(seconds: Self.secondsBetweenAttempts)
            }
        }
    }

    private func relayEvents(from connection: PostgresConnection) throws {
        while !isClosed() {
            let payloads = try connection.notifications(withinSeconds: Self.secondsBetweenPings)
            // A server that has vanished says nothing either.
            if payloads.isEmpty { try connection.execute("SELECT 1") }
            for payload in payloads { observer(Self.event(from: payload)) }
        }
    }

    private static func payload(of event: HubEvent) -> String {
        guard case .commit(let space, let head) = event else { return revocation }
        return "\(space) \(head.position) \(head.token)"
    }

    /// A payload that this release cannot read counts as a gap.
    private static func event(from payload: String) -> HubEvent {
        if payload == revocation { return .accessChanged }
        let parts = payload.split(separator: " ")
        guard parts.count == 3, let position = Int(parts[1]), let token = UInt64(parts[2]) else {
            return .gap
        }
        return .commit(space: String(parts[0]), head: Checkpoint(position: position, token: token))
    }
}
