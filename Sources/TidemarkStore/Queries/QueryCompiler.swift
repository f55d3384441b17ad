import TidemarkCore
import TidemarkSQLite

/// Turns a query into SQL. Every value is bound; only the model's names, quoted, become text.
struct QueryCompiler {
    private let snapshot: Snapshot
    private(set) var values: [SQLValue] = []
    /// For each scope, its alias and the column of its id.
    private var scopes: [Source] = []
    private var aliases: Int = 0

    private struct Source {
        let alias: String
        let id: String
        let table: String
    }

    init(for snapshot: Snapshot) { self.snapshot = snapshot }

    /// What SQL cannot say in the same way as `Comparison` does, it asks of that.
    static func addFunctions(to connection: Connection) throws {
        try connection.addFunction("tm_value") { SQLValue(at: $0.dropFirst().compactMap(\.text), in: $0.first?.text) }
        try connection.addFunction("tm_holds") { arguments in
            guard arguments.count == 3, case .integer(let number) = arguments[0] else { return .null }
            return SQLValue(Comparison(rawValue: number)?.holds(arguments[1], arguments[2], as: nil) == true)
        }
        try connection.addCollation("tm_decimal", ExactDecimal.compare)
    }

    /// For a family of several tables, only the id and the entity's number are selected; else the columns of a `Row`.
    mutating func select(_ query: Query, keysOnly: Bool) throws -> String {
        let source = query.entity.map { self.source(of: $0) } ?? Source(alias: "t", id: "t.tm_id", table: "tm_objects")
        scopes = [source]
        let columns: [String] =
            if let entity = query.entity, entity.family.count != 1 {
                [source.id, "tm_kind"]
            } else if keysOnly {
                [source.id, String(query.entity?.family[0].number ?? 0)]
            } else {
                query.entity.map { snapshot.layout(of: $0.family[0]).rowColumns } ?? ["tm_id", "tm_extra"]
            }
        var sql = "SELECT \(columns.joined(separator: ", ")) FROM \(source.table) \(source.alias) WHERE "
        if query.entity == nil {
            sql +=
                "tm_entity = \(bind(.integer(try snapshot.entities.existingNumber(of: query.entityName) ?? 0))) AND tm_visible AND "
        }
        sql += condition(query.condition)
        guard query.isOrdered else { return sql }
        let sorts = query.sorts.map { comparable($0.operand, as: $0.operand.type) + ($0.isDescending ? " DESC" : "") }
        return sql + " ORDER BY \((sorts + [source.id]).joined(separator: ", "))"
            + " LIMIT \(bind(.integer(query.limit ?? -1))) OFFSET \(bind(.integer(query.offset)))"
    }

    private mutating func bind(_ value: SQLValue) -> String {
        values.append(value)
        return "?\(values.count)"
    }

    /// An entity's family as one table.
    private mutating func source(of entity: Entity) -> Source {
        aliases += 1
        let (alias, layout) = ("t\(aliases)", snapshot.layout(of: entity))
        let columns = layout.rowColumns
        let selects = entity.family.map {
            "SELECT \(columns.joined(separator: ", ")), \($0.number) AS tm_kind FROM \(snapshot.layout(of: $0).name)"
        }
        let table =
            switch entity.family.count {
            case 0: "(SELECT \((columns + ["tm_kind"]).map { "NULL AS " + $0 }.joined(separator: ", ")) WHERE 0)"
            case 1: snapshot.layout(of: entity.family[0]).name
            default: "(\(selects.joined(separator: " UNION ALL ")))"
            }
        return Source(alias: alias, id: "\(alias).\(layout.id)", table: table)
    }

