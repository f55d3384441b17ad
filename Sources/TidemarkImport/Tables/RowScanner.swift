import CCSV
import Tidemark
import TidemarkBase
import TidemarkOS

/// Reads the rows of CSV with libcsv, one at a time and each with its offset.
///
/// It hands libcsv a line at a time. So it knows where a row starts, and can go on after a broken one.
final class RowScanner {
    /// What `next` came upon.
    enum Outcome {
        /// Its cells are now at hand. An empty line has none.
        case row
        /// A line that cannot be read, although those after it can.
        case broken(String)
        /// A fault past which nothing can be read.
        case fatal(String)
    }

    private static let quoteAdvice: String =
        #"Put a cell that has quotes in quotes itself, and write each of its own as ""."#

    /// Where the latest row starts, and where the next does.
    private(set) var rowOffset: Int
    private(set) var offset: Int

    private let source: ByteSource
    private let separator: UInt8
    private var parser: csv_parser = csv_parser()
    private var window: Bytes = ""
    /// The cells of the latest row, one after another, and where each ends.
    private let cells: Cells = Cells()

    private final class Cells {
        var text: [UInt8] = []
        var ends: [Int] = []
        var isComplete: Bool = false
    }

    init(_ source: ByteSource, from start: Int, separator: UInt8) {
        self.source = source
        self.separator = separator
        offset = start
        rowOffset = start
        csv_init(&parser, 0)
        csv_set_delim(&parser, separator)
        csv_set_blk_size(&parser, 1 << 16)
    }

    deinit { csv_free(&parser) }

    /// Calls `body` with the cells of the latest row, which must not outlive the call.
    func withCells<Result>(_ body: (_ text: Bytes, _ ends: [Int]) throws -> Result) rethrows -> Result {
        try cells.text.withUnsafeBytes { try body(Bytes(unsafelyBorrowing: $0), cells.ends) }
    }

    /// A copy of the cells of the latest row.
    var row: [Bytes] {
        withCells { text, ends in zip([0] + ends, ends).map { text.slice($0..<$1).detached() } }
    }

    /// Nil at the end.
    func next() throws -> Outcome? {
        rowOffset = offset
        cells.text.removeAll(keepingCapacity: true)
        cells.ends.removeAll(keepingCapacity: true)
        cells.isComplete = false
        while let line = try nextLine() {
            let isFirstLine = offset - line.count == rowOffset
            guard offset - rowOffset <= Limits.recordBytes else {
                return .fatal(
                    "this row is longer than \(Limits.recordBytes >> 20) MiB. Check that its quotes are closed.")
            }
            guard line.isValidUTF8 else {
                return .fatal("the text is not UTF-8. Name its encoding, such as --encoding windows-1252.")
            }
            if isFirstLine, line.allSatisfy({ $0 == " " || $0 == "\t" || $0 == "\r" || $0 == "\n" }) { return .row }
            // A quote inside a bare cell, as in 5" nails, is text. After a quoted cell it would swallow the next rows.
            let isStrict = !isFirstLine || hasQuotedCell(line)
            csv_set_opts(&parser, UInt8(isStrict ? CSV_STRICT | CSV_STRICT_FINI : 0))
            guard feed(line) else {
                csv_set_opts(&parser, 0)
                csv_fini(&parser, nil, nil, nil)
                let reason = "a quote stands in the middle of a cell. \(Self.quoteAdvice)"
                return isFirstLine ? .broken(reason) : .fatal("in the row that starts here, \(reason)")
            }
            if cells.isComplete { return .row }
        }
        guard offset > rowOffset else { return nil }
        return feed(nil) ? .row : .fatal("a quote in the row that starts here is never closed. \(Self.quoteAdvice)")
    }

    private func hasQuotedCell(_ line: Bytes) -> Bool {
        guard line.offset(of: UInt8(ascii: "\"")) != nil else { return false }
        return line.split(separator: separator).contains { cell in
            cell.first { $0 != " " && $0 != "\t" } == UInt8(ascii: "\"")
        }
    }

    /// Gives libcsv a line, or tells it that there are no more. Returns false if it objects.
    private func feed(_ line: Bytes?) -> Bool {
        let onCell: @convention(c) (UnsafeMutableRawPointer?, Int, UnsafeMutableRawPointer?) -> Void = {
            start, count, context in
            guard let context else { return }
            let cells = Unmanaged<Cells>.fromOpaque(context).takeUnretainedValue()
            cells.text.append(contentsOf: UnsafeRawBufferPointer(start: start, count: count))
            cells.ends.append(cells.text.count)
        }
        let onRow: @convention(c) (Int32, UnsafeMutableRawPointer?) -> Void = { _, context in
            if let context { Unmanaged<Cells>.fromOpaque(context).takeUnretainedValue().isComplete = true }
        }
        let context = Unmanaged.passUnretained(cells).toOpaque()
        guard let line else { return csv_fini(&parser, onCell, onRow, context) == 0 }
        return line.withBuffer { csv_parse(&parser, $0.baseAddress, $0.count, onCell, onRow, context) } == line.count
    }

    /// The next line with its line break, or a piece of it that is too long for a row.
    private func nextLine() throws -> Bytes? {
        while true {
            let isLast = offset + window.count >= source.size
            var end = window.withBuffer { bytes in bytes.firstIndex { $0 == "\n" || $0 == "\r" } }
            if let found = end, !window.endsLine(at: found) { end = found + 1 }
            if let end, end + 1 < window.count { return take(end + 1) }
            if isLast || window.count > Limits.recordBytes {
                return window.isEmpty ? nil : take(end.map { $0 + 1 } ?? window.count)
            }
            window = try source.read(max(1 << 18, 2 * window.count), at: offset)
            WritePulse.beat()
        }
    }

    private func take(_ count: Int) -> Bytes {
        defer { window = window.slice(from: count) }
        offset += count
        return window.slice(0..<count)
    }
}
