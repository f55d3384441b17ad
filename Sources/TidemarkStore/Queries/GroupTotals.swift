import FoundationEssentials
import TidemarkBase
import TidemarkModel
import TidemarkOS

/// Gives what `ProjectionReader` gives for groups of declared values, from objects that SQLite cannot see.
package struct GroupTotals {
    /// What one aggregate has gathered of one group.
    private struct Total {
        var count: Int = 0
        var exactSum: ExactSum = ExactSum()
        var sum: Double = 0
        var extreme: SQLValue = .null
    }

    private let keyColumns: [Projection.Column]
    private let aggregates: [Projection.Column]
    private let zone: Zone
    private var groups: [[SQLValue]: [Total]] = [:]

    package init(_ projection: Projection, zone: String?) throws {
        keyColumns = projection.groups
        aggregates = projection.columns.filter(\.isAggregate)
        self.zone = try Zone(named: zone ?? "UTC")
        if keyColumns.isEmpty { groups[[]] = aggregates.map { _ in Total() } }
    }

    package mutating func add(_ subject: some QuerySubject) throws {
        let key = try keyColumns.map { self.key(for: try $0.operand?.value(for: [subject]) ?? .null, in: $0) }
        var totals = groups.removeValue(forKey: key) ?? aggregates.map { _ in Total() }
        for (index, column) in aggregates.enumerated() {
            let value = try column.operand?.value(for: [subject]) ?? .integer(1)
            if !value.isNull { try Self.add(value, to: &totals[index], in: column) }
        }
        groups[key] = totals
    }

    /// The JSON of each column, for each group in the order of the keys.
    package func rows() -> [[Bytes]] {
        let types = keyColumns.map { $0.type ?? .string }
        let sorted = groups.sorted { left, right in
            let orders = types.indices.lazy.map { types[$0].compare(left.key[$0], right.key[$0]) }
            return orders.first { $0 != 0 } ?? 0 < 0
        }
        return sorted.map { key, totals in
            zip(types, key).map { $0.json(of: $1) } + zip(totals, aggregates).map(Self.json)
        }
    }

    private func key(for value: SQLValue, in column: Projection.Column) -> SQLValue {
        if let function = column.function {
            return zone.day(of: value).map { .text($0.slice(0..<function.lengthOfPeriod)) } ?? .null
        }
        // 4.5 and 4.50 are one group.
        if column.type == .decimal, let number = value.text.flatMap({ Decimal(string: $0.string) }) {
            return SQLValue(number.description)
        }
        return value
    }

    private static func add(_ value: SQLValue, to total: inout Total, in column: Projection.Column) throws {
        let type = column.operand?.type ?? .string
        total.count += 1
        switch (column.function, value) {
        case (.sum, .real(let number)), (.avg, .real(let number)):
            total.sum += number
        case (.sum, _), (.avg, _):
            try total.exactSum.add(value.text ?? type.json(of: value))
        case (.min, _), (.max, _):
            let isLess = type.compare(value, total.extreme) < 0
            if total.extreme.isNull || isLess == (column.function == .min) { total.extreme = value }
        default:
            break
        }
    }

    private static func json(of total: Total, in column: Projection.Column) -> Bytes {
        guard column.function != .count else { return JSONValue(total.count).json }
        guard total.count > 0 else { return .null }
        let sum = column.operand?.type == .double ? JSONValue(total.sum).json : total.exactSum.result.text ?? .null
        switch column.function {
        case .sum: return sum
        case .avg: return sum.asDouble.map { JSONValue($0 / Double(total.count)).json } ?? .null
        default: return (column.type ?? .string).json(of: total.extreme)
        }
    }
}
