import Dispatch

/// Runs `produce` on a second thread and `consume` on this one, a batch at a time, with at most one batch waiting.
///
/// An error on either side stops both. Batches that have been consumed go back to be freed by the thread that made them,
/// which keeps that work off the side that holds the database.
package func pipeline<Batch: Sendable>(
    produce: @escaping @Sendable (_ emit: (Batch) throws -> Void) throws -> Void, consume: (Batch) throws -> Void
) throws {
    let shared = Locked(PipelineState<Batch>())
    let (room, ready) = (DispatchSemaphore(value: 0), DispatchSemaphore(value: 0))
    room.signal()
    let producer = Worker(name: "tidemark.producer") {
        let ending = Result {
            try produce { batch in
                room.wait()
                let spent = try shared.with { state in
                    if state.isAbandoned { throw CancellationError() }
                    state.waiting = batch
                    return exchange(&state.spent, with: [])
                }
                ready.signal()
                extendLifetime(spent)
            }
        }
        shared.with { $0.ending = ending }
        ready.signal()
    }
    defer {
        shared.with { $0.isAbandoned = true }
        room.signal()
        producer.join(seconds: .infinity)
    }
    while true {
        ready.wait()
        guard let batch = shared.with({ $0.waiting.take() }) else { break }
        room.signal()
        try consume(batch)
        shared.with { $0.spent.append(batch) }
    }
    try shared.current.ending?.get()
}

private struct PipelineState<Batch> {
    var waiting: Batch?
    var spent: [Batch] = []
    var isAbandoned: Bool = false
    var ending: Result<Void, any Error>?
}
