import TidemarkOS

/// Runs jobs that may block on at most `width` threads. Clients take turns, so one with many jobs starves no other. Each
/// connection has at most one job waiting, so the server's limit on connections bounds the queue.
package final class WorkerPool: Sendable {
    /// Whose job it is, and the group whose jobs contend for one lock.
    package struct Owner: Hashable, Sendable {
        let client: String
        let group: String

        package init(client: String = "", group: String = "") { (self.client, self.group) = (client, group) }
    }

    private typealias Job = @Sendable () -> Void

    private struct State {
        var threads: Int = 0
        var waiting: [Owner: [Job]] = [:]
        /// The owners with jobs, the next one first.
        var turns: ArraySlice<Owner> = []
        var runningByGroup: [String: Int] = [:]
    }

    private let name: String
    private let width: Int
    private let widthOfGroup: Int
    private let state: Locked<State> = Locked(State())

    package init(name: String, width: Int, widthOfGroup: Int = .max) {
        (self.name, self.width, self.widthOfGroup) = (name, width, widthOfGroup)
    }

    package func run(for owner: Owner = Owner(), _ job: @escaping @Sendable () -> Void) {
        let needsWorker = state.with { state in
            if state.waiting[owner] == nil { state.turns.append(owner) }
            state.waiting[owner, default: []].append(job)
            guard state.threads < width, state.runningByGroup[owner.group] ?? 0 < widthOfGroup else { return false }
            state.threads += 1
            return true
        }
        guard needsWorker else { return }
        _ = Worker(name: name) { [self] in
            var finished: Owner?
            while let (owner, job) = nextJob(after: finished) {
                job()
                finished = owner
            }
        }
    }

    private func nextJob(after finished: Owner?) -> (Owner, Job)? {
        state.with { state in
            if let group = finished?.group {
                state.runningByGroup[group] = state.runningByGroup[group].flatMap { $0 > 1 ? $0 - 1 : nil }
            }
            guard let index = state.turns.firstIndex(where: { state.runningByGroup[$0.group] ?? 0 < widthOfGroup }),
                case let owner = index == state.turns.startIndex
                    ? state.turns.removeFirst() : state.turns.remove(at: index),
                let job = state.waiting[owner]?.removeFirst()
            else {
                state.threads -= 1
                return nil
            }
            if state.waiting[owner]?.isEmpty == true { state.waiting[owner] = nil } else { state.turns.append(owner) }
            state.runningByGroup[owner.group, default: 0] += 1
            return (owner, job)
        }
    }
}
