import TidemarkBase

/// Writes rows as CSV with a header, and passes the text on in pieces. A spreadsheet runs none of it as a formula.
struct CSVRenderer {
    struct Column {
        let name: Bytes
        /// Whether its strings are numbers.
        let isDecimal: Bool
    }

    private static let pieceBytes: Int = 64 << 10

    private let columns: [Column]
    private let places: [Bytes: Int]
    private let withIDs: Bool
    private var piece: [UInt8] = []

    init(columns: [Column], withIDs: Bool) {
        self.columns = columns
        self.withIDs = withIDs
        places = Dictionary(zip(columns.map(\.name), 0...)) { first, _ in first }
        append(line: ((withIDs ? ["@id"] : []) + columns.map(\.name)).map(SpreadsheetText.guarded))
    }

    mutating func add(_ fields: [Field], id: Bytes?, write: (Bytes) throws -> Void) throws {
        var cells = [Bytes](repeating: "", count: columns.count)
        for field in fields where !field.value.isNull {
            guard let place = places[field.name] else { continue }
            let text = field.value.isString ? field.value.unquoted : field.value
            let isNumber = field.value.isNumber || columns[place].isDecimal && ExactDecimal(text) != nil
            cells[place] = isNumber ? text : SpreadsheetText.guarded(text)
        }
        append(line: (withIDs ? [SpreadsheetText.guarded(id ?? "")] : []) + cells)
        if piece.count >= Self.pieceBytes { try flush(to: write) }
    }

    mutating func flush(to write: (Bytes) throws -> Void) throws {
        guard !piece.isEmpty else { return }
        try write(Bytes(piece))
        piece.removeAll(keepingCapacity: true)
    }

    private mutating func append(line cells: [Bytes]) {
        guard !cells.isEmpty else { return }
        for (index, cell) in cells.enumerated() {
            if index > 0 { piece.append(UInt8(ascii: ",")) }
            // Some spreadsheets split at semicolons and tabs, and some readers trim spaces and skip empty lines.
            let needsQuotes =
                cell.contains { ",;\t\"\r\n".utf8.contains($0) } || cell.first == 0x20 || cell.last == 0x20
                || cells == [""]
            guard needsQuotes else {
                piece.append(bytes: cell)
                continue
            }
            piece.append(UInt8(ascii: "\""))
            for byte in cell { piece.append(contentsOf: repeatElement(byte, count: byte == "\"" ? 2 : 1)) }
            piece.append(UInt8(ascii: "\""))
        }
        piece.append(UInt8(ascii: "\n"))
    }
}
