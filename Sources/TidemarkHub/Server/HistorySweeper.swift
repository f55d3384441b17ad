import Dispatch
import TidemarkBase
import TidemarkOS

/// Removes the expired history of every space, at the start and then every hour. Pushes do that too, but a space may have none.
final class HistorySweeper: Sendable {
    private static let secondsBetweenSweeps: Double = 3600
    /// It bounds how long a push waits for the sweeper.
    private static let changesAtOnce: Int = 5000

    private let hub: Hub
    private let database: StorageGuard
    private let queue: DispatchQueue = DispatchQueue(label: "tidemark.history")
    private let isStopped: Locked<Bool> = Locked(false)

    init(hub: Hub, database: StorageGuard) {
        self.hub = hub
        self.database = database
        queue.async { [weak self] in self?.sweep() }
    }

    func stop() { isStopped.with { $0 = true } }

    private func sweep() {
        // The guard logs a failure, and the next sweep tries again.
        try? database.run {
            for space in try hub.storage.fleet().heads.keys {
                while !isStopped.current, try hasExpiredHistory(in: space) {
                    try hub.storage.write(space: space) {
                        try hub.retention.removeExpired(
                            from: $0.tables, at: Environment.system.now(), changes: Self.changesAtOnce)
                    }
                }
            }
        }
        queue.asyncAfter(deadline: .now() + Self.secondsBetweenSweeps) { [weak self] in self?.sweep() }
    }

    private func hasExpiredHistory(in name: String) throws -> Bool {
        try hub.storage.read(space: name) { space in
            guard space.hasHistory, let oldest = try PushLog(tables: space.tables).oldest() else { return false }
            return hub.retention.hasExpired(oldest, at: Environment.system.now())
        }
    }
}
