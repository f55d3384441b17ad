import TidemarkBase
import TidemarkModel
import TidemarkSQLite
import TidemarkStore

/// Answers a query from one snapshot, in the form that its caller chooses, holding one row at a time.
///
/// It is valid only inside the closure that it is lent to. Each answer throws if the query cannot be parsed, or if the
/// store has a model and does not know the entity.
package struct QueryRunner {
    /// A query as it was understood.
    private enum Plan {
        case objects(Query)
        case columns(Projection, ProjectionReader)
    }

    private static let maxColumns: Int = 16_384

    private let text: QueryText
    private let snapshot: Snapshot

    init(_ text: QueryText, in snapshot: Snapshot) {
        self.text = text
        self.snapshot = snapshot
    }

    /// How many rows its answer has.
    package func count() throws -> Int {
        switch try parse() {
        case .objects(let query): try snapshot.count(query)
        case .columns(_, let reader): try reader.count()
        }
    }

    /// Passes the rows to `write` in pieces, one a line: its values, or with `withIDs` as in an export.
    package func writeLines(withIDs: Bool, to write: (Bytes) throws -> Void) throws {
        var lines = LineRenderer(withIDs: withIDs)
        try forEachRow(of: parse()) { try lines.add($1, of: $0, write: write) }
        try lines.flush(to: write)
    }

    /// Passes a header and the rows to `write` in pieces. With `withIDs`, the first column has each object's id.
    package func writeCSV(withIDs: Bool, to write: (Bytes) throws -> Void) throws {
        let plan = try parse()
        var table = CSVRenderer(columns: try columns(of: plan), withIDs: withIDs && !isSummary(plan))
        try forEachRow(of: plan) { try table.add($1.jsonFields(), id: $0?.id, write: write) }
        try table.flush(to: write)
    }

    /// Visits the values of each row as a JSON object, with the id of its object unless it stands for many.
    package func forEachRow(_ visit: (_ id: Bytes?, _ values: Bytes) throws -> Void) throws {
        try forEachRow(of: parse()) { try visit($0?.id, $1) }
    }

    /// Runs `body` with a means for another thread to stop the query.
    package func withInterrupter<Result>(_ body: (Interrupter) throws -> Result) rethrows -> Result {
        try snapshot.withInterrupter(body)
    }

    private func forEachRow(of plan: Plan, _ visit: (PresentKey?, _ values: Bytes) throws -> Void) throws {
        switch plan {
        case .objects(let query):
            let renderer = RowRenderer(snapshot)
            try snapshot.scan(query) { try visit($0.key, renderer.values(of: $0)) }
        case .columns(_, let reader):
            try reader.scan { try visit($0, Bytes(jsonObject: $1)) }
        }
    }

    private func isSummary(_ plan: Plan) -> Bool {
        guard case .columns(let projection, _) = plan else { return false }
        return projection.isSummary
    }

    /// Whole objects may have undeclared properties, which takes a first pass to find.
    private func columns(of plan: Plan) throws -> [CSVRenderer.Column] {
        switch plan {
        case .columns(let projection, _):
            return projection.columns.map { CSVRenderer.Column(name: Bytes($0.name), isDecimal: $0.type == .decimal) }
        case .objects(let query):
            let declared = (query.entity?.family ?? []).flatMap(\.properties).filter { !$0.isMany || $0.isPrintedList }
            var isDecimal = Dictionary(declared.map { ($0.presentName, $0.type == .decimal) }) { $0 && $1 }
            try snapshot.scan(query) { row in
                for field in try row.extra?.jsonFields() ?? [] where isDecimal[field.name] == nil {
                    isDecimal[field.name.detached()] = false
                }
                guard isDecimal.count <= Self.maxColumns else {
                    throw TidemarkError(
                        .usage,
                        "These objects have more than \(Self.maxColumns.grouped) properties. Choose some with --select."
                    )
                }
            }
            return isDecimal.sorted { $0.key < $1.key }.map(CSVRenderer.Column.init)
        }
    }

    /// Checking an undeclared name may read every object, so this is part of the work that can be interrupted.
    private func parse() throws -> Plan {
        if snapshot.model != nil, let unknown = try UnknownEntity(text.entity, in: snapshot) {
            throw unknown.error
        }
        let hasColumns = text.select != nil || text.groupBy != nil
        var query = try snapshot.query(
            of: text.entity, where: text.condition, sort: hasColumns ? nil : text.sort, limit: text.limit)
        query.offset = text.offset
        try query.search(for: text.search ?? "")
        guard hasColumns else { return .objects(query) }
        let projection = try Projection(
            select: text.select, groupBy: text.groupBy, sort: text.sort, for: query,
            undeclared: snapshot.undeclaredNames)
        if projection.isSummary {
            query.sorts = []
        }
        return .columns(projection, try ProjectionReader(projection, of: query, zone: text.zone, in: snapshot))
    }
}
