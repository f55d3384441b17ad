import Tidemark
import TidemarkBase

/// Reads CSV or TSV as records whose values are strings, or null for an empty cell.
///
/// Each row becomes the JSON text of an object, so all that follows treats it as it would any other record.
final class TableReader {
    /// Some rows that a notice names.
    private struct Rows {
        private(set) var offsets: [Int] = []
        private(set) var count: Int = 0

        mutating func note(_ offset: Int) {
            count += 1
            if offsets.count < 5 { offsets.append(offset) }
        }
    }

    private let parser: RecordParser
    private let prefersTabs: Bool
    /// Each column's name as a JSON string.
    private var labels: [Bytes] = []
    private var text: [UInt8] = []
    private var spans: [JSONScanner.Span] = []
    /// Whether the latest row is only its fields: no cell is an id, and none may be a list or an object.
    private var isPlain: Bool = true
    private var hasColumnOfIDs: Bool = false
    private var emptyRows: Rows = Rows()
    private var shortRows: Rows = Rows()
    private var repeatedHeaders: Rows = Rows()

    private var stream: JSONStream { parser.stream }

    init(parser: RecordParser, prefersTabs: Bool) {
        self.parser = parser
        self.prefersTabs = prefersTabs
    }

    func read(_ emit: RecordReader.Emit) throws {
        let entity = try parser.requiredEntity()
        do {
            try refuseWhatIsNoTable()
            guard let header = try TableHeader.find(in: stream.source, prefersTabs: prefersTabs) else {
                try emit(.entity(entity))
                return parser.notice("\(parser.sourceName) is empty, so there was nothing to import.")
            }
            try label(header)
            try emit(.entity(entity))
            try readRows(below: header, of: entity, emit)
            var titles = Rows()
            for offset in header.titleOffsets { titles.note(offset) }
            try notice("skipped the title above the header", titles)
        } catch let fault as TableFault {
            try emit(.unreadable(fault.reason, offset: fault.offset))
        }
        try notice("skipped what is empty", emptyRows)
        try notice("skipped what repeats the header", repeatedHeaders)
        try notice("took missing cells as empty", shortRows)
    }

    private func refuseWhatIsNoTable() throws {
        let start = try stream.source.read(200, at: 0).string
        if start.contains(/(?i)^\W*<(!doctype|html|\?xml)/) {
            throw TableFault("this looks like a web page or XML, and not like a table. Save it as CSV.", at: 0)
        }
        if start.contains(/^\s*\[?\s*\{\s*"/) {
            throw TableFault("this looks like JSON. If it is, pass --format json.", at: 0)
        }
    }

    /// A column `@id`, as `query --csv --ids` writes it, has the ids.
    private func record(of object: Bytes, entity: Bytes, at offset: Int) -> Record {
        let fields = object.fields(at: spans)
        return Record(
            entity: entity, id: fields["@id"]?.asID, fields: fields.filter { $0.name != "@id" }, offset: offset,
            isRowOfTable: true)
    }

    private func label(_ header: TableHeader) throws {
        var seen: Set<Bytes> = []
        for (number, given) in zip(1..., header.names) {
            let name = given.isEmpty ? Bytes("column\(number)") : SpreadsheetText.unguarded(given)
            guard seen.insert(name).inserted else {
                throw TableFault("the column name \(name.quoted) repeats. Rename one of them.", at: header.offset)
            }
            labels.append(name.jsonString)
            if name == "@id" { hasColumnOfIDs = true }
        }
    }

    private func readRows(below header: TableHeader, of entity: Bytes, _ emit: RecordReader.Emit) throws {
        let scanner = RowScanner(stream.source, from: header.end, separator: header.separator)
        var hasEmitted = false
        while let outcome = try scanner.next() {
            let offset = scanner.rowOffset
            stream.offset = scanner.offset
            switch outcome {
            case .fatal(let reason):
                throw TableFault(reason, at: offset)
            case .broken(let reason):
                try emit(.invalid(reason, offset: offset))
            case .row:
                if let reason = scanner.withCells({ encode($0, ends: $1, below: header, at: offset) }) {
                    try emit(.invalid(reason, offset: offset))
                    continue
                }
                guard !spans.isEmpty else { continue }
                let object = Bytes(text)
                if hasEmitted, isPlain, try parser.fastPath?(object, spans, entity, offset) == true { continue }
                hasEmitted = true
                try emit(.record(record(of: object, entity: entity, at: offset)))
            }
        }
    }

    /// Sets `text` and `spans`, which stay empty for a row that is skipped. Returns why the row is invalid, if it is.
    private func encode(_ cells: Bytes, ends: [Int], below header: TableHeader, at offset: Int) -> String? {
        text.removeAll(keepingCapacity: true)
        spans.removeAll(keepingCapacity: true)
        func cell(_ index: Int) -> Bytes {
            index < ends.count ? cells.slice((index == 0 ? 0 : ends[index - 1])..<ends[index]) : ""
        }
        guard !cells.isEmpty else {
            emptyRows.note(offset)
            return nil
        }
        if ends.count > labels.count, ends[labels.count - 1] < cells.count {
            return "this row has \(ends.count) cells, and the header names \(labels.count). "
                + "Put a cell that has the separator in quotes, or name the column. Below a title, leave an empty row."
        }
        if header.width > 1, labels.indices.allSatisfy({ cell($0) == header.names[$0] }) {
            repeatedHeaders.note(offset)
            return nil
        }
        if ends.count < header.width { shortRows.note(offset) }
        isPlain = !hasColumnOfIDs
        for index in labels.indices {
            let value = cell(index)
            if value.isObject || value.isArray { isPlain = false }
            if header.names[index].isEmpty {
                if value.isEmpty { continue }
                parser.notice("\(parser.sourceName): a column without a name is called \(labels[index]).")
            }
            text.append(spans.isEmpty ? UInt8(ascii: "{") : UInt8(ascii: ","))
            let start = text.count
            text.append(bytes: labels[index])
            let colon = text.count
            text.append(UInt8(ascii: ":"))
            if value.isEmpty {
                text.append(bytes: .null)
            } else {
                text.append(jsonString: SpreadsheetText.unguarded(value))
            }
            spans.append((name: start..<colon, value: colon + 1..<text.count))
        }
        text.append(UInt8(ascii: "}"))
        return nil
    }

    private func notice(_ deed: String, _ rows: Rows) throws {
        guard rows.count > 0 else { return }
        let lines = try rows.offsets.map { String(try stream.line(at: $0)) }.joined(separator: ", ")
        let others = rows.count > rows.offsets.count ? " and \((rows.count - rows.offsets.count).grouped) more" : ""
        parser.notice("\(parser.sourceName): \(deed), in line\(rows.count == 1 ? "" : "s") \(lines)\(others).")
    }
}
