import TidemarkBase
import TidemarkModel
import TidemarkOS
import TidemarkStore

/// Keeps a context's objects caught up with what other contexts and processes save.
///
/// A save never waits for another context. It only raises the store's generation, and each context
/// catches up before its next read. A context of the main actor also does so as soon as that is free.
///
/// A merge reads all that it needs before it changes an object or moves its cursor. One that fails
/// has therefore changed nothing, and is tried again.
///
/// This is not the merging of writes between devices, which docs/merging.md describes.
final class Merger {
    /// What has changed in the source since the last merge.
    private struct Delta {
        /// Where the next merge starts in the store's feed. A child context has no cursor.
        let cursor: FeedCursor?
        /// The objects that have changed, or nil if any may have.
        let keys: [PresentKey]?
        let refreshes: [Refresh]
    }

    /// An object, with what the source has for it. The row is nil if the object has gone.
    private struct Refresh {
        let object: ManagedObject
        let row: Row?
    }

    /// Lets a commit on any thread reach a context of the main actor. It is `Sendable` because only
    /// the main actor touches `context`, and `isDue` has a lock.
    private final class Waker: @unchecked Sendable {
        weak var context: Context?
        private let isDue: Locked<Bool> = Locked(false)

        /// Has the main actor merge when it is free. Calls that come meanwhile share that merge.
        func wake() {
            let wasDue = isDue.with { exchange(&$0, with: true) }
            if wasDue { return }
            Task { @MainActor in
                isDue.with { $0 = false }
                context?.mergeIfDue()
            }
        }
    }

    /// Past this many changes, reading every registered object again is cheaper than reading the feed.
    private static let maxMergedOneByOne: Int = 2000

    /// Why the latest merge failed, if it did.
    private(set) var failure: (any Error)?
    /// The store's generation plus the parent's version, as of the last merge.
    private var generation: Int = -1
    private var cursor: FeedCursor?
    /// The store's model as of the cursor.
    private var model: Model?
    /// Whether a merge is under way. Its observers may read objects, which must not start another.
    private var isRunning: Bool = false
    private var subscription: Store.Subscription?
    private let waker: Waker = Waker()
    private let retryTimer: RetryTimer = RetryTimer()

    init(for context: Context) {
        let isOnMainActor = context.concurrencyKind == .mainActor
        if isOnMainActor { waker.context = context }
        subscription = context.store.subscribe { [waker] in
            if isOnMainActor { waker.wake() }
        }
    }

    /// Merges if the source has changed. Every read of a property calls this, so the check is cheap.
    func mergeIfDue(into context: Context) {
        // A snapshot that is already open may be older than the generation.
        guard !isRunning, !context.source.isPinned, context.backgroundSave?.holdsBackMerges != true else { return }
        context.parent?.mergeIfDue()
        let latest = context.source.store.generation + (context.parent?.notifier.version ?? 0)
        guard latest != generation else { return }
        isRunning = true
        defer { isRunning = false }
        do {
            let delta = try readDelta(for: context)
            generation = latest
            cursor = delta.cursor
            model = context.model
            apply(delta, to: context)
            noteSuccess(in: context)
        } catch {
            noteFailure(error, in: context)
        }
    }

    private func readDelta(for context: Context) throws -> Delta {
        let registry = context.registry
        guard context.parent == nil else {
            // A parent has no feed of changes, so its child reads everything again.
            let refreshes = try Self.refreshes(of: registry.all, from: context.source.row)
            return Delta(cursor: nil, keys: nil, refreshes: refreshes)
        }
        return try context.read { snapshot in
            let end = FeedCursor(after: snapshot.lastChange)
            guard let keys = try changedKeys(in: snapshot) else {
                let refreshes = try Self.refreshes(of: registry.all, from: snapshot.row)
                return Delta(cursor: end, keys: nil, refreshes: refreshes)
            }
            if keys.isEmpty { return Delta(cursor: end, keys: [], refreshes: []) }
            let objects = keys.compactMap { registry[$0] } + registry.aliases
            let refreshes = try Self.refreshes(of: objects, from: snapshot.row)
            return Delta(cursor: end, keys: keys, refreshes: refreshes)
        }
    }

    /// The keys of the objects that have changed since the cursor, or nil if all must be read again.
    private func changedKeys(in snapshot: Snapshot) throws -> [PresentKey]? {
        guard var cursor, snapshot.model === model else { return nil }
        let changeCount = snapshot.lastChange - cursor.read
        guard (0...Self.maxMergedOneByOne).contains(changeCount) else { return nil }
        return try snapshot.changes(after: &cursor, limit: Self.maxMergedOneByOne + 1).map(\.id.key)
    }

    private static func refreshes(
        of objects: [ManagedObject], from currentRow: (PresentKey) throws -> Row?
    ) throws -> [Refresh] {
        try objects.filter(needsRefreshing).map { Refresh(object: $0, row: try currentRow($0.key)) }
    }

    /// A fault reads its values when it is used, unless it has already been found missing.
    private static func needsRefreshing(_ object: ManagedObject) -> Bool {
        if object.isInserted { return false }
        return object.freshness != .fault || object.wasDeleted
    }

    private func apply(_ delta: Delta, to context: Context) {
        guard delta.keys?.isEmpty != true else { return }
        for refresh in delta.refreshes { refresh.object.take(refresh.row) }
        context.memberCaches.invalidate(affectedBy: delta.keys.map { .named(Set($0.map(\.entity))) } ?? .all)
        context.notifier.note(delta.keys?.map(ContextChange.object) ?? [.everything])
    }

    private func noteSuccess(in context: Context) {
        guard failure != nil else { return }
        failure = nil
        retryTimer.noteSuccess()
        context.notifier.notifyObservers(of: [.everything])
    }

    private func noteFailure(_ error: any Error, in context: Context) {
        let isFirstFailure = failure == nil
        failure = error
        if isFirstFailure { context.notifier.notifyObservers(of: [.everything]) }
        guard context.concurrencyKind == .mainActor else { return }
        retryTimer.schedule { [waker] in waker.context?.mergeIfDue() }
    }
}
