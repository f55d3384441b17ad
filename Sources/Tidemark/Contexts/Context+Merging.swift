import TidemarkOS

/// Which entities have had changes, by present name.
enum ChangedEntities {
    case all
    case named(Set<Bytes>)

    func include(any entities: [Entity], orNamed name: Bytes? = nil) -> Bool {
        guard case .named(let names) = self else { return true }
        return name.map(names.contains) == true
            || entities.contains { $0.family.contains { names.contains($0.shownName) } }
    }
}

/// How far a context that merges by itself has come.
///
/// A save never waits for another context. It only raises the store's generation, and each context catches up before
/// its next read; the main actor's does so as soon as it is free, too.
final class Merging {
    var generation: Int = -1
    var cursor: FeedCursor?
    private var subscription: Store.Subscription?

    /// Lets a commit on any thread reach a context that only the main actor touches.
    private final class Waker: @unchecked Sendable {
        weak var context: Context?
        let isDue: Locked<Bool> = Locked(false)
    }

    init(for context: Context) {
        let waker = Waker()
        if context.concurrencyKind == .mainActor { waker.context = context }
        let wakes = waker.context != nil
        subscription = context.store.subscribe {
            guard wakes, !waker.isDue.with({ exchange(&$0, with: true) }) else { return }
            Task { @MainActor in
                waker.isDue.with { $0 = false }
                waker.context?.mergeIfDue()
            }
        }
    }
}

extension Context {
    /// Past this many changes, reading every registered object again is cheaper than reading the feed.
    private static let mostMergedOneByOne: Int = 2000

    func mergeIfDue() {
        guard let merging else { return }
        parent?.mergeIfDue()
        let generation = store.generation + (parent?.version ?? 0)
        guard generation != merging.generation else { return }
        merging.generation = generation
        do { try merge(merging) } catch { deferredError = error }
    }

    private func merge(_ merging: Merging) throws {
        let modelBefore = model
        let changes =
            try parent != nil
            ? nil
            : read { snapshot -> [FeedEntry]? in
                defer { merging.cursor = FeedCursor(after: snapshot.lastChange) }
                guard var cursor = merging.cursor, snapshot.model === modelBefore,
                    (0...Self.mostMergedOneByOne).contains(snapshot.lastChange - cursor.read)
                else { return nil }
                return try snapshot.changes(after: &cursor, limit: Self.mostMergedOneByOne + 1)
            }
        guard changes?.isEmpty != true else { return }
        let entities = changes.map { ChangedEntities.named(Set($0.map(\.id.shown.entity))) } ?? .all
        for object in changes.map({ $0.compactMap { registry[$0.id.shown] } + registry.aliases }) ?? registry.all {
            guard !object.isInserted, object.freshness != .fault || object.wasDeleted else { continue }
            object.take(try sourceRow(object.key))
        }
        for key in withCachedMembers {
            guard let object = registry[key], let related = object.related else { continue }
            for slot in related.members.keys
            where entities.include(any: [object.property(slot).target], orNamed: key.entity) {
                related.members[slot] = nil
                object.didChangeRelated(slot: slot)
            }
        }
        version += 1
        notifyObservers(entities)
    }
}
