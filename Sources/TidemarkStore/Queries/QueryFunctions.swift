import TidemarkBase
import TidemarkModel
import TidemarkOS
import TidemarkSQLite

/// The functions that compiled queries call, for what SQL cannot say in the same way as the model does.
enum QueryFunctions {
    static func add(to connection: Connection) throws {
        try connection.addFunction("tm_value") { arguments in
            SQLValue(at: arguments.dropFirst().compactMap(\.text), in: arguments.first?.text)
        }
        // The same value as its very JSON, which keeps a boolean and all of a number's digits.
        try connection.addFunction("tm_json") { arguments in
            let json = try arguments.dropFirst().compactMap(\.text).reduce(arguments.first?.text) { json, name in
                try json?.isObject == true ? json?.jsonFields()[name] : nil
            }
            return json.flatMap { $0.isNull ? nil : .text($0) } ?? .null
        }
        try connection.addFunction("tm_holds") { arguments in
            guard arguments.count == 3, case .integer(let number) = arguments[0] else { return .null }
            guard let comparison = Comparison(rawValue: number) else { return SQLValue(false) }
            return SQLValue(comparison.holds(arguments[1], arguments[2], as: nil))
        }
        try connection.addFunction("tm_ordered") { arguments in
            guard let order = arguments.first?.integer.flatMap(TextOrder.init), let value = arguments.last else {
                return .null
            }
            return order.key(for: value)
        }
        // An array of strings that each hold an element's JSON, which json_each then gives unchanged.
        try connection.addFunction("tm_elements") { arguments in
            .text(Bytes(jsonArray: try arguments.first?.jsonElements.map(\.jsonString) ?? []))
        }
        try connection.addCollation("tm_decimal", ExactDecimal.compare)
        try connection.addAggregate("tm_sum", ExactSum.self)
        try addDay(to: connection)
        try SearchIndex.addFunctions(to: connection)
        try CachedSubqueries.addFunction(to: connection)
        try QueryCallbacks.addFunction(to: connection)
    }

    /// `tm_day(time, zone)` is the day there.
    private static func addDay(to connection: Connection) throws {
        var latest: (name: Bytes, zone: Zone)?
        try connection.addFunction("tm_day") { arguments in
            guard let time = arguments.first, let name = arguments.last?.text else { return .null }
            if latest?.name != name { latest = (name, try Zone(named: name.string)) }
            return latest?.zone.day(of: time).map(SQLValue.text) ?? .null
        }
    }
}

extension Zone {
    /// The day here, such as `2026-03-01`, or nil for what is no time. A plain day is the same in every zone.
    func day(of time: SQLValue) -> Bytes? {
        guard let text = time.text else { return nil }
        let isPlainDay = text.count == 10
        guard let instant = Instant(iso8601: isPlainDay ? Bytes(text.string + "T00:00:00Z") : text) else { return nil }
        let local = instant.microseconds + (isPlainDay ? 0 : offset(at: instant)) * 1_000_000
        return Instant.range.contains(local) ? Instant(microseconds: local).text.slice(0..<10) : nil
    }
}
