import Dispatch
import TidemarkBase
import TidemarkOS

/// Removes the expired history and the unneeded files of every space, at the start and then every hour.
final class Sweeper: Sendable {
    private static let secondsBetweenSweeps: Double = 3600
    /// It bounds how long a push waits for the sweeper.
    private static let changesAtOnce: Int = 5000

    private let hub: Hub
    private let database: StorageGuard
    private let queue: DispatchQueue = DispatchQueue(label: "tidemark.sweeper")
    private let isStopped: Locked<Bool> = Locked(false)
    private let queuedSpaces: Locked<Set<String>> = Locked([])

    init(hub: Hub, database: StorageGuard) {
        self.hub = hub
        self.database = database
        queue.async { [weak self] in self?.sweep() }
    }

    func stop() { isStopped.with { $0 = true } }

    /// Purges what a push has erased, without waiting for the hour.
    func sweepFiles(of space: String) {
        let isQueued = !queuedSpaces.with { $0.insert(space).inserted }
        guard !isQueued else { return }
        queue.async { [self] in
            queuedSpaces.with { _ = $0.remove(space) }
            // The guard logs a failure, and the next sweep tries again.
            try? database.run { try collectFiles(of: space) }
        }
    }

    private func sweep() {
        // The guard logs a failure, and the next sweep tries again.
        try? database.run {
            for space in try hub.storage.fleet().heads.keys {
                try removeExpiredHistory(of: space)
                try collectFiles(of: space)
            }
        }
        queue.asyncAfter(deadline: .now() + Self.secondsBetweenSweeps) { [weak self] in self?.sweep() }
    }

    private func collectFiles(of space: String) throws {
        try FileHub(of: hub).collection(of: space).run { isStopped.current }
    }

    /// Pushes do this too, but a space may have none.
    private func removeExpiredHistory(of space: String) throws {
        while !isStopped.current, try hasExpiredHistory(in: space) {
            try hub.storage.write(space: space) {
                try hub.retention.removeExpired(
                    from: $0.tables, at: Environment.system.now(), changes: Self.changesAtOnce)
            }
        }
    }

    private func hasExpiredHistory(in name: String) throws -> Bool {
        try hub.storage.read(space: name) { space in
            guard space.hasHistory, let oldest = try PushLog(tables: space.tables).oldest() else { return false }
            return hub.retention.hasExpired(oldest, at: Environment.system.now())
        }
    }
}
