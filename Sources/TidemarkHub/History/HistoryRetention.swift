import TidemarkBase

/// For how long a hub keeps its history. What is older is never shown, and is removed a piece at a time.
package struct HistoryRetention: Sendable {
    package static let standard: HistoryRetention = HistoryRetention(days: 30)
    package static let maxDays: Int = 36_500

    private static let pushesAtOnce: Int = 256

    /// With 0, nothing is recorded.
    package let days: Int

    package init(days: Int) { self.days = min(days, Self.maxDays) }

    /// The time of the oldest push that is kept.
    func earliestTime(at now: Instant) -> Int { days == 0 ? .max : now.microseconds - days * 86_400_000_000 }

    func hasExpired(_ push: PushLog.Record, at now: Instant) -> Bool { push.time.microseconds < earliestTime(at: now) }

    /// Removes the oldest pushes if they have expired: one at least, and up to about this many changes.
    func removeExpired(from tables: SpaceTables, at now: Instant, changes limit: Int) throws {
        let log = PushLog(tables: tables)
        let oldest = try log.find(PushLog.Filter(), limit: Self.pushesAtOnce, newestFirst: false)
        let start = oldest.first?.positions.lowerBound ?? 0
        let expired = oldest.prefix { hasExpired($0, at: now) && $0.positions.lowerBound <= start + limit }
        guard let end = expired.last?.positions.upperBound else { return }
        try log.remove(before: end + 1)
        try ChangeLog(tables: tables).remove(before: end + 1)
    }
}
