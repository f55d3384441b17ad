import Tidemark
import TidemarkOS

extension Command {
    static let query: Command = Command(
        name: "query", summary: "Print the objects of an entity that meet a condition.", operands: "ENTITY",
        operandCount: 1...1,
        options: [.condition, .sort, .limit, .count, .json],
        details: """
            A terminal gets a table; anything else gets one object's values a line. A condition has == != < <= > >= IN
            CONTAINS BEGINSWITH ENDSWITH, AND OR NOT, nil, and dotted paths through relationships and JSON.
            """,
        examples: [
            #"tidemark query expenses --where "amount >= 10 AND title CONTAINS 'Train'" --sort -date --limit 5"#,
            "tidemark query expenses --count",
        ]
    ) { invocation in
        let limit = try invocation.parsed(.limit, as: "a whole number from 0") { Int($0).flatMap { $0 < 0 ? nil : $0 } }
        let (counts, isTable) = (
            try invocation.isSet(.count), try File.standardOutput.isTerminal && !invocation.isSet(.json)
        )
        try invocation.withContext { context in
            try invocation.noteUnknown(entities: invocation.operands, in: context, isError: true)
            try context.read { snapshot in
                var query = Query(entityName: Bytes(invocation.operands[0]), in: snapshot.model)
                if let text = invocation[.condition] {
                    query.condition = try ConditionParser.condition(
                        text, for: query, undeclared: snapshot.undeclaredNames)
                }
                query.sorts = try ConditionParser.sorts(
                    invocation[.sort] ?? "@id", for: query, undeclared: snapshot.undeclaredNames)
                query.limit = limit
                if counts { return try Console.print(String(snapshot.count(query))) }
                var (table, lines) = (Table(), [UInt8]())
                try snapshot.scan(query) { row in
                    if isTable { return try table.add(id: row.key.id, fields: snapshot.json(of: row).jsonFields()) }
                    lines += try snapshot.json(of: row) + [0x0A]
                    if lines.count >= 1 << 16 { try Console.write(Bytes(exchange(&lines, with: []))) }
                }
                try isTable ? table.finish() : Console.write(Bytes(lines))
            }
        }
    }
}

extension Option {
    fileprivate static let condition: Option = Option("where", "TEXT", "The condition.")
    fileprivate static let sort: Option = Option(
        "sort", "[-]PROP,...", "The order, in place of by id. A minus reverses one.")
    fileprivate static let limit: Option = Option("limit", "N", "At most this many.")
    fileprivate static let count: Option = Option("count", nil, "Print only how many there are.")
}

extension Invocation {
    /// Says so if an entity is neither declared nor has objects. That is an error only where it looks like a misspelling.
    func noteUnknown(entities: [String], in context: Context, isError: Bool = false) throws {
        let known = try context.entityNames()
        for name in entities where !known.contains(name) {
            let hint = name.suggestion(among: known)
            let message = "The store has no objects of \(name.quoted).\(hint)"
            if isError, !hint.isEmpty || context.model != nil { throw TidemarkError(.notFound, message) }
            Console.notice(message)
        }
    }
}
