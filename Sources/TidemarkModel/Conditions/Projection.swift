import TidemarkBase

/// The columns that a query gives in place of whole objects: values of each object, or sums over groups of them.
package struct Projection: Sendable {
    /// What can be worked out of a value. The raw values are what people write.
    package enum Function: String, CaseIterable, Sendable {
        case day, month, year
        case count, sum, min, max, avg

        package var isAggregate: Bool { self != .day && self != .month && self != .year }

        /// How much of a day such as `2026-03-01` names the day, the month or the year.
        package var lengthOfPeriod: Int { self == .day ? 10 : self == .month ? 7 : 4 }

        /// Whether it takes values of this type. Nil stands for any JSON.
        fileprivate func takes(_ type: AttributeType?) -> Bool {
            switch self {
            case .day, .month, .year: [nil, .date, .string].contains(type)
            case .sum, .avg: [nil, .integer, .double, .decimal, .boolean].contains(type)
            case .count, .min, .max: true
            }
        }
    }

    package struct Column: Sendable {
        /// Its own text.
        package let name: String
        package let function: Function?
        /// Nil for `count()`.
        package let operand: Operand?

        package init(name: String, function: Function?, operand: Operand?) throws(TidemarkError) {
            if let function, let type = operand?.type, !function.takes(type) {
                throw PathWalk.fault("\(function.rawValue) cannot take \(type.expectation).")
            }
            self.name = name
            self.function = function
            self.operand = operand
        }

        package var isAggregate: Bool { function?.isAggregate == true }

        /// The type of its values, or nil if they may be any JSON.
        package var type: AttributeType? {
            switch function {
            case nil, .min, .max: operand?.type
            case .day, .month, .year: .string
            case .count: .integer
            case .avg: .double
            case .sum: operand?.type == .boolean ? .integer : operand?.type
            }
        }

        fileprivate func isSame(as other: Column) -> Bool {
            name.filter { !$0.isWhitespace } == other.name.filter { !$0.isWhitespace }
        }
    }

    package struct Sort: Sendable {
        package let column: Column
        package let isDescending: Bool
        package let isNatural: Bool
    }

    /// The keys of the groups come first.
    package let columns: [Column]
    package let groups: [Column]
    package let sorts: [Sort]

    /// Whether a row stands for many objects.
    package var isSummary: Bool { !groups.isEmpty || columns.contains(where: \.isAggregate) }

    /// The columns that are no aggregates are the keys of the groups, and must come first.
    package init(summarizing columns: [Column]) {
        self.columns = columns
        groups = columns.filter { !$0.isAggregate }
        sorts = []
    }

    /// Reads the words of `--select`, `--group-by` and `--sort`. Groups without a selection are counted.
    package init(
        select: String?, groupBy: String?, sort: String?, for query: Query, undeclared: PathWalk.UndeclaredNames?
    ) throws {
        groups = try groupBy.map { try ConditionParser.columns($0, for: query, undeclared: undeclared) } ?? []
        let selected = try ConditionParser.columns(select ?? "count()", for: query, undeclared: undeclared)
        columns = (groups + selected).reduce(into: []) { columns, column in
            if !columns.contains(where: column.isSame) { columns.append(column) }
        }
        sorts = try sort.map { try ConditionParser.sortsOfColumns($0, for: query, undeclared: undeclared) } ?? []
        if let aggregate = groups.first(where: \.isAggregate) {
            throw PathWalk.fault("\(aggregate.name.quoted) cannot be grouped by. Put it in --select.")
        }
        for column in columns + sorts.map(\.column)
        where column.isAggregate != isSummary && !groups.contains(where: column.isSame) {
            let remedy = isSummary ? "Add it to --group-by, or take its min or max." : "Add it to --select."
            throw PathWalk.fault("\(column.name.quoted) has no one value for a row of this answer. \(remedy)")
        }
    }
}
