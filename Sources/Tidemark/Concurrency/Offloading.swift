import TidemarkOS

/// Runs work that blocks on a thread of its own, so that it holds up none of the concurrency runtime's few.
package func offloading<Result: Sendable>(_ work: @escaping @Sendable () throws -> Result) async throws -> Result {
    try await withCheckedThrowingContinuation { continuation in
        _ = Worker(name: "tidemark.offloaded") {
            continuation.resume(with: Swift.Result(catching: work))
        }
    }
}

/// The same, and the work learns of the task's cancellation through `Cancellation.current`.
func offloadingCancellably<Result: Sendable>(_ work: @escaping @Sendable () throws -> Result) async throws -> Result {
    let cancellation = Cancellation()
    return try await withTaskCancellationHandler {
        try await offloading { try Cancellation.$current.withValue(cancellation, operation: work) }
    } onCancel: {
        cancellation.request()
    }
}
