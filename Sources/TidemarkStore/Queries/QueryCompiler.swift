import TidemarkBase
import TidemarkModel
import TidemarkSQLite

/// Turns a query into SQL. Every value is bound; only the model's names, quoted, become text.
///
/// A question about a to-many that many rows may ask, such as `parent.children.n > 5`, becomes a cached subquery, so it is
/// answered once for each parent. The compiler owns those, and must live until the SQL has run.
struct QueryCompiler {
    private let snapshot: Snapshot
    /// What to bind to the SQL, in the order of its numbered parameters.
    private(set) var values: [SQLValue] = []
    /// The query's own entity, and then the member of each enclosing `exists`.
    private var scopes: [Source] = []
    private var aliasCount: Int = 0
    private lazy var subqueries: CachedSubqueries = CachedSubqueries(on: snapshot.connection)
    private lazy var callbacks: QueryCallbacks = QueryCallbacks(on: snapshot.connection)
    /// How many `countOfElements` enclose what is being compiled.
    private var elementDepth: Int = 0

    /// A table, or a union of tables, as the SQL names it.
    private struct Source {
        let alias: String
        /// The column of the id, with the alias before it.
        let id: String
        let table: String
    }

    init(for snapshot: Snapshot) { self.snapshot = snapshot }

    /// The statement for a query. It selects the columns of a `Row`. With `keysOnly`, or for a family of several tables,
    /// it selects only the id and the entity's number.
    mutating func select(_ query: Query, keysOnly: Bool) throws -> String {
        let objects = try objects(of: query)
        let sql = "SELECT \(columns(of: query, keysOnly: keysOnly).joined(separator: ", ")) \(objects)"
        guard query.isOrdered else { return sql }

        let sorts = try query.sorts.map { sort in
            let term =
                try sort.order == .bytes
                ? comparable(sort.operand, as: sort.operand.type)
                : "tm_ordered(\(sort.order.rawValue), \(operand(sort.operand)))"
            return term + (sort.isDescending ? " DESC" : "")
        }
        return sql + " ORDER BY \((sorts + [scopes[0].id]).joined(separator: ", ")) \(page(of: query))"
    }

    /// The FROM and WHERE of a query. It must be compiled before anything that reads its objects.
    mutating func objects(of query: Query) throws -> String {
        var source = Source(alias: "t", id: "t.tm_id", table: "tm_objects")
        if let entity = query.entity { source = self.source(of: entity) }
        scopes = [source]
        var sql = "FROM \(source.table) \(source.alias) WHERE "
        if query.entity == nil {
            let selection = try UndeclaredSelection(entityName: query.entityName, in: snapshot)
            values = [selection.entity]
            sql += try selection.filter(for: query) + " AND "
        }
        sql += try condition(query.condition)
        return query.words.isEmpty ? sql : sql + " AND " + search(for: query.words, in: query.entity)
    }

    mutating func page(of query: Query) -> String {
        "LIMIT \(bind(.integer(query.limit ?? -1))) OFFSET \(bind(.integer(query.offset)))"
    }

    /// Each entity of a family is searched by its own index, or else in all its text.
    private mutating func search(for words: Bytes, in entity: Entity?) -> String {
        func test(_ entity: Entity?) -> String {
            if let table = entity.flatMap({ snapshot.layout(of: $0).searchTable }) {
                return
                    "tm_change IN (SELECT rowid FROM \(table) WHERE \(table) MATCH \(bind(.text(SearchIndex.match(words)))))"
            }
            let texts = entity?.textAttributes ?? []
            return "tm_has_words(\(SearchIndex.words(in: texts, withUndeclared: true)), \(bind(.text(words))))"
        }
        guard let family = entity?.family, family.count != 1 else { return test(entity?.family[0]) }
        let tests = family.map { member in
            let layout = snapshot.layout(of: member)
            return
                "tm_kind = \(member.number) AND \(scopes[0].id) IN (SELECT \(layout.id) FROM \(layout.name) WHERE \(test(member)))"
        }
        return "(\((tests + ["0"]).joined(separator: " OR ")))"
    }

    func columns(of query: Query, keysOnly: Bool) -> [String] {
        let source = scopes[0]
        guard let entity = query.entity else {
            return keysOnly ? [source.id, "0"] : ["tm_id", "tm_extra"]
        }
        guard entity.family.count == 1 else { return [source.id, "tm_kind"] }
        let concrete = entity.family[0]
        if keysOnly { return [source.id, String(concrete.number)] }
        return snapshot.layout(of: concrete).rowColumns
    }

