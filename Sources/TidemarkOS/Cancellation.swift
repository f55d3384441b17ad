import Synchronization

/// Carries the cancellation of a task to the thread that does the task's blocking work.
///
/// Waits for a lock look at `current` by themselves. Other work stops only where it has asked to, so that neither a commit nor
/// the read of a property is ever cut short.
package final class Cancellation: Sendable {
    /// That of the task for which this thread works, if it works for one.
    @TaskLocal package static var current: Cancellation?

    /// A wait that can be cancelled looks this often.
    package static let secondsBetweenLooks: Double = 0.02

    private let flag: Atomic<Bool> = Atomic(false)

    package init() {}

    package var isRequested: Bool { flag.load(ordering: .relaxed) }

    /// Any thread may call it.
    package func request() { flag.store(true, ordering: .relaxed) }

    /// Throws `CancellationError` once it has been requested.
    package func check() throws {
        if isRequested { throw CancellationError() }
    }
}
