import TidemarkBase
import TidemarkModel
import TidemarkStore

/// The keys of what a query selects in a context, unsaved changes included, without holding its objects.
///
/// It holds one batch of objects at a time, besides the changed ones. Only a sort by a related object that has unsaved
/// changes costs more: the key and the sort values of every result are then held until they are sorted.
struct Selection {
    /// What decides an object's position in the order of a query.
    private struct Rank {
        let key: PresentKey
        let values: [SQLValue]
    }

    private let query: Query
    private let context: Context
    private let batchSize: Int
    /// Nil if the context's unsaved changes have no bearing on the query.
    private let overlay: FetchOverlay?

    init(_ query: Query, in context: Context, batchSize: Int) throws {
        context.mergeIfDue()
        self.query = query
        self.context = context
        self.batchSize = batchSize
        overlay = try FetchOverlay(query, over: context.tracker)
    }

    /// The objects with unsaved changes that meet the condition.
    var changedMatches: [ManagedObject] { overlay?.matches ?? [] }

    func count() throws -> Int {
        guard overlay != nil else {
            if let parent = context.parent { return try Selection(query, in: parent, batchSize: batchSize).count() }
            return try context.source.readWithSameModel { try $0.count(query) }
        }
        var count = 0
        try forEachKey { _ in count += 1 }
        return count
    }

    /// Visits the keys in order. A read of the store may be open meanwhile, so `visit` must not write to it.
    func forEachKey(_ visit: (PresentKey) throws -> Void) throws {
        guard let overlay else { return try forEachKey(inSource: query, visit) }
        guard query.isOrdered else {
            try forEachUnchangedKey(overlay, visit)
            return try overlay.matches.forEach { try visit($0.key) }
        }
        let limit = query.limit ?? .max
        var position = 0
        try forEachKeyInOrder(overlay) { key in
            let isWithinLimit = position >= query.offset && position - query.offset < limit
            position += 1
            if isWithinLimit { try visit(key) }
        }
    }

    private func forEachKey(inSource query: Query, _ visit: (PresentKey) throws -> Void) throws {
        if let parent = context.parent {
            return try Selection(query, in: parent, batchSize: batchSize).forEachKey(visit)
        }
        try context.source.readWithSameModel { try $0.scanKeys(query, visit) }
    }

    /// Visits the selected objects that have no changes, and reads them only if it must recheck them.
    private func forEachUnchangedKey(_ overlay: FetchOverlay, _ visit: (PresentKey) throws -> Void) throws {
        if overlay.rechecksCondition { return try forEachUnchangedObject(overlay) { try visit($0.key) } }
        try forEachKey(inSource: overlay.sourceQuery) { key in
            if context.resolver.knownObject(key)?.edits == nil { try visit(key) }
        }
    }

    private func forEachUnchangedObject(_ overlay: FetchOverlay, _ visit: (ManagedObject) throws -> Void) throws {
        var keys = KeySpool(beside: context.store, batchSize: batchSize)
        try forEachKey(inSource: overlay.sourceQuery) { try keys.append($0) }
        try keys.forEachBatch { batch in
            for case let row? in try context.source.rows(batch) {
                let object = context.resolver.object(for: row)
                if try overlay.keeps(object) { try visit(object) }
            }
        }
    }

    /// Merges the changed objects into the source's order.
    private func forEachKeyInOrder(_ overlay: FetchOverlay, _ visit: (PresentKey) throws -> Void) throws {
        let values = query.ranker(for: ManagedObject.Subject.self)
        func rank(of object: ManagedObject) throws -> Rank {
            Rank(key: object.key, values: try values(ManagedObject.Subject(object: object)))
        }
        var ranks = try overlay.matches.map(rank)
        if overlay.needsSorting {
            try forEachUnchangedObject(overlay) { ranks.append(try rank(of: $0)) }
            return try ranks.sorted(by: isInOrder).forEach { try visit($0.key) }
        }
        guard !ranks.isEmpty else { return try forEachUnchangedKey(overlay, visit) }
        var waiting = ranks.sorted(by: isInOrder)[...]
        try forEachUnchangedObject(overlay) { object in
            let unchanged = try rank(of: object)
            while let changed = waiting.first, isInOrder(changed, unchanged) {
                try visit(waiting.removeFirst().key)
            }
            try visit(unchanged.key)
        }
        try waiting.forEach { try visit($0.key) }
    }

    private func isInOrder(_ left: Rank, _ right: Rank) -> Bool {
        query.isInOrder((left.values, left.key.id), (right.values, right.key.id))
    }
}
