import Observation
import TidemarkBase

/// The results of a fetch on the main actor, kept up to date through edits, saves, imports, pulls and other processes.
///
/// Read `objects` or `sections` under Observation, or iterate `diffs`. A change that leaves the results as they are wakes
/// neither. It looks only at the objects that have changed, so one edit costs about the same however many results there are.
///
/// ```swift
/// let results = try ResultsController(FetchRequest<Expense>(sortedBy: [.descending(\.date)]), in: container.viewContext)
/// for await diff in results.diffs { redraw(results.objects, changing: diff.changes) }
/// ```
@MainActor
public final class ResultsController<Object: ManagedObject>: Observable {
    /// The objects that share a section's name.
    public struct Section: Equatable {
        /// What the controller's `sectionedBy` gave for them.
        public let name: String
        /// Its objects, in the request's order.
        public internal(set) var objects: [Object]
    }

    private struct Reader {
        weak var diffs: Diffs?
    }

    private let context: Context
    private let results: LiveResults<Object>
    private let registrar: ObservationRegistrar = ObservationRegistrar()
    /// Why the latest update failed.
    private var failure: (any Error)?
    private var readers: [Reader] = []
    private var isUpdating: Bool = false
    private let retryTimer: RetryTimer = RetryTimer()
    /// The readers of `diffs` that wait for a change, each under a number of its own.
    private var waiting: [Int: CheckedContinuation<Void, Never>] = [:]
    private var waitCount: Int = 0

    /// Fetches at once. The context is the view context or a child of it, which from then on merges by itself.
    /// Without a sort, objects come by id.
    public init(
        _ request: FetchRequest<Object>, in context: Context, sectionedBy sectionName: ((Object) -> String)? = nil
    ) throws {
        guard context.concurrencyKind == .mainActor else {
            throw TidemarkError(.usage, "A results controller needs the view context, or a child of it.")
        }
        self.context = context
        var ordered = request
        ordered.sorts.append(.ascending("@id"))
        context.automaticallyMergesChanges = true
        results = try LiveResults(ordered, in: context, sectionedBy: sectionName)
        context.notifier.addObserver(for: self) { [weak self] in self?.note($0) }
        _ = try results.update()
    }

    isolated deinit { context.notifier.removeObserver(for: self) }

    /// The objects, in order.
    public var objects: [Object] { current(\.objects).results.sorted.objects }

    /// The objects in sections, in the order in which each name first comes. Without `sectionedBy` there is one, unnamed.
    public var sections: [Section] { current(\.sections).results.sorted.sections }

    /// Why the latest fetch failed, if it did. The results are then the ones from before, and it is tried again.
    public var error: (any Error)? { current(\.error).failure }

    /// The changes from the results as they are now. A reader that falls behind gets one diff for all that it missed.
    public var diffs: Diffs {
        update()
        let diffs = Diffs(controller: self)
        readers = readers.filter { $0.diffs != nil } + [Reader(diffs: diffs)]
        return diffs
    }

    /// The diffs of a controller's results, for one reader. It ends when its task is cancelled.
    @MainActor
    public final class Diffs: AsyncSequence, AsyncIteratorProtocol {
        private let controller: ResultsController
        /// How the results that have changed since the last diff stood then.
        private var earlier: LiveResults<Object>.Earlier = [:]

        fileprivate init(controller: ResultsController) { self.controller = controller }

        fileprivate func note(_ changed: LiveResults<Object>.Earlier) {
            for (object, placement) in changed {
                let first = earlier[object] ?? placement
                let cameAndWent = first == nil && controller.results.sorted[object] == nil
                earlier[object] = cameAndWent ? nil : .some(first)
            }
        }

        /// The sequence is its own iterator.
        public nonisolated func makeAsyncIterator() -> Diffs { self }

        /// Waits for the next change.
        public func next() async -> ResultsDiff? {
            while !Task.isCancelled {
                controller.update()
                let diff = ResultsDiff(from: exchange(&earlier, with: [:]), to: controller.results.sorted)
                if !diff.changes.isEmpty { return diff }
                await controller.nextChange()
            }
            return nil
        }
    }

    /// Brings the results up to date, and tells Observation that `path` was read.
    private func current<Value>(_ path: KeyPath<ResultsController, Value>) -> ResultsController {
        update()
        registrar.access(self, keyPath: path)
        return self
    }

    private func note(_ changes: [ContextChange]) {
        let wasStale = results.isStale
        changes.forEach(results.note)
        // After a failure the results have missed some changes.
        if failure != nil, results.isStale { results.note(.everything) }
        if results.isStale, !wasStale { Task { [weak self] in self?.update() } }
    }

    private func update() {
        context.mergeIfDue()
        guard results.isStale, !isUpdating else { return }
        let hadFailed = failure != nil
        isUpdating = true
        let outcome = Result { try results.update() }
        isUpdating = false
        switch outcome {
        case .success(let earlier):
            failure = nil
            retryTimer.noteSuccess()
            announce(earlier)
        case .failure(let error):
            failure = error
            if results.isStale { results.note(.everything) }
            retryTimer.schedule { [weak self] in self?.retry() }
        }
        if hadFailed || failure != nil { registrar.withMutation(of: self, keyPath: \.error) {} }
    }

    private func retry() {
        if failure != nil { results.note(.everything) }
        update()
    }

    /// Wakes Observation and the readers of `diffs` if the results differ.
    private func announce(_ earlier: LiveResults<Object>.Earlier) {
        for reader in readers { reader.diffs?.note(earlier) }
        let hasUpdates = earlier.contains { $1?.revision != results.sorted[$0]?.revision }
        let objectsDiffer = hasUpdates || !ResultsDiff(from: earlier, to: results.sorted).changes.isEmpty
        let sectionsDiffer = objectsDiffer || earlier.contains { $1?.section != results.sorted[$0]?.section }
        if sectionsDiffer { registrar.withMutation(of: self, keyPath: \.sections) {} }
        guard objectsDiffer else { return }
        registrar.withMutation(of: self, keyPath: \.objects) {}
        for continuation in exchange(&waiting, with: [:]).values { continuation.resume() }
    }

    /// Suspends until the results change or the task is cancelled.
    private func nextChange() async {
        waitCount += 1
        let number = waitCount
        await withTaskCancellationHandler {
            await withCheckedContinuation { waiting[number] = $0 }
        } onCancel: {
            Task { @MainActor in self.waiting.removeValue(forKey: number)?.resume() }
        }
    }
}
