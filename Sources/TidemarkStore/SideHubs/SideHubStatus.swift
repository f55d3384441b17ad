import TidemarkBase

/// How a store stands with one side hub.
public struct SideHubStatus: Equatable, Sendable {
    /// The address or the path at which it was last met.
    public let hub: String
    /// `synced`, `pending`, `offline` or `blocked`, as of the last exchange.
    public let state: StoreStatus.State
    /// How many objects it may lack something of.
    public let pending: Int
    /// When offline or blocked: what happened and what to do.
    public let reason: String?

    package let lastCaughtUp: Instant?

    /// One for each address. Where several hubs have been met at one, as sticks are, it is the latest.
    static func all(in snapshot: Snapshot) throws -> [SideHubStatus] {
        var addresses: Set<String> = []
        return try SideHubRecord.all(in: snapshot).filter { addresses.insert($0.address).inserted }
            .map { try SideHubStatus($0, in: snapshot) }.sorted { $0.hub < $1.hub }
    }

    private init(_ record: SideHubRecord, in snapshot: Snapshot) throws {
        hub = record.address
        pending = try Outbox(of: record, in: snapshot).count()
        reason = record.problem?.reason
        lastCaughtUp = record.lastSync
        let hasUnsentFiles =
            try SideFileSchedule(of: record.number, in: snapshot)?.nextToSend(limit: 1).isEmpty == false
        let isBehind = record.lastSync == nil || record.progress.cursor < record.progress.head
        if let problem = record.problem {
            state = problem.isBlocking ? .blocked : .offline
        } else {
            state = pending > 0 || hasUnsentFiles || isBehind ? .pending : .synced
        }
    }

    package var json: JSONValue {
        [
            "hub": JSONValue(hub), "state": JSONValue(state.rawValue), "pending": JSONValue(pending),
            "lastSync": JSONValue(orNull: lastCaughtUp?.wholeSeconds.rfc3339), "reason": JSONValue(orNull: reason),
        ]
    }
}
