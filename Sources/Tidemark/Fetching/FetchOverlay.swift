import TidemarkModel

/// How a context's unsaved changes bear on a query.
///
/// The source answers `sourceQuery` for the objects that have no changes, and the changed ones are judged here. If the
/// query follows a relationship to changed objects, the source cannot answer that part of it, so the part is left out
/// and asked of each object that the source gives.
struct FetchOverlay {
    /// Limits and offsets below this can be added up without overflow.
    private static let maxLimit: Int = 1 << 60

    /// The changed objects that meet the condition, in the order of their first edits.
    let matches: [ManagedObject]
    /// Selects at least those objects without changes that belong in the result.
    let sourceQuery: Query
    /// Whether the source's objects may yet fail the condition.
    let rechecksCondition: Bool
    /// Whether the source's objects come in no useful order.
    let needsSorting: Bool
    private let meetsCondition: (ManagedObject) throws -> Bool

    /// Nil if the source's answer stands as it is.
    init?(_ query: Query, over tracker: ChangeTracker) throws {
        guard tracker.hasChanges else { return nil }
        if !query.relationships.isEmpty { tracker.uncheckedLists.checkAll() }
        let index = tracker.currentIndex()
        let changedCount = index.count(in: query)
        meetsCondition = query.matcher()
        rechecksCondition = Self.reachesChanges(query.asking(query.condition), in: index)
        needsSorting = Self.reachesChanges(query.asking(.constant(true), sortedBy: query.sorts), in: index)
        guard changedCount > 0 || rechecksCondition || needsSorting else { return nil }

        // Of several objects with one key, only the one that took it last counts.
        let candidates = try index.candidates(for: query).filter { object in
            guard let draft = tracker.drafts.object(with: object.key) else { return true }
            return draft === object
        }
        matches = try candidates.filter(meetsCondition)

        var source = query.asking(Self.withoutReachingChanges(query.condition, of: query, in: index))
        if query.isOrdered, !needsSorting {
            let byID = Query.Sort(.value(PropertyPath()), isDescending: false)
            source.sorts = query.sorts.isEmpty ? [byID] : query.sorts
        }
        // Any changed object may drop out of the source's answer, so the limit allows for them all.
        let canLimitSource = !rechecksCondition && !needsSorting
        if canLimitSource, let limit = query.limit, max(limit, query.offset) < Self.maxLimit {
            source.limit = limit + query.offset + changedCount
        }
        sourceQuery = source
    }

    /// Whether an object that the source gave belongs in the result, apart from `matches`.
    func keeps(_ object: ManagedObject) throws -> Bool {
        guard object.edits == nil else { return false }
        return try !rechecksCondition || meetsCondition(object)
    }

    /// Whether a query follows a relationship to an entity that has unsaved changes.
    private static func reachesChanges(_ query: Query, in index: ChangeIndex) -> Bool {
        let relationships = query.relationships
        guard !relationships.isEmpty else { return false }
        let followsToMany = relationships.contains(where: \.isMany)
        let changed = followsToMany ? index.changedEntities : index.entitiesWithChangedValues
        return ChangedEntities.named(changed).include(any: relationships.map(\.target))
    }

    /// A condition that the source can answer, and that holds wherever this one does.
    private static func withoutReachingChanges(_ condition: Condition, of query: Query, in index: ChangeIndex)
        -> Condition
    {
        guard reachesChanges(query.asking(condition), in: index) else { return condition }
        switch condition {
        case .all(let parts): return .all(parts.map { withoutReachingChanges($0, of: query, in: index) })
        case .any(let parts): return .any(parts.map { withoutReachingChanges($0, of: query, in: index) })
        default: return .constant(true)
        }
    }
}

extension Query {
    /// A test of whether an object shows, meets the condition and has the words. No object may change while it is in use.
    func matcher() -> (ManagedObject) throws -> Bool {
        let meetsCondition = condition.matcher(for: ManagedObject.Subject.self)
        return { object in
            let subject = ManagedObject.Subject(object: object)
            guard !object.wasDeleted, try meetsCondition(subject) else { return false }
            guard try words.isEmpty || subject.hasWords(startingWith: words, as: object.entity) else { return false }
            // Reading its values may have shown that it is gone.
            return !object.wasDeleted
        }
    }

    /// A query of the same entity, with no limit or offset.
    fileprivate func asking(_ condition: Condition, sortedBy sorts: [Sort] = []) -> Query {
        var query = self
        query.condition = condition
        query.sorts = sorts
        query.limit = nil
        query.offset = 0
        return query
    }
}
