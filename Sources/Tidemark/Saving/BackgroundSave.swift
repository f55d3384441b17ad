import TidemarkBase
import TidemarkOS

/// One save of the view context that another thread writes.
///
/// The thread works on a `ChangeCopy`, and never needs the main actor. Once it has committed, the context's objects lose the edits
/// that were copied, and keep any later ones. Whatever would take a copied change back calls `settle` first.
final class BackgroundSave {
    private enum Stage {
        case waitingForLock, writing
        /// It will write nothing, and `run` starts again with the changes as they are then.
        case withdrawn
    }

    /// Only the thread touches the copy's context until it has ended.
    private final class Job: @unchecked Sendable {
        let copy: ChangeCopy
        let stage: Locked<Stage> = Locked(.waitingForLock)
        let error: Locked<(any Error)?> = Locked(nil)

        init(_ copy: ChangeCopy) { self.copy = copy }

        /// Moves on from waiting, and returns whether it is at that stage now.
        func advance(to next: Stage) -> Bool {
            stage.with { stage in
                if stage == .waitingForLock { stage = next }
                return stage == next
            }
        }
    }

    private unowned let context: Context
    private let job: Job
    private let worker: Worker
    private let cancellation: Cancellation = Cancellation()

    /// A merge of this very save would lay the edits over themselves, and show an add twice.
    var holdsBackMerges: Bool { job.stage.current == .writing }

    @MainActor
    static func run(for context: Context) async throws {
        guard context.concurrencyKind == .mainActor else {
            throw TidemarkError(.usage, "Only the view context saves in the background. Call save().")
        }
        // A child's save touches no file.
        guard context.parent == nil else { return try context.save() }
        while true {
            while let earlier = context.backgroundSave {
                try await offloadingCancellably { [worker = earlier.worker] in
                    while !worker.join(seconds: Cancellation.secondsBetweenLooks) { try Cancellation.current?.check() }
                }
                earlier.finish()
            }
            guard let failures = try Saver(for: context).prepare() else { return }
            if try await BackgroundSave(of: context, refusing: failures).waitForEnd() { return }
        }
    }

    private init(of context: Context, refusing failures: [ValidationFailure]) {
        self.context = context
        job = Job(ChangeCopy(of: context))
        worker = Worker(name: "tidemark.save") { [job, cancellation] in
            do {
                try Cancellation.$current.withValue(cancellation) {
                    try Saver(for: job.copy.context).saveToStore(refusing: failures) {
                        if !job.advance(to: .writing) { throw CancellationError() }
                    }
                }
            } catch {
                job.error.with { $0 = error }
            }
        }
        context.backgroundSave = self
    }

    /// Returns false if it was withdrawn.
    @MainActor
    private func waitForEnd() async throws -> Bool {
        try await withTaskCancellationHandler {
            _ = try await offloading { [worker] in worker.join(seconds: .infinity) }
        } onCancel: { [cancellation] in
            cancellation.request()
        }
        finish()
        guard job.stage.current != .withdrawn else { return false }
        if let error = job.error.current { throw error }
        return true
    }

    func isSaving(_ object: ManagedObject) -> Bool { job.copy.includes(object) }

    /// Leaves the context with no save under way. One that still waits for the lock is withdrawn, and one that has it is awaited.
    func settle() {
        guard job.advance(to: .withdrawn) else { return finish() }
        cancellation.request()
        leaveContext()
    }

    /// Waits for the thread, and brings the context up to date with what it did. Calling it again does nothing.
    private func finish() {
        guard context.backgroundSave === self else { return }
        worker.join(seconds: .infinity)
        if job.error.current == nil { job.copy.subtract(from: context) }
        leaveContext()
    }

    private func leaveContext() {
        job.copy.releaseOriginals()
        context.backgroundSave = nil
        context.mergeIfDue()
    }
}