    private mutating func condition(_ condition: Condition) -> String {
        switch condition {
        case .constant(let answer): return answer ? "1" : "0"
        // Elsewhere SQL's unknown already acts as false.
        case .not(let inner): return "((\(self.condition(inner))) IS NOT 1)"
        case .all(let parts):
            return parts.isEmpty ? "1" : "(\(parts.map { self.condition($0) }.joined(separator: " AND ")))"
        case .any(let parts):
            return parts.isEmpty ? "0" : "(\(parts.map { self.condition($0) }.joined(separator: " OR ")))"
        case .compare(let left, let comparison, let right):
            let symbols: [Comparison: String] = [
                .equal: "IS", .less: "<", .lessOrEqual: "<=", .greater: ">", .greaterOrEqual: ">=",
            ]
            guard let symbol = symbols[comparison], let type = left.type, right.path == nil || right.type != nil else {
                return "tm_holds(\(comparison.rawValue), \(operand(left)), \(operand(right)))"
            }
            return "\(comparable(left, as: type)) \(symbol) \(comparable(right, as: type))"
        case .oneOf(let left, let choices):
            let listed = choices.filter { !$0.isNull }.map { bind(TableLayout.comparable($0, as: left.type)) }
            let isListed = "\(comparable(left, as: left.type)) IN (\(listed.joined(separator: ", ")))"
            return listed.count == choices.count ? isListed : "(\(isListed) OR \(operand(left)) IS NULL)"
        case .exists(let path, let inner):
            return along(path) { compiler, owner in
                "EXISTS (SELECT 1 \(compiler.members(of: owner, by: path.property) { " AND " + $0.condition(inner) }))"
            }
        }
    }

    private mutating func comparable(_ operand: Operand, as type: AttributeType?) -> String {
        if case .constant(let value) = operand { return bind(TableLayout.comparable(value, as: type)) }
        return TableLayout.comparable(self.operand(operand), as: type) + (type == .decimal ? " COLLATE tm_decimal" : "")
    }

    private mutating func operand(_ operand: Operand) -> String {
        switch operand {
        case .constant(let value): return bind(value)
        case .count(let path):
            return along(path) { "(SELECT count(*) \($0.members(of: $1, by: path.property) { _ in "" }))" }
        case .value(let path):
            return along(path) { compiler, source in
                if case .id = path.end { return source.id }
                let column = "\(source.alias).\(path.property?.name.sqlName ?? "tm_extra")"
                guard path.type == nil else { return column }
                return "tm_value(\(([column] + path.members.map { compiler.bind(.text($0)) }).joined(separator: ", ")))"
            }
        }
    }

    /// The expression that `end` makes of the object that a path's to-ones lead to; null if one leads nowhere.
    private mutating func along(_ path: PropertyPath, end: (inout QueryCompiler, Source) -> String) -> String {
        let sources = [scopes[path.scope]] + path.hops.map { source(of: $0.target) }
        return path.hops.indices.reversed().reduce(end(&self, sources[path.hops.count])) { inner, hop in
            let (from, to) = (sources[hop], sources[hop + 1])
            return
                "(SELECT \(inner) FROM \(to.table) \(to.alias) WHERE \(to.id) = \(from.alias).\(path.hops[hop].name.sqlName))"
        }
    }

    /// The FROM and WHERE of a to-many's members. `more` continues the WHERE, with the member as the next scope.
    private mutating func members(of owner: Source, by toMany: Property?, more: (inout QueryCompiler) -> String)
        -> String
    {
        guard let toMany else { return "WHERE 0" }
        let member = source(of: toMany.target)
        var membership = "\(member.alias).\(toMany.inverse.name.sqlName) = \(owner.id)"
        if toMany.holdsLinks {
            let sides = [(toMany, "target", "source"), (toMany.inverse, "source", "target")].filter(\.0.holdsLinks).map
            { side, wanted, known in
                "SELECT \(wanted) FROM tm_links WHERE entity IN (\(side.owner.family.map { bind(.text($0.originalName)) }.joined(separator: ", ")))"
                    + " AND property = \(bind(.text(side.originalName))) AND \(known) = \(owner.id)"
            }
            membership = "\(member.id) IN (\(sides.joined(separator: " UNION ALL ")))"
        }
        scopes.append(member)
        defer { scopes.removeLast() }
        return "FROM \(member.table) \(member.alias) WHERE \(membership)\(more(&self))"
    }
}
