import TidemarkBase

/// Runs SQL that SQLite and PostgreSQL both take, inside the transaction of one space.
package struct SpaceTables {
    /// Statements are prepared for these numbers of rows, and for no number between.
    private static let batchSizes: [Int] = [256, 16, 1]

    /// The space's number, as its rows have it.
    let space: SQLValue
    /// Runs a statement whose parameters are `$1` and on, in that order, and returns its rows.
    let run: (_ sql: String, _ values: [SQLValue]) throws -> [[SQLValue]]

    /// Inserts rows of this space, many to a statement. Each row lacks its first column, which is the space.
    func insert(_ rows: [[SQLValue]], into table: String, onConflict action: String) throws {
        try inBatches(rows) { batch in
            let width = 1 + (batch.first?.count ?? 0)
            let tuples = (0..<batch.count).map { "(\(Self.parameters(from: 1 + $0 * width, count: width)))" }
            let sql = "INSERT INTO \(table) VALUES \(tuples.joined(separator: ", ")) ON CONFLICT \(action)"
            _ = try run(sql, batch.flatMap { [space] + $0 })
        }
    }

    /// Deletes this space's rows at some positions.
    func delete(at positions: [Int], from table: String) throws {
        try inBatches(positions) { batch in
            let list = Self.parameters(from: 2, count: batch.count)
            let sql = "DELETE FROM \(table) WHERE space = $1 AND position IN (\(list))"
            _ = try run(sql, [space] + batch.map(SQLValue.integer))
        }
    }

    /// Copies this space's rows of a table to another database. The first of `columns` is an integer that no two rows share.
    func copy(_ columns: String, of table: String, to target: SpaceTables, rowsAtOnce: Int) throws {
        let key = columns.prefix { $0 != "," }
        let sql =
            "SELECT \(columns) FROM \(table) WHERE space = $1 AND \(key) >= $2 ORDER BY \(key) LIMIT \(rowsAtOnce)"
        var next = Int.min
        while true {
            let rows = try run(sql, [space, .integer(next)])
            try target.insert(rows, into: table, onConflict: "DO NOTHING")
            guard let last = rows.last?[0].integer, last < .max else { return }
            next = last + 1
        }
    }

    private func inBatches<Item>(_ items: [Item], _ write: (ArraySlice<Item>) throws -> Void) rethrows {
        var rest = items[...]
        for size in Self.batchSizes {
            while rest.count >= size {
                try write(rest.prefix(size))
                rest = rest.dropFirst(size)
            }
        }
    }

    private static func parameters(from first: Int, count: Int) -> String {
        (first..<first + count).map { "$\($0)" }.joined(separator: ", ")
    }
}
