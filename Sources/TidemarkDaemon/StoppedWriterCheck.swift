import Tidemark
import TidemarkOS
import TidemarkSQLite
import TidemarkService

/// Tells a client that would only join a queue behind a stopped process which process that is.
final class StoppedWriterCheck: Sendable {
    /// How long a stopped process may hold the writer's lock before writes are refused rather than queued.
    private static let secondsBehindAStoppedProcess: Double = 5
    /// A look reads several files, so one that finds no stopped process serves the requests of this long a time.
    private static let secondsBetweenLooks: Double = 0.02

    private let database: Database
    /// On the monotonic clock.
    private let nextLook: Locked<Double> = Locked(-.infinity)

    init(of database: Database) { self.database = database }

    func refuseIfItWouldHang(_ request: HTTPRequest) throws {
        let onlyReads = ["GET", "HEAD"].contains(request.method)
        let now = monotonicSeconds()
        guard !onlyReads, now >= nextLook.current else { return }
        guard let holder = database.lockHolder, holder.isStopped else {
            nextLook.with { $0 = now + Self.secondsBetweenLooks }
            return
        }
        guard (holder.heldSeconds ?? 0) >= Self.secondsBehindAStoppedProcess else { return }
        throw TidemarkError(.store, holder.explanation)
    }
}
