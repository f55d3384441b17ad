import Tidemark
import TidemarkBase
import TidemarkOS

extension Command {
    static let query: Command = Command(
        name: "query", summary: "Print the objects of an entity that meet a condition.",
        operands: "ENTITY", operandCount: 1...1,
        options: [.condition] + Option.querying + [.count, .ids, .csv, .byteOrderMark, .json],
        details: """
            A terminal gets a table; anything else gets one object's values a line. A condition has == != < <= > >= IN
            CONTAINS BEGINSWITH ENDSWITH, AND OR NOT, nil, and dotted paths through relationships and JSON. After a
            comparison of text, [c] ignores case, and [cd] accents too.
            """,
        examples: [
            #"tidemark query expenses --where "amount >= 10 AND title CONTAINS 'Train'" --sort -date --limit 5"#,
            "tidemark query expenses --count",
            "tidemark query expenses --group-by 'month(date)' --select 'sum(amount),count()' --csv",
        ]
    ) { invocation in
        let onlyCounts = try invocation.isSet(.count)
        let withIDs = try invocation.isSet(.ids)
        let isCSV = try invocation.isSet(.csv)
        let isForTerminal = File.standardOutput.isTerminal
        let isTable = try isForTerminal && !invocation.isSet(.json)
        guard try !isCSV || !invocation.isSet(.json) else {
            throw TidemarkError(.usage, "Choose one of --csv and --json.")
        }
        let hasByteOrderMark = try invocation.isSet(.byteOrderMark)
        guard isCSV || !hasByteOrderMark else { throw TidemarkError(.usage, "--bom is only for CSV. Add --csv.") }
        let entity = invocation.operands[0]
        let text = try QueryText(entity: entity, text: { invocation[Option($0, "", "")] }) { name in
            try invocation.parsed(Option(name, "", ""), as: "a whole number from 0") {
                Int($0).flatMap { $0 >= 0 ? $0 : nil }
            }
        }

        let service = try invocation.service()
        if let notice = try service.check(entity: entity) { Console.notice(notice) }
        try service.stream(text, to: Console.write) { query, emit in
            if onlyCounts { return try emit(Console.line(String(query.count()))) }
            if isCSV {
                if hasByteOrderMark { try emit(.byteOrderMark) }
                return try query.writeCSV(withIDs: withIDs) {
                    try emit(isForTerminal ? Bytes($0.string.printable(keepingLines: true)) : $0)
                }
            }
            guard isTable else { return try query.writeLines(withIDs: withIDs, to: emit) }
            var table = Table()
            try query.forEachRow { id, values in
                table.add(id: id, fields: try values.jsonFields())
                if table.isPageFull { try emit(table.takePage()) }
            }
            try emit(table.takePage())
            try emit(table.footer)
        }
    }
}

extension Option {
    static let condition: Option = Option("where", "TEXT", "The condition.")
    fileprivate static let querying: [Option] = [
        Option(
            "search", "WORDS", "Only objects with every word at the start of one of theirs, in any case and accents."),
        Option("select", "PROP,...", "Only these values, or count(), sum(x), min(x), max(x) and avg(x)."),
        Option("group-by", "PROP,...", "A row for each group. It also takes day(x), month(x) and year(x)."),
        Option("zone", "NAME", "The time zone of those, such as Europe/Oslo (UTC)."),
        Option(
            "sort", "[-]PROP,...",
            "The order, in place of by id. A minus reverses one, and natural(x) sorts as people do."),
        Option("limit", "N", "At most this many."),
        Option("offset", "N", "Leave out this many first."),
    ]
    fileprivate static let csv: Option = Option("csv", nil, "Print CSV with a header.")
    fileprivate static let byteOrderMark: Option = Option(
        "bom", nil, "Begin the CSV with a byte-order mark, as Excel needs.")
    fileprivate static let ids: Option = Option(
        "ids", nil, "Put each line's entity and id around its values, as 'export' does.")
    fileprivate static let count: Option = Option("count", nil, "Print only how many there are.")
}
