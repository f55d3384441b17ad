import CLinux
import Tidemark
import TidemarkBase
import TidemarkOS

/// Objects as a table for a terminal. It gives a page at a time, each with its own columns, so memory stays bounded.
struct Table {
    private static let pageRows: Int = 500
    private static let maxColumns: Int = 100
    private static let maxCellWidth: Int = 40
    /// A column is not narrowed below this to fit the terminal.
    private static let minNarrowedWidth: Int = 8
    private static let gap: String = "  "

    /// The page's columns, in the order in which they first came.
    private var names: [String] = []
    /// The page's cells, by the name of their column.
    private var rows: [[String: String]] = []
    private var total: Int = 0
    private var noun: String = "object"

    /// Adds an object to the page. A property `id` gets a column of its own only if it differs from the object's id.
    /// A row that stands for many objects has no id.
    mutating func add(id: Bytes?, fields: [Field]) {
        var row: [String: String] = [:]
        row["id"] = id?.string.excerpt
        if id == nil { noun = "row" } else if names.isEmpty { names = ["id"] }
        for field in fields {
            let isNamedID = field.name == "id" && id != nil
            if isNamedID, field.value.asID == id { continue }
            let name = isNamedID ? "id (field)" : field.name.string.excerpt
            if names.count < Self.maxColumns, !names.contains(name) { names.append(name) }
            row[name] = Self.cell(of: field.value)
        }
        rows.append(row)
        total += 1
    }

    var isPageFull: Bool { rows.count >= Self.pageRows }

    /// The line that follows the last page.
    var footer: Bytes { Console.line("(\(total.counting(noun)))") }

    /// The objects that were added since the last page, as they are printed.
    mutating func takePage() -> Bytes {
        guard !rows.isEmpty else { return "" }
        let cells = [names] + rows.map { row in names.map { row[$0] ?? "" } }
        let widths = columnWidths(for: cells)
        var lines = cells.map { zip($0, widths).map(Self.fit).joined(separator: Self.gap) }
        let rule = widths.map { String(repeating: "-", count: $0) }.joined(separator: Self.gap)
        lines.insert(rule, at: 1)
        names = []
        rows = []
        return Console.line(lines.joined(separator: "\n"))
    }

    /// Gives each column the width of its longest cell, and then narrows the widest until the table fits the terminal.
    private func columnWidths(for cells: [[String]]) -> [Int] {
        var widths = names.indices.map { column in
            let longest = cells.map { $0[column].count }.max() ?? 0
            return min(longest, Self.maxCellWidth)
        }
        let terminalWidth = Int(tidemark_terminal_columns(File.standardOutput.descriptor))
        guard terminalWidth > 0 else { return widths }
        let room = terminalWidth - Self.gap.count * widths.count
        while widths.reduce(0, +) > room {
            guard let widest = widths.max(), widest > Self.minNarrowedWidth,
                let column = widths.lastIndex(of: widest)
            else { break }
            widths[column] -= 1
        }
        return widths
    }

    /// A JSON value as a cell shows it: null as nothing, and a string without its quotes.
    private static func cell(of value: Bytes) -> String {
        if value.isNull { return "" }
        let text = value.isString ? value.unquoted : value
        return text.string.excerpt
    }

    /// Pads or cuts a text to exactly this width.
    private static func fit(_ text: String, to width: Int) -> String {
        guard text.count <= width else { return "\(text.prefix(width - 1))…" }
        return text + String(repeating: " ", count: width - text.count)
    }
}
