import TidemarkBase
import TidemarkModel

/// Knows which objects a change can move into, out of or within the results of a query.
struct ResultsDependencies {
    /// Past this many objects to look at one by one, a fetch is quicker.
    static let maxKeys: Int = 2000

    private let query: Query
    /// Each chain of to-ones that the query follows from its own entity.
    private var routes: [[Property]] = []
    /// The entities that it reaches through a to-many. Nothing says which owner a changed member had before.
    private var members: [Entity] = []
    /// The entities of related objects whose to-manys it reads.
    private var relatedOwners: [Entity] = []

    init(of query: Query) {
        self.query = query
        for path in query.paths {
            let end = path.property.flatMap { $0.type == nil ? $0 : nil }
            let steps = path.hops + [end].compactMap { $0 }
            guard path.scope > 0 || end?.isMany == true else {
                routes += steps.indices.map { Array(steps[...$0]) }
                continue
            }
            members += steps.map(\.target)
            if let end, end.isMany, path.scope > 0 || !path.hops.isEmpty { relatedOwners.append(end.owner) }
        }
    }

    /// Whether a change can matter at all.
    func areTouched(by change: ContextChange) -> Bool {
        switch change {
        case .everything: true
        case .members(let key): isOwn(key) || Self.contains(relatedOwners, key)
        case .object(let key): isOwn(key) || Self.contains(members + routes.compactMap(\.last?.target), key)
        }
    }

    /// The keys to look at again, or nil if only a fetch will do.
    func keys(affectedBy changes: Set<ContextChange>, in context: Context) throws -> Set<PresentKey>? {
        var keys: Set<PresentKey> = []
        for change in changes {
            switch change {
            case .everything:
                return nil
            case .members(let key):
                if Self.contains(relatedOwners, key) { return nil }
                if isOwn(key) { keys.insert(key) }
            case .object(let key):
                if Self.contains(members, key) { return nil }
                if isOwn(key) { keys.insert(key) }
                for route in routes where Self.contains(route.suffix(1).map(\.target), key) {
                    guard let referrers = try referrers(of: key, along: route, in: context) else { return nil }
                    keys.formUnion(referrers)
                }
            }
            if keys.count > Self.maxKeys { return nil }
        }
        return keys
    }

    /// The objects that lead to one along a route. The store knows the saved ones, and any with edits may be among them.
    private func referrers(of target: PresentKey, along route: [Property], in context: Context) throws -> [PresentKey]?
    {
        let storeKnowsTheRoute = context.parent == nil && (route.count == 1 || !context.hasChanges)
        guard storeKnowsTheRoute, let last = route.last else { return nil }
        var path = PropertyPath()
        path.hops = route.dropLast()
        path.end = .property(last)
        var search = Query(entityName: query.entityName, in: context.model)
        search.condition = .compare(.value(path), .equal, .constant(.text(target.id)))
        search.limit = Self.maxKeys + 1
        var keys =
            context.tracker.changed.lazy.map(\.key).filter(isOwn).prefix(Self.maxKeys + 1).map { $0 } as [PresentKey]
        try context.source.readWithSameModel { try $0.scanKeys(search) { keys.append($0) } }
        return keys
    }

    private func isOwn(_ key: PresentKey) -> Bool {
        query.entity.map { Self.contains([$0], key) } ?? (key.entity == query.entityName)
    }

    private static func contains(_ entities: [Entity], _ key: PresentKey) -> Bool {
        entities.contains { $0.family.contains { $0.presentName == key.entity } }
    }
}
