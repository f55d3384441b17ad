import TidemarkSQLite

extension Snapshot {
    /// Runs `body` with a means for another thread to stop its reads.
    package func withInterrupter<Result>(_ body: (Interrupter) throws -> Result) rethrows -> Result {
        try Interrupter.lend(for: connection, to: body)
    }

    /// Runs `body`, whose reads and writes throw `CancellationError` once this thread's task is cancelled.
    package func cancellably<Result>(_ body: () throws -> Result) throws -> Result { try connection.cancellably(body) }
}
