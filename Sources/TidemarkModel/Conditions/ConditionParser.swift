import TidemarkBase

/// Reads the text form of a condition, such as `amount >= 10 AND category.name == 'Rent'`.
package struct ConditionParser {
    private static let maxDepth: Int = 32
    private static let maxTests: Int = 400
    private static let maxPathSteps: Int = 6
    /// They are tried in this order, so a symbol comes before any that it starts with.
    private static let symbols: [(text: String, comparison: Comparison, isNegated: Bool)] = [
        ("==", .equal, false), ("!=", .equal, true), ("<>", .equal, true),
        ("<=", .lessOrEqual, false), (">=", .greaterOrEqual, false),
        ("<", .less, false), (">", .greater, false), ("=", .equal, false),
        ("CONTAINS", .contains, false),
        ("BEGINSWITH", .beginsWith, false), ("ENDSWITH", .endsWith, false),
    ]

    private let text: [Unicode.Scalar]
    /// The walk that every path starts from, at the queried entity.
    private let start: PathWalk
    private let undeclared: PathWalk.UndeclaredNames?
    /// The arguments that no question mark has taken yet.
    private var arguments: ArraySlice<JSONValue>
    private var position: Int = 0
    /// Where the token that an error is about begins.
    private var blamed: Int = 0
    /// How many terms have been read, which is bounded.
    private var tests: Int = 0

    /// Each `?` in the text stands for the next of `arguments`.
    package static func condition(
        _ text: String, arguments: [JSONValue] = [], for query: Query, undeclared: PathWalk.UndeclaredNames? = nil
    ) throws -> Condition {
        try parse(text, arguments, for: query, undeclared) { parser in
            let condition = try parser.disjunction(depth: 0)
            guard parser.arguments.isEmpty || !parser.isAtEnd() else {
                throw PathWalk.fault("there are more arguments than question marks.")
            }
            return condition
        }
    }

    /// Reads sorts such as `-date,category.name`.
    package static func sorts(_ text: String, for query: Query, undeclared: PathWalk.UndeclaredNames? = nil) throws
        -> [Query.Sort]
    {
        try sortsOfColumns(text, for: query, undeclared: undeclared).map { sort in
            guard sort.column.function == nil, let operand = sort.column.operand else {
                throw PathWalk.fault("Sorting by \(sort.column.name.quoted) needs --select or --group-by.")
            }
            return Query.Sort(operand, isDescending: sort.isDescending, order: sort.isNatural ? .natural : .bytes)
        }
    }

    /// Reads sorts such as `-sum(total),natural(name)`.
    static func sortsOfColumns(_ text: String, for query: Query, undeclared: PathWalk.UndeclaredNames?) throws
        -> [Projection.Sort]
    {
        try parse(text, [], for: query, undeclared) { parser in
            var sorts: [Projection.Sort] = []
            repeat {
                let isDescending = !parser.take("+") && parser.take("-")
                let isNatural = parser.takeCall(of: "natural")
                sorts.append(
                    Projection.Sort(column: try parser.column(), isDescending: isDescending, isNatural: isNatural))
                guard !isNatural || parser.take(")") else { throw parser.expected("')'") }
            } while sorts.count < maxDepth && parser.take(",")
            return sorts
        }
    }

    /// Reads columns such as `shop,day(at),sum(total)`.
    static func columns(_ text: String, for query: Query, undeclared: PathWalk.UndeclaredNames?) throws -> [Projection
        .Column]
    {
        try parse(text, [], for: query, undeclared) { parser in
            var columns: [Projection.Column] = []
            repeat { columns.append(try parser.column()) } while columns.count < maxTests && parser.take(",")
            guard parser.isAtEnd() else { throw parser.expected("',' or the end") }
            return columns
        }
    }

    /// Runs `body` over the whole text, and adds to a usage error a pointer at the token that caused it.
    private static func parse<Result>(
        _ text: String, _ arguments: [JSONValue], for query: Query, _ undeclared: PathWalk.UndeclaredNames?,
        _ body: (inout ConditionParser) throws -> Result
    ) throws -> Result {
        var parser = ConditionParser(
            text: Array(text.unicodeScalars), start: PathWalk(entityName: query.entityName, entity: query.entity),
            undeclared: undeclared, arguments: arguments[...])
        do {
            let result = try body(&parser)
            guard parser.isAtEnd() else { throw parser.expected("the end, or a word such as AND") }
            return result
        } catch let error as TidemarkError where error.code == .usage {
            let before = parser.string(max(0, parser.blamed - 40)..<parser.blamed).printable()
            let after = parser.string(parser.blamed..<parser.text.count).excerpt
            let pointer = String(repeating: " ", count: before.count) + "^"
            throw PathWalk.fault(
                "At position \(parser.blamed + 1): \(error.message)\n  \(before)\(after)\n  \(pointer)")
        }
    }

    // MARK: Grammar

    /// Reads terms joined by AND and OR. AND binds more tightly.
    private mutating func disjunction(depth: Int) throws -> Condition {
        var alternatives: [Condition] = []
        repeat {
            var parts: [Condition] = []
            repeat { parts.append(try term(depth: depth)) } while take("AND") || take("&&")
            alternatives.append(parts.count == 1 ? parts[0] : .all(parts))
        } while take("OR") || take("||")
        return alternatives.count == 1 ? alternatives[0] : .any(alternatives)
    }

    /// Reads a negation, a condition in brackets, or one test.
    private mutating func term(depth: Int) throws -> Condition {
        tests += 1
        guard depth < Self.maxDepth, tests <= Self.maxTests else {
            throw PathWalk.fault("this is too long or too deep. Use IN for a list.")
        }
        if take("NOT") || take("!") { return .not(try term(depth: depth + 1)) }
        guard take("(") else { return try test() }
        let inner = try disjunction(depth: depth + 1)
        guard take(")") else { throw expected("')'") }
        return inner
    }

    /// Reads a path and what it is compared with. A boolean path alone is a test for true.
    private mutating func test() throws -> Condition {
        let left = try walk()
        let isNegated = take("NOT")
        func signed(_ condition: Condition, _ flips: Bool = false) -> Condition {
            isNegated != flips ? .not(condition) : condition
        }
        if take("IN") { return signed(try left.oneOf(list())) }
        guard let (_, written, flips) = Self.symbols.first(where: { take($0.text) }) else {
            let isBoolean = (try? left.operand())?.type == .boolean
            guard isBoolean, !isNegated else {
                throw expected("==, !=, <, <=, >, >=, IN, CONTAINS, BEGINSWITH or ENDSWITH")
            }
            return try left.compare(.equal, "true")
        }
        var comparison = written
        if let ignoringCase = written.ignoringCase, take("[c]") { comparison = ignoringCase }
        if let ignoringAccents = written.ignoringAccents, take("[cd]") || take("[dc]") { comparison = ignoringAccents }
        if let json = try literal() { return signed(try left.compare(comparison, json), flips) }
        do {
            return signed(try left.compare(comparison, walk(orElse: "a value")), flips)
        } catch let error as TidemarkError where error.code == .usage {
            throw PathWalk.fault(error.message + " Text takes quotes.")
        }
    }

    /// Reads the values after IN: a list in any kind of brackets, or an argument that is an array.
    private mutating func list() throws -> [Bytes] {
        let brackets = [(opener: "[", closer: "]"), (opener: "(", closer: ")"), (opener: "{", closer: "}")]
        guard let closer = brackets.first(where: { take($0.opener) })?.closer else {
            guard let json = try literal(), json.isArray else { throw expected("a list, such as [1, 2]") }
            return try json.jsonElements()
        }
        var values: [Bytes] = []
        while !take(closer) {
            guard values.isEmpty || take(","), let value = try literal() else {
                throw expected("a value, ',' or '\(closer)'")
            }
            values.append(value)
        }
        return values
    }

    /// Reads a path, or a function of one.
    private mutating func column() throws -> Projection.Column {
        guard !isAtEnd() else { throw expected("a property") }
        let start = position
        let function = Projection.Function.allCases.first { takeCall(of: $0.rawValue) }
        if function == nil, let name = word(), take("(") {
            blamed = start
            throw PathWalk.fault(
                "there is no function \(name.quoted). They are \(Projection.Function.allCases.map(\.rawValue).joined(separator: ", "))."
            )
        }
        if function == nil { position = start }
        let countsAll = function == .count && (take(")") || take("*)"))
        let operand = try countsAll ? nil : walk().operand()
        guard function == nil || countsAll || take(")") else { throw expected("')'") }
        let text = string(start..<position).trimmed
        let isOneQuotedName = text.count > 2 && text.first == "`" && text.last == "`" && text.count { $0 == "`" } == 2
        return try Projection.Column(
            name: isOneQuotedName ? String(text.dropFirst().dropLast()) : text, function: function, operand: operand)
    }

    /// Takes a function's name with its opening bracket.
    private mutating func takeCall(of name: String) -> Bool {
        let start = position
        if take(name), take("(") { return true }
        position = start
        return false
    }

    /// Reads a dotted path. A name in backticks may hold any character.
    private mutating func walk(orElse wanted: String = "a property") throws -> PathWalk {
        var walk = start
        var steps = 0
        repeat {
            guard !isAtEnd() else { throw expected(wanted) }
            let name = text[position] == "`" ? try quotedText() : word()
            guard let name else { throw expected(wanted) }
            steps += 1
            guard steps <= Self.maxPathSteps else {
                throw PathWalk.fault("a path has at most \(Self.maxPathSteps) steps.")
            }
            try walk.step(name, undeclared: undeclared)
        } while takeAdjacent(".")
        return walk
    }

    // MARK: Tokens

    /// Reads a value as JSON, or returns nil if none comes next.
    private mutating func literal() throws -> Bytes? {
        guard !isAtEnd() else { return nil }
        if text[position] == "'" || text[position] == "\"" { return Bytes(try quotedText()).jsonString }
        if take("?") {
            guard let argument = arguments.popFirst() else {
                throw PathWalk.fault("this question mark has no argument.")
            }
            return argument.json
        }
        let words: [(String, Bytes)] = [("nil", .null), ("null", .null), ("true", "true"), ("false", "false")]
        if let word = words.first(where: { take($0.0) }) { return word.1 }
        guard text[position] == "-" || ("0"..."9").contains(text[position]) else { return nil }
        let number = Bytes(run { Self.isWordPart($0) || "+-.".unicodeScalars.contains($0) })
        guard number.isCanonicalNumber else {
            throw PathWalk.fault("this is no number. Text and dates take quotes.")
        }
        return number
    }

    /// Inside, a backslash or a doubled quote keeps the next character.
    private mutating func quotedText() throws -> String {
        let quote = text[position]
        var result = String.UnicodeScalarView()
        position += 1
        while position < text.count {
            let character = text[position]
            position += 1
            if character == quote, !takeAdjacent(quote) { return String(result) }
            if character == "\\", position < text.count {
                result.append(["n": "\n", "t": "\t", "r": "\r"][text[position]] ?? text[position])
                position += 1
            } else {
                result.append(character)
            }
        }
        throw PathWalk.fault("this quote is not closed.")
    }

    private mutating func word() -> String? {
        let word = run { Self.isWordPart($0) || $0 == "@" }
        return word.isEmpty ? nil : word
    }

    private mutating func run(of matches: (Unicode.Scalar) -> Bool) -> String {
        let start = position
        while position < text.count, matches(text[position]) { position += 1 }
        return string(start..<position)
    }

    /// Takes a symbol, or a keyword in any case.
    private mutating func take(_ token: String) -> Bool {
        let before = blamed
        let end = isAtEnd() ? .max : position + token.unicodeScalars.count
        let isPresent = end <= text.count && string(position..<end).lowercased() == token.lowercased()
        guard isPresent, !isInsideWord(end) else {
            blamed = before
            return false
        }
        position = end
        return true
    }

    /// Whether a token that ends before `offset` would cut a word in two.
    private func isInsideWord(_ offset: Int) -> Bool {
        offset < text.count && Self.isWordPart(text[offset - 1]) && Self.isWordPart(text[offset])
    }

    /// Takes a character only if no white space comes before it.
    private mutating func takeAdjacent(_ character: Unicode.Scalar) -> Bool {
        guard position < text.count, text[position] == character else { return false }
        position += 1
        return true
    }

    /// Moves to the next token, which takes the blame from here on.
    private mutating func isAtEnd() -> Bool {
        while position < text.count, text[position].properties.isWhitespace { position += 1 }
        blamed = position
        return position == text.count
    }

    private mutating func expected(_ wanted: String) -> TidemarkError {
        PathWalk.fault("expected \(wanted)\(isAtEnd() ? ", but the text ends" : "").")
    }

    private func string(_ range: Range<Int>) -> String { String(String.UnicodeScalarView(text[range])) }

    private static func isWordPart(_ character: Unicode.Scalar) -> Bool {
        character.properties.isXIDContinue || character == "$"
    }
}
