import TidemarkBase
import TidemarkOS

/// One save of the view context that another thread writes.
///
/// The thread works on a `ChangeCopy`, and never needs the main actor. So the main actor may wait for it, as a plain save must.
/// Once it has committed, the context's objects lose the edits that were copied, and keep any later ones.
final class BackgroundSave {
    /// How the thread ended. Only the thread touches the copy until then.
    private final class Job: @unchecked Sendable {
        let copy: ChangeCopy
        let error: Locked<(any Error)?> = Locked(nil)
        let hasLock: Locked<Bool> = Locked(false)

        init(_ copy: ChangeCopy) { self.copy = copy }
    }

    private unowned let context: Context
    private let job: Job
    private let worker: Worker
    private let cancellation: Cancellation = Cancellation()

    /// A merge of this very save would lay the edits over themselves, and show an add twice.
    var holdsBackMerges: Bool { job.hasLock.current }

    @MainActor
    static func run(for context: Context) async throws {
        guard context.concurrencyKind == .mainActor else {
            throw TidemarkError(.usage, "Only the view context saves in the background. Call save().")
        }
        // A child's save touches no file.
        guard context.parent == nil else { return try context.save() }
        while let earlier = context.backgroundSave {
            try await offloadingCancellably { [worker = earlier.worker] in
                while !worker.join(seconds: Cancellation.secondsBetweenLooks) { try Cancellation.current?.check() }
            }
            earlier.finish()
        }
        guard let failures = try Saver(for: context).prepare() else { return }
        let save = BackgroundSave(of: context, refusing: failures)
        context.backgroundSave = save
        try await withTaskCancellationHandler {
            _ = try await offloading { [worker = save.worker] in worker.join(seconds: .infinity) }
        } onCancel: { [cancellation = save.cancellation] in
            cancellation.request()
        }
        save.finish()
        if let error = save.job.error.current { throw error }
    }

    private init(of context: Context, refusing failures: [ValidationFailure]) {
        self.context = context
        job = Job(ChangeCopy(of: context))
        worker = Worker(name: "tidemark.save") { [job, cancellation] in
            do {
                try Cancellation.$current.withValue(cancellation) {
                    try Saver(for: job.copy.context).saveToStore(refusing: failures) { job.hasLock.with { $0 = true } }
                }
            } catch {
                job.error.with { $0 = error }
            }
        }
    }

    /// Waits for the thread, and brings the context up to date with what it did. Calling it again does nothing.
    func finish() {
        guard context.backgroundSave === self else { return }
        worker.join(seconds: .infinity)
        if job.error.current == nil { job.copy.subtract(from: context) }
        job.copy.releaseOriginals()
        context.backgroundSave = nil
        context.mergeIfDue()
    }
}