    /// Keeps a value for binding, and returns the parameter that stands for it.
    mutating func bind(_ value: SQLValue) -> String {
        values.append(value)
        return "?\(values.count)"
    }

    /// An entity's family as one table, under a new alias.
    private mutating func source(of entity: Entity) -> Source {
        aliasCount += 1
        let alias = "t\(aliasCount)"
        let layout = snapshot.layout(of: entity)
        let table: String
        switch entity.family.count {
        case 0:
            let nulls = (layout.rowColumns + ["tm_kind"]).map { "NULL AS " + $0 }
            table = "(SELECT \(nulls.joined(separator: ", ")) WHERE 0)"
        case 1:
            table = snapshot.layout(of: entity.family[0]).name
        default:
            let columns = layout.rowColumns.joined(separator: ", ")
            let selects = entity.family.map {
                "SELECT \(columns), \($0.number) AS tm_kind FROM \(snapshot.layout(of: $0).name)"
            }
            table = "(\(selects.joined(separator: " UNION ALL ")))"
        }
        return Source(alias: alias, id: "\(alias).\(layout.id)", table: table)
    }

    private mutating func condition(_ condition: Condition) throws -> String {
        switch condition {
        case .constant(let answer):
            return answer ? "1" : "0"
        case .not(let inner):
            // Elsewhere SQL's unknown already acts as false.
            return try "((\(self.condition(inner))) IS NOT 1)"
        case .all(let parts):
            return try parts.isEmpty ? "1" : conditions(parts, joinedBy: " AND ")
        case .any(let parts):
            return try parts.isEmpty ? "0" : conditions(parts, joinedBy: " OR ")
        case .compare(let left, let comparison, let right):
            return try compare(left, comparison, right)
        case .oneOf(let left, let choices):
            let listed = choices.filter { !$0.isNull }.map {
                bind(TableLayout.comparable($0, as: left.type))
            }
            let value = try comparable(left, as: left.type)
            let isListed = "\(value) IN (\(listed.joined(separator: ", ")))"
            let allowsNull = listed.count < choices.count
            guard allowsNull else { return isListed }
            return try "(\(isListed) OR \(operand(left)) IS NULL)"
        case .exists(let path, let inner):
            let isCached = isWorthCaching(path) && !inner.reads(scopesThrough: depth)
            return try askingMembers(of: path, isCached: isCached) { compiler, ownerID in
                let members = try compiler.members(ofID: ownerID, by: path.property, meeting: inner)
                return "EXISTS (SELECT 1 \(members))"
            }
        }
    }

    private mutating func conditions(_ parts: [Condition], joinedBy word: String) throws -> String {
        let compiled = try parts.map { try condition($0) }
        return "(\(compiled.joined(separator: word)))"
    }

    /// Uses SQL's own operator where there is one and the types are declared, so that an index can serve.
    private mutating func compare(
        _ left: Operand, _ comparison: Comparison, _ right: Operand
    ) throws -> String {
        let symbols: [Comparison: String] = [
            .equal: "IS", .less: "<", .lessOrEqual: "<=", .greater: ">", .greaterOrEqual: ">=",
        ]
        let isRightUntyped = right.path != nil && right.type == nil
        guard let symbol = symbols[comparison], let type = left.type, !isRightUntyped else {
            return try "tm_holds(\(comparison.rawValue), \(operand(left)), \(operand(right)))"
        }
        return try "\(comparable(left, as: type)) \(symbol) \(comparable(right, as: type))"
    }

    /// An operand in the form in which SQL orders values of this type correctly.
    mutating func comparable(_ operand: Operand, as type: AttributeType?) throws -> String {
        if case .constant(let value) = operand {
            return bind(TableLayout.comparable(value, as: type))
        }
        let collation = type == .decimal ? " COLLATE tm_decimal" : ""
        return try TableLayout.comparable(self.operand(operand), as: type) + collation
    }

    /// - Parameter asJSON: Whether a value of no declared type should be its JSON, and not what it compares as.
    mutating func operand(_ operand: Operand, asJSON: Bool = false) throws -> String {
        switch operand {
        case .constant(let value):
            return bind(value)
        case .count(let path):
            return try countOfMembers(of: path, meeting: nil)
        case .countOfMembers(let path, let inner):
            return try countOfMembers(of: path, meeting: inner)
        case .countOfElements(let array, let inner):
            let elements = "json_each(tm_elements(\(try self.operand(array)))) e\(elementDepth)"
            elementDepth += 1
            defer { elementDepth -= 1 }
            return "(SELECT count(*) FROM \(elements) WHERE \(try condition(inner)))"
        case .element(let depth):
            return "e\(depth).value"
        case .computed(let computation):
            let arguments =
                try [bind(callbacks.add(computation.function))] + computation.inputs.map { try self.operand($0) }
            return "tm_call(\(arguments.joined(separator: ", ")))"
        case .column(let path):
            return try along(path) { _, source in "\(source.alias).\(path.property?.name.sqlName ?? "tm_extra")" }
        case .value(let path):
            return try along(path) { compiler, source in
                if case .id = path.end { return source.id }
                let column = "\(source.alias).\(path.property?.name.sqlName ?? "tm_extra")"
                let isInsideJSON = path.type == nil
                guard isInsideJSON else { return column }
                let arguments = [column] + path.members.map { compiler.bind(.text($0)) }
                return "\(asJSON ? "tm_json" : "tm_value")(\(arguments.joined(separator: ", ")))"
            }
        }
    }

