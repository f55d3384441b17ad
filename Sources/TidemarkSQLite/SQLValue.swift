import TidemarkCore

/// A value that is bound to a statement or read from a row.
package enum SQLValue: Hashable, Sendable {
    case null
    case integer(Int)
    case real(Double)
    case text(Bytes)
    case blob(Bytes)

    package init(_ text: String) { self = .text(Bytes(text)) }

    /// SQLite's integers are signed, so the bits are kept and not the order.
    package init(bits: UInt64) { self = .integer(Int(truncatingIfNeeded: bits)) }
}

extension String {
    /// This name as an SQL identifier.
    package var sqlName: String {
        "\"" + String(decoding: utf8.flatMap { $0 == 0x22 ? [$0, $0] : [$0] }, as: UTF8.self) + "\""
    }
}
