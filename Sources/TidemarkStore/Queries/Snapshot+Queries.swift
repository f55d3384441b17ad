import TidemarkCore
import TidemarkSQLite

extension Snapshot {
    /// Visits what a query selects, without holding more than one row.
    package func scan(_ query: Query, _ visit: (Row) throws -> Void) throws {
        guard query.entity?.family.count ?? 1 == 1 else { return try scanKeys(query) { try row($0).map(visit) } }
        var compiler = QueryCompiler(for: self)
        let sql = try compiler.select(query, keysOnly: false)
        let layout = query.entity.map { self.layout(of: $0.family[0]) }
        let name = layout?.entity.shownName ?? query.entityName
        var arena = ByteArena()
        try connection[sql].scan(compiler.values) { row in
            try visit(Row(row, layout: layout, entityName: name, in: &arena))
            return true
        }
    }

    /// Visits the keys, with present names, of what a query selects.
    package func scanKeys(_ query: Query, _ visit: (ObjectKey) throws -> Void) throws {
        var compiler = QueryCompiler(for: self)
        let sql = try compiler.select(query, keysOnly: true)
        try connection[sql].scan(compiler.values) { row in
            let name = query.entity == nil ? nil : model?.entities[row.integer(1)].shownName
            try visit(ObjectKey(entity: name ?? query.entityName, id: row.bytes(0)))
            return true
        }
    }

    package func count(_ query: Query) throws -> Int {
        var (compiler, unordered) = (QueryCompiler(for: self), query)
        (unordered.sorts, unordered.limit, unordered.offset) = ([], nil, 0)
        let sql = try compiler.select(unordered, keysOnly: true)
        return min(
            max(try connection.integer("SELECT count(*) FROM (\(sql))", compiler.values) - query.offset, 0),
            query.limit ?? .max)
    }

    /// The names of undeclared properties that an entity's objects have. It stops at the first object that has `wanted`.
    package func undeclaredNames(of entityName: Bytes, wanted: Bytes) throws -> [String] {
        var names: Set<Bytes> = []
        let number = try entities.existingNumber(of: entityName) ?? 0
        let tables = model?.entity(named: entityName)?.family.map { layout(of: $0).name + " WHERE" }
        for table in tables ?? ["tm_objects WHERE tm_entity = \(number) AND tm_visible AND"]
        where !names.contains(wanted) {
            try connection["SELECT tm_extra FROM \(table) tm_extra IS NOT NULL"].scan { row in
                for field in try row.bytes(0).jsonFields() where names.count < 1000 || field.name == wanted {
                    names.insert(field.name)
                }
                return !names.contains(wanted)
            }
        }
        return names.sorted().map(\.string)
    }
}
