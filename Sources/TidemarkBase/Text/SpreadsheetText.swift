/// Keeps text from running as a formula when a spreadsheet opens it, by an apostrophe before it. Reading takes that off again.
package enum SpreadsheetText {
    package static func guarded(_ text: Bytes) -> Bytes { mayRun(text) ? Bytes([UInt8(ascii: "'")] + text) : text }

    package static func unguarded(_ cell: Bytes) -> Bytes {
        cell.first == UInt8(ascii: "'") && mayRun(cell) ? cell.slice(from: 1) : cell
    }

    /// Text that looks guarded counts too, so that reading gives back exactly what was written.
    private static func mayRun(_ text: Bytes) -> Bool {
        guard let first = text.first(where: { $0 != "'" && $0 != " " }) else { return false }
        return "=+-@\t\r\n".utf8.contains(first)
    }
}
