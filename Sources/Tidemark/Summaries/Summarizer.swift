import TidemarkBase
import TidemarkModel
import TidemarkStore

/// Works out the aggregates and groups of a fetch request.
///
/// SQLite does it where it can. If the context has unsaved changes, or the request a limit, the objects are walked instead.
struct Summarizer {
    private let context: Context
    private let fetcher: Fetcher
    private let projection: Projection
    private let zone: String?

    init<Object>(_ request: FetchRequest<Object>, in context: Context, columns: [SummaryColumn]) throws {
        self.context = context
        fetcher = try Fetcher(request, in: context)
        let query = fetcher.query
        let start = PathWalk(entityName: query.entityName, entity: query.entity)
        projection = Projection(
            summarizing: try columns.map { column in
                try Projection.Column(
                    name: column.property?.description ?? "count", function: column.function,
                    operand: column.property?.operand(from: start, undeclared: nil))
            })
        let zones = Set(columns.compactMap(\.zone))
        guard zones.count <= 1 else {
            throw TidemarkError(.usage, "The periods are in different zones. Give them one.")
        }
        zone = zones.first
    }

    /// The JSON of each column, for each group.
    func rows() throws -> [[Bytes]] {
        guard !projection.columns.isEmpty else { return [] }
        return try needsObjects ? rowsFromObjects() : rowsFromStore()
    }

    private var needsObjects: Bool {
        let query = fetcher.query
        if query.limit != nil || query.offset > 0 || context.source.hasUnsavedChanges { return true }
        guard context.hasChanges else { return false }
        let paths = projection.columns.compactMap(\.operand?.path)
        let followed = query.relationships + paths.flatMap { $0.hops + [$0.property].compactMap { $0 } }
        let entities = followed.map(\.target) + [query.entity].compactMap { $0 }
        context.tracker.uncheckedLists.checkAll()
        return ChangedEntities.named(context.tracker.currentIndex().changedEntities)
            .include(any: entities, orNamed: query.entityName)
    }

    private func rowsFromStore() throws -> [[Bytes]] {
        var rows: [[Bytes]] = []
        try context.source.readWithSameModel { snapshot in
            try ProjectionReader(projection, of: fetcher.query, zone: zone, in: snapshot).scan {
                rows.append($1.map(\.value))
            }
        }
        return rows
    }

    private func rowsFromObjects() throws -> [[Bytes]] {
        var totals = try GroupTotals(projection, zone: zone)
        try context.source.readingOneCommit {
            try fetcher.enumerate { (object: ManagedObject) in try totals.add(ManagedObject.Subject(object: object)) }
        }
        return totals.rows()
    }
}
