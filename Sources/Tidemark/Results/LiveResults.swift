import TidemarkBase
import TidemarkModel

/// Keeps the results of one request equal to what a fetch would give, by looking only at the objects that have changed.
final class LiveResults<Object: ManagedObject> {
    /// By object, its placement before some changes, or nil if it was no result.
    typealias Earlier = [ManagedObject: Placement?]

    private(set) var sorted: SortedResults<Object>
    private let request: FetchRequest<Object>
    private let context: Context
    private let namer: SectionNamer<Object>?
    private var query: Query
    /// The query is made of this model's properties.
    private var model: Model?
    private var dependencies: ResultsDependencies
    /// What has changed since the last update.
    private var changes: Set<ContextChange> = [.everything]

    init(_ request: FetchRequest<Object>, in context: Context, sectionedBy sectionName: ((Object) -> String)?) throws {
        self.request = request
        self.context = context
        namer = sectionName.map { SectionNamer($0, in: context) }
        query = try Fetcher(request, in: context).query
        model = context.model
        dependencies = ResultsDependencies(of: query)
        sorted = SortedResults([], sortedFor: query, hasSections: namer != nil)
    }

    var isStale: Bool { !changes.isEmpty }

    func note(_ change: ContextChange) {
        guard !changes.contains(.everything), dependencies.areTouched(by: change) || namer?.hasRead(change) == true
        else { return }
        changes.insert(change)
        if changes.count > ResultsDependencies.maxKeys { changes = [.everything] }
    }

    /// Takes in the changes, and returns how the results that differ stood before. If it throws, the results stay as they were,
    /// and must be told that everything has changed.
    func update() throws -> Earlier {
        let changes = exchange(&changes, with: [])
        let namesAreOutdated = namer.map {
            changes.contains(where: $0.isOutdated) || $0.count > 2 * sorted.objects.count + 2000
        }
        guard model === context.model, context.merger?.failure == nil,
            var keys = try dependencies.keys(affectedBy: changes, in: context)
        else { return try fetchAgain() }
        if namesAreOutdated == true {
            namer?.forgetReads()
            keys.formUnion(sorted.placements.map(\.key))
        }
        if query.offset > 0, !keys.isEmpty { return try fetchAgain() }
        return try context.source.readingOneCommit { try judge(keys) } ?? fetchAgain()
    }

    /// Returns nil if a result has left a full page, since only a fetch can tell what takes its place.
    private func judge(_ keys: Set<PresentKey>) throws -> Earlier? {
        let matches = query.matcher()
        let place = placer()
        let isFull = sorted.objects.count == query.limit
        let last = sorted.last
        var pairs: [(old: Placement?, new: Placement?)] = []
        for key in keys {
            var new: Placement?
            if let object = try context.resolver.existingObject(key) as? Object, object.key == key, try matches(object)
            {
                new = try place(object)
            }
            if isFull, let candidate = new, last.map({ sorted.isInOrder($0, candidate) }) ?? true { new = nil }
            if sorted[key] != nil || new != nil { pairs.append((sorted[key], new)) }
        }
        if isFull, pairs.count(where: { $0.new == nil }) > pairs.count(where: { $0.old == nil }) { return nil }
        // Moving many results one by one would take longer than sorting them all.
        let isSame = { (pair: (old: Placement?, new: Placement?)) in
            pair.old.flatMap { pair.new?.saysTheSame(as: $0) } ?? false
        }
        pairs.removeAll(where: isSame)
        return pairs.count > ResultsDependencies.maxKeys ? nil : apply(pairs)
    }

    private func apply(_ pairs: [(old: Placement?, new: Placement?)]) -> Earlier {
        var earlier: Earlier = [:]
        var arrivals: [Placement] = []
        // A new object whose key has changed leaves under one key and arrives under another, so all leave first.
        for (old, new) in pairs {
            if let old { earlier[old.object] = old }
            if let old, let new, old.object === new.object {
                sorted.move(old, to: new)
                continue
            }
            if let old { sorted.remove(old) }
            if let new { arrivals.append(new) }
        }
        for new in arrivals {
            if earlier[new.object] == nil { earlier[new.object] = .some(nil) }
            sorted.insert(new)
        }
        while sorted.objects.count > query.limit ?? .max, let last = sorted.last {
            if earlier[last.object] == nil { earlier[last.object] = last }
            sorted.remove(last)
        }
        return earlier
    }

    private func fetchAgain() throws -> Earlier {
        let fetcher = try Fetcher(request, in: context)
        let objects = try fetcher.fetch(as: Object.self)
        query = fetcher.query
        model = context.model
        dependencies = ResultsDependencies(of: query)
        namer?.forgetReads()
        let placements = try context.source.readingOneCommit { try objects.map(placer()) }
        var earlier: Earlier = [:]
        let old = exchange(&sorted, with: SortedResults(placements, sortedFor: query, hasSections: namer != nil))
        for placement in old.placements where sorted[placement.object]?.saysTheSame(as: placement) != true {
            earlier[placement.object] = placement
        }
        for placement in placements where old[placement.object] == nil { earlier[placement.object] = .some(nil) }
        return earlier
    }

    private func placer() -> (Object) throws -> Placement {
        let rank = query.ranker(for: ManagedObject.Subject.self)
        return { [namer] object in
            let section = namer?.name(of: object) ?? ""
            return Placement(of: object, rank: try rank(ManagedObject.Subject(object: object)), section: section)
        }
    }
}
