import TidemarkBase
import TidemarkOS

/// Lets a few tasks at a time have a thread for work that blocks. The others wait in the order in which they came, and
/// hold no thread meanwhile.
final class Turnstile: Sendable {
    private struct State {
        var freePlaces: Int
        /// By ticket. One that was cancelled leaves a gap.
        var waiting: [Int: CheckedContinuation<Void, any Error>] = [:]
        var lastTicket: Int = 0
        var lastCalled: Int = 0
    }

    private let state: Locked<State>

    init(places: Int) { state = Locked(State(freePlaces: places)) }

    /// Runs `work` on a thread once it has a place. The task's cancellation ends the wait, and reaches the work.
    ///
    /// - Parameter next: A second turnstile, to be passed after this one.
    func run<Result: Sendable>(
        thenPassing next: Turnstile? = nil, _ work: @escaping @Sendable () throws -> Result
    ) async throws -> Result {
        try await enter()
        do {
            try await next?.enter()
        } catch {
            leave()
            throw error
        }
        return try await offloadingCancellably {
            // The places are free before the task goes on, so its next call finds them so.
            defer {
                next?.leave()
                self.leave()
            }
            return try work()
        }
    }

    private func enter() async throws {
        let ticket: Locked<Int?> = Locked(nil)
        try await withTaskCancellationHandler {
            try await withCheckedThrowingContinuation { (continuation: CheckedContinuation<Void, any Error>) in
                let outcome: Result<Void, any Error>? = state.with { state in
                    if state.freePlaces > 0 {
                        state.freePlaces -= 1
                        return .success(())
                    }
                    if Task.isCancelled { return .failure(CancellationError()) }
                    state.lastTicket += 1
                    state.waiting[state.lastTicket] = continuation
                    ticket.with { $0 = state.lastTicket }
                    return nil
                }
                if let outcome { continuation.resume(with: outcome) }
            }
        } onCancel: {
            let continuation = state.with { state in ticket.current.flatMap { state.waiting.removeValue(forKey: $0) } }
            continuation?.resume(throwing: CancellationError())
        }
    }

    /// Hands the place to the task that has waited longest.
    private func leave() {
        let next: CheckedContinuation<Void, any Error>? = state.with { state in
            while state.lastCalled < state.lastTicket {
                state.lastCalled += 1
                if let continuation = state.waiting.removeValue(forKey: state.lastCalled) { return continuation }
            }
            state.freePlaces += 1
            return nil
        }
        next?.resume()
    }
}
