import TidemarkBase
import TidemarkModel
import TidemarkOS
import TidemarkStore

/// Runs one fetch request in a context.
///
/// The result is what the store would give if the context and its ancestors had saved. The source
/// answers for the saved objects, and `FetchOverlay` asks the same condition of the changed ones.
struct Fetcher {
    /// The request, translated for the context's model.
    let query: Query
    private let context: Context
    private let batchSize: Int
    private let prefetchPaths: [String]

    /// Merges what is due and translates the request. Throws any error that the context has deferred.
    init<Object>(_ request: FetchRequest<Object>, in context: Context) throws {
        try Cancellation.current?.check()
        context.mergeIfDue()
        if let failure = context.merger?.failure { throw failure }
        try context.tracker.throwDeferredError()
        query = try request.query(from: context.source)
        self.context = context
        batchSize = request.batchSize
        prefetchPaths = request.prefetching
    }

    /// The selected objects. `type` must be the class of the request.
    func fetch<Object: ManagedObject>(as type: Object.Type) throws -> [Object] {
        let objects = try Self.objects(matching: query, in: context)
        try prefetch(for: objects)
        // The request has checked that this is its entity's class.
        var typed: [Object] = []
        typed.reserveCapacity(objects.count)
        for object in objects { typed.append(unsafeDowncast(object, to: type)) }
        return typed
    }

    /// How many objects are selected.
    func count() throws -> Int {
        var unsorted = query
        unsorted.sorts = []
        return try Selection(unsorted, in: context, batchSize: batchSize).count()
    }

    /// Notes the keys of the selected objects first, and then reads and visits them a batch at a time.
    func enumerate<Object: ManagedObject>(_ visit: (Object) throws -> Void) throws {
        let selection = try Selection(query, in: context, batchSize: batchSize)
        var keys = KeySpool(beside: context.store, batchSize: batchSize)
        try selection.forEachKey { try keys.append($0) }
        // These are found by the keys that they have at the start, which `visit` may change.
        let changed = Dictionary(selection.changedMatches.map { ($0.key, $0) }) { first, _ in first }
        try keys.forEachBatch { batch in
            try Cancellation.current?.check()
            let rows = try context.source.rows(batch)
            let objects = zip(batch, rows).compactMap { key, row in
                changed[key] ?? row.map(context.resolver.object(for:))
            }
            try prefetch(for: objects)
            for case let object as Object in objects {
                let isStillThere = !object.wasDeleted && object.objectContext === context
                if isStillThere { try visit(object) }
            }
            for object in objects where object.edits == nil { object.related = nil }
        }
    }

    private static func objects(matching query: Query, in context: Context) throws -> [ManagedObject] {
        guard let overlay = try FetchOverlay(query, over: context.tracker) else {
            return try sourceObjects(matching: query, in: context)
        }
        let candidates = try sourceObjects(matching: overlay.sourceQuery, in: context)
        let unchanged = try candidates.filter(overlay.keeps)
        var subjects = (unchanged + overlay.matches).map(ManagedObject.Subject.init)
        if query.isOrdered { subjects = try query.sorted(subjects) }
        return subjects.dropFirst(query.offset).prefix(query.limit ?? .max).map(\.object)
    }

    /// The context's instances for what its source selects.
    static func sourceObjects(matching query: Query, in context: Context) throws -> [ManagedObject] {
        let source = context.source
        let resolver = context.resolver
        if let parent = context.parent {
            parent.mergeIfDue()
            return try objects(matching: query, in: parent).map { resolver.object(for: try $0.row()) }
        }
        // A class's initialiser may use the store, which in memory has only one connection.
        let isOnDisk = source.store.database.path != nil
        if resolver.isEmpty, query.readsOneTable, isOnDisk, source.session == nil {
            return try source.readWithSameModel { try resolver.firstObjects(matching: query, in: $0) }
        }
        // The rows come first, since making objects can run observers, and they may write.
        var rows: [Row] = []
        try source.readWithSameModel { snapshot in
            try snapshot.scan(query) { rows.append($0) }
        }
        return rows.map(resolver.object(for:))
    }

    /// Reads the objects along the prefetch paths, and has the fetched objects keep them alive.
    private func prefetch(for objects: [ManagedObject]) throws {
        guard !prefetchPaths.isEmpty else { return }
        var reached: Set<ManagedObject> = []
        defer {
            // Keeping an object that keeps others could form a cycle.
            let kept = Array(reached.subtracting(objects).filter { !$0.keepsPrefetchedObjects })
            for object in objects { object.keep(prefetched: kept) }
        }
        for path in prefetchPaths {
            var owners = objects
            for name in path.split(separator: ".") {
                owners = Array(try loadRelatedObjects(of: owners, forKey: String(name)))
                reached.formUnion(owners)
            }
        }
    }

    /// Reads one step of a prefetch path, in one transaction.
    private func loadRelatedObjects(
        of owners: [ManagedObject], forKey name: String
    ) throws -> Set<ManagedObject> {
        var loaded: Set<ManagedObject> = []
        try context.source.readingOneCommit {
            for owner in owners {
                let related = try owner.relatedObjects(forKey: name)
                for object in related where loaded.insert(object).inserted { try object.load() }
            }
        }
        return loaded
    }
}
