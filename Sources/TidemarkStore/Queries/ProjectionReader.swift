import TidemarkBase
import TidemarkModel
import TidemarkOS
import TidemarkSQLite

/// Answers a query that has a `Projection`. SQLite does the grouping, on disk if there are many groups.
package struct ProjectionReader {
    private let projection: Projection
    private let query: Query
    /// Nil for UTC.
    private let zone: String?
    private let snapshot: Snapshot

    /// It throws if there is no such zone.
    package init(_ projection: Projection, of query: Query, zone: String?, in snapshot: Snapshot) throws {
        _ = try zone.map(Zone.init)
        self.projection = projection
        self.query = query
        self.zone = zone?.uppercased() == "UTC" ? nil : zone
        self.snapshot = snapshot
    }

    /// Visits each row: its object, unless it stands for many, and the JSON of each column.
    package func scan(_ visit: (PresentKey?, [Field]) throws -> Void) throws {
        let names = projection.columns.map { Bytes($0.name) }
        try withSQL { sql, values in
            try snapshot.connection[sql].scan(values) { row in
                let fields = projection.columns.enumerated().map {
                    Field(name: names[$0], value: json(of: row.value($0), in: $1))
                }
                try visit(projection.isSummary ? nil : key(in: row), fields)
                return true
            }
        }
    }

    package func count() throws -> Int {
        try withSQL { try snapshot.connection.integer("SELECT count(*) FROM (\($0))", $1) }
    }

    private func key(in row: SQLRow) -> PresentKey {
        let entity = query.entity == nil ? nil : snapshot.model?.entities[row.integer(projection.columns.count + 1)]
        return PresentKey(entity: entity?.presentName ?? query.entityName, id: row.bytes(projection.columns.count))
    }

    private func json(of value: SQLValue, in column: Projection.Column) -> Bytes {
        guard let type = column.type else {
            let isJSON = column.function != .min && column.function != .max
            if case .blob(let json) = value { return json }
            return (isJSON ? AttributeType.json : .string).json(of: value)
        }
        // An exact sum comes as text, which for whole numbers is their JSON.
        if column.function == .sum, type == .integer, let digits = value.text { return digits }
        return type.json(of: value)
    }

    // MARK: SQL

    private func withSQL<Result>(_ body: (String, [SQLValue]) throws -> Result) throws -> Result {
        var compiler = QueryCompiler(for: snapshot)
        defer { extendLifetime(compiler) }
        let objects = try compiler.objects(of: query)
        let key = projection.isSummary ? [] : compiler.columns(of: query, keysOnly: true)
        let columns = try projection.columns.map { try value(of: $0, &compiler) }
        let groups = try projection.groups.map { try comparable($0, &compiler) }
        let sorts = try projection.sorts.map { sort in
            let term = try comparable(sort.column, &compiler)
            return (sort.isNatural ? "tm_ordered(\(TextOrder.natural.rawValue), \(term))" : term)
                + (sort.isDescending ? " DESC" : "")
        }
        var sql = "SELECT \((columns + key).joined(separator: ", ")) \(objects)"
        if !groups.isEmpty { sql += " GROUP BY " + groups.joined(separator: ", ") }
        let order = sorts + groups + key.prefix(1)
        if !order.isEmpty { sql += " ORDER BY " + order.joined(separator: ", ") }
        sql += " " + compiler.page(of: query)
        return try body(sql, compiler.values)
    }

    private func value(of column: Projection.Column, _ compiler: inout QueryCompiler) throws -> String {
        guard let operand = column.operand else { return "count(*)" }
        switch column.function {
        case nil:
            return try compiler.operand(operand, asJSON: true)
        case .count:
            return "count(\(try compiler.operand(operand)))"
        case .sum:
            return try sum(of: operand, &compiler)
        case .avg:
            return "CAST(\(try sum(of: operand, &compiler)) AS REAL) / count(\(try compiler.operand(operand)))"
        case .min, .max:
            // Undeclared text may hold numbers, as a table without a model does.
            let term = try compiler.comparable(operand, as: operand.type ?? .decimal)
            let extreme = "\(column.function == .min ? "min" : "max")(\(term))"
            return operand.type == .date ? "(\(extreme) || 'Z')" : extreme
        case .day, .month, .year:
            var time = try compiler.operand(operand)
            if operand.type != .date || zone != nil {
                time = "tm_day(\(time), \(compiler.bind(SQLValue(zone ?? "UTC"))))"
            }
            return "substr(\(time), 1, \(column.function?.lengthOfPeriod ?? 0))"
        }
    }

    private func sum(of operand: Operand, _ compiler: inout QueryCompiler) throws -> String {
        "\(operand.type == .double ? "sum" : "tm_sum")(\(try compiler.operand(operand, asJSON: true)))"
    }

    /// A column in the form that groups and sorts as its type does.
    private func comparable(_ column: Projection.Column, _ compiler: inout QueryCompiler) throws -> String {
        if column.function == nil, let operand = column.operand {
            return try compiler.comparable(operand, as: operand.type)
        }
        let value = try value(of: column, &compiler)
        let isDecimalText = column.function == .sum && column.type != .double || column.type == .decimal
        return isDecimalText ? value + " COLLATE tm_decimal" : TableLayout.comparable(value, as: column.type)
    }
}
