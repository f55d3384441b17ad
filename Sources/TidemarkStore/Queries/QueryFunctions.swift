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
        try connection.addFunction("tm_natural") { $0.first?.inNaturalOrder ?? .null }
        try connection.addCollation("tm_decimal", ExactDecimal.compare)
        try connection.addAggregate("tm_sum", ExactSum.self)
        try addDay(to: connection)
        try SearchIndex.addFunctions(to: connection)
        try CachedSubqueries.addFunction(to: connection)
    }

    /// `tm_day(time, zone)` is the day there, or null for what is no time. A plain day is the same in every zone.
    private static func addDay(to connection: Connection) throws {
        var latest: (name: Bytes, zone: Zone)?
        try connection.addFunction("tm_day") { arguments in
            guard let text = arguments.first?.text, let name = arguments.last?.text else { return .null }
            let isPlainDay = text.count == 10
            guard let instant = Instant(iso8601: isPlainDay ? Bytes(text.string + "T00:00:00Z") : text) else {
                return .null
            }
            if latest?.name != name { latest = (name, try Zone(named: name.string)) }
            let offset = isPlainDay ? 0 : latest?.zone.offset(at: instant) ?? 0
            let local = instant.microseconds + offset * 1_000_000
            return Instant.range.contains(local) ? .text(Instant(microseconds: local).text.slice(0..<10)) : .null
        }
    }
}
