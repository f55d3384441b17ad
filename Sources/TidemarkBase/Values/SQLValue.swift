/// A value as a column holds it.
@usableFromInline
package enum SQLValue: Hashable, Sendable {
    case null
    case integer(Int)
    case real(Double)
    case text(Bytes)
    case blob(Bytes)

    package init(_ text: String) { self = .text(Bytes(text)) }
    @inlinable package init(_ flag: Bool) { self = .integer(flag ? 1 : 0) }

    /// SQLite's integers are signed, so the bits are kept and not the order.
    package init(bits: UInt64) { self = .integer(Int(truncatingIfNeeded: bits)) }

    /// What a JSON value of no declared type compares as. An array or an object is a blob of its JSON.
    package init(untyped json: Bytes) {
        switch json.first ?? 0 {
        case "\"": self = .text(json.unquoted)
        case "t", "f": self.init(json == "true")
        case "[", "{": self = .blob(json)
        default:
            if let number = json.asInteger {
                self = .integer(number)
            } else if let number = json.asDouble {
                self = .real(number)
            } else {
                self = .null
            }
        }
    }

    @inlinable package var isNull: Bool { if case .null = self { true } else { false } }
    @inlinable package var text: Bytes? { if case .text(let text) = self { text } else { nil } }
    package var integer: Int? { if case .integer(let number) = self { number } else { nil } }
    /// The bytes of a blob or a text.
    package var bytes: Bytes? { if case .blob(let bytes) = self { bytes } else { text } }

    /// Null, numbers, text and blobs, in SQLite's order.
    @inlinable
    package var rank: Int {
        switch self {
        case .null: 0
        case .integer, .real: 1
        case .text: 2
        case .blob: 3
        }
    }

    /// Negative, zero or positive, as SQLite orders the two.
    package func compare(_ other: SQLValue) -> Int {
        switch (self, other) {
        case (.integer(let left), .integer(let right)): threeWayOrder(left, right)
        case (.real(let left), .real(let right)): threeWayOrder(left, right)
        case (.integer(let left), .real(let right)): Self.compare(integer: left, real: right)
        case (.real, .integer): -other.compare(self)
        case (.text(let left), .text(let right)), (.blob(let left), .blob(let right)): left.compare(right)
        default: rank - other.rank
        }
    }

    /// Compares exactly, although a large integer is rounded when it becomes a double.
    private static func compare(integer: Int, real: Double) -> Int {
        if Double(integer) != real { return threeWayOrder(Double(integer), real) }
        // The one double that an integer rounds to and that is no integer itself is 2^63.
        guard let whole = Int(exactly: real) else { return -1 }
        return threeWayOrder(integer, whole)
    }
}

/// Returns -1, 0 or 1 as `left` is less than, neither less nor greater than, or greater than `right`.
@inline(__always)
func threeWayOrder<Value: Comparable>(_ left: Value, _ right: Value) -> Int {
    if left < right { return -1 }
    return left > right ? 1 : 0
}
