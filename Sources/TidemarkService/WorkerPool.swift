import TidemarkOS

/// Runs jobs that may block, in order, on at most `width` threads. Each connection has at most one job waiting, so the
/// server's limit on connections bounds the queue.
package final class WorkerPool: Sendable {
    private struct State {
        var running: Int = 0
        var waiting: ArraySlice<@Sendable () -> Void> = []
    }

    private let name: String
    private let width: Int
    private let state: Locked<State> = Locked(State())

    package init(name: String, width: Int) {
        self.name = name
        self.width = width
    }

    package func run(_ job: @escaping @Sendable () -> Void) {
        let needsWorker = state.with { state in
            state.waiting.append(job)
            guard state.running < width else { return false }
            state.running += 1
            return true
        }
        guard needsWorker else { return }
        _ = Worker(name: name) { [self] in
            while let job = nextJob() { job() }
        }
    }

    private func nextJob() -> (@Sendable () -> Void)? {
        state.with { state in
            guard let job = state.waiting.first else {
                state.running -= 1
                return nil
            }
            // A slice would keep the job, and the request's body with it, until the next reallocation.
            state.waiting[state.waiting.startIndex] = {}
            state.waiting.removeFirst()
            return job
        }
    }
}