    private mutating func countOfMembers(of path: PropertyPath, meeting inner: Condition?) throws -> String {
        let isCached = isWorthCaching(path) && inner?.reads(scopesThrough: depth) != true
        return try askingMembers(of: path, isCached: isCached) { compiler, ownerID in
            "(SELECT count(*) \(try compiler.members(ofID: ownerID, by: path.property, meeting: inner)))"
        }
    }

    /// How many `exists` enclose what is being compiled.
    private var depth: Int { scopes.count - 1 }

    /// Whether many rows may ask about the same object's to-many.
    private func isWorthCaching(_ path: PropertyPath) -> Bool {
        path.property != nil && path.mayRepeat(atDepth: depth)
    }

    /// The expression that `question` makes of the id of the object that has the path's to-many.
    private mutating func askingMembers(
        of path: PropertyPath, isCached: Bool,
        question: (inout QueryCompiler, _ ownerID: String) throws -> String
    ) throws -> String {
        guard isCached else {
            return try along(path) { compiler, owner in try question(&compiler, owner.id) }
        }
        // The subquery is a statement with values of its own, of which the first is the id.
        let outerValues = exchange(&values, with: [.null])
        let sql = "SELECT " + (try question(&self, "?1"))
        let subquery = try subqueries.add(sql, otherValues: Array(values.dropFirst()))
        values = outerValues
        let address = subqueries.address(of: subquery).map { bind($0) }.joined(separator: ", ")
        return try along(path) { _, owner in "tm_subquery(\(address), \(owner.id))" }
    }

    /// The expression that `end` makes of the object that a path's to-ones lead to. It is null if one leads nowhere.
    private mutating func along(
        _ path: PropertyPath, end: (inout QueryCompiler, Source) throws -> String
    ) throws -> String {
        let sources = [scopes[path.scope]] + path.hops.map { source(of: $0.target) }
        var expression = try end(&self, sources[path.hops.count])
        for hop in path.hops.indices.reversed() {
            let owner = sources[hop]
            let target = sources[hop + 1]
            let isTarget = "\(target.id) = \(owner.alias).\(path.hops[hop].name.sqlName)"
            expression = "(SELECT \(expression) FROM \(target.table) \(target.alias) WHERE \(isTarget))"
        }
        return expression
    }

    /// The FROM and WHERE of a to-many's members. In `inner`, the member is the next scope.
    private mutating func members(
        ofID ownerID: String, by toMany: Property?, meeting inner: Condition?
    ) throws -> String {
        guard let toMany else { return "WHERE 0" }
        let member = source(of: toMany.target)
        var membership: String
        if toMany.holdsLinks {
            var selects = [links(of: toMany, selecting: "target", where: "source", is: ownerID)]
            if toMany.inverse.holdsLinks {
                selects.append(
                    links(of: toMany.inverse, selecting: "source", where: "target", is: ownerID))
            }
            membership = "\(member.id) IN (\(selects.joined(separator: " UNION ALL ")))"
        } else {
            membership = "\(member.alias).\(toMany.inverse.name.sqlName) = \(ownerID)"
        }
        scopes.append(member)
        defer { scopes.removeLast() }
        if let inner { membership += " AND " + (try condition(inner)) }
        return "FROM \(member.table) \(member.alias) WHERE \(membership)"
    }

    /// Selects one end of a relationship's rows in `tm_links`, given the id at the other end.
    private mutating func links(
        of side: Property, selecting wantedEnd: String, where knownEnd: String, is id: String
    ) -> String {
        let entities = side.owner.family.map { bind(.text($0.originalName)) }.joined(separator: ", ")
        let property = bind(.text(side.originalName))
        return "SELECT \(wantedEnd) FROM tm_links WHERE entity IN (\(entities))"
            + " AND property = \(property) AND \(knownEnd) = \(id)"
    }
}
