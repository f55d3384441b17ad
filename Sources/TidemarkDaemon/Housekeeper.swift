import CLinux
import Dispatch
import Tidemark
import TidemarkOS
import TidemarkService

/// Follows commits: it keeps the status line fresh, and once they have ceased it gives memory back. An idle daemon has no
/// timer running.
final class Housekeeper: Sendable {
    private struct State {
        var isScheduled: Bool = false
        var seenGeneration: Int = -1
        var quietLooks: Int = 0
        var hasFailed: Bool = false
        var subscription: Store.Subscription?
    }

    private static let secondsBetweenLooks: Double = 0.5
    private static let quietLooksBeforeRelaxing: Int = 4

    private let store: Store
    private let queue: DispatchQueue = DispatchQueue(label: "tidemark.housekeeping")
    private let state: Locked<State> = Locked(State())
    private let showsStatus: Bool = environmentValue("NOTIFY_SOCKET") != nil

    init(_ store: Store) {
        self.store = store
        let subscription = store.subscribe { [weak self] in self?.schedule() }
        state.with { $0.subscription = subscription }
        schedule()
    }

    private func schedule() {
        guard !state.with({ exchange(&$0.isScheduled, with: true) }) else { return }
        queue.asyncAfter(deadline: .now() + Self.secondsBetweenLooks) { [weak self] in self?.look() }
    }

    private func look() {
        let quietLooks = state.with { state in
            let generation = store.generation
            state.quietLooks =
                exchange(&state.seenGeneration, with: generation) == generation ? state.quietLooks + 1 : 0
            state.isScheduled = false
            return state.quietLooks
        }
        do {
            let status = showsStatus ? try store.status() : nil
            if let status { ServiceManager.show(status: status.summary) }
            // A round ends by releasing a lock, which no commit announces.
            guard quietLooks >= Self.quietLooksBeforeRelaxing, status?.state != .syncing, !store.database.hasWriters
            else { return schedule() }
            try store.database.relax()
            malloc_trim(0)
        } catch {
            ServiceManager.show(status: "blocked. \(error)")
            if !state.with({ exchange(&$0.hasFailed, with: true) }) { Log.write(.error, "\(error)") }
        }
    }
}
