import Tidemark
import TidemarkBase
import TidemarkOS

/// The line that names a table's columns, and the separator that it tells. It is found among the first rows, below any title.
struct TableHeader {
    private struct Row {
        let cells: [Bytes]
        let offset: Int
        let end: Int
        /// How many empty rows lie above it.
        let gapsAbove: Int

        var filledCount: Int { cells.count { !$0.isEmpty } }
        var hasNumber: Bool { cells.contains(where: TableHeader.isNumber) }
    }

    private static let separators: [UInt8] = Array(",;\t".utf8)
    private static let maxSampledRows: Int = 60
    private static let maxSampledBytes: Int = 1 << 20

    let separator: UInt8
    /// Some may be empty.
    let names: [Bytes]
    /// How many there are up to the last that is not.
    let width: Int
    let offset: Int
    /// Where the rows below it start.
    let end: Int
    /// Where each row of the title starts.
    let titleOffsets: [Int]
    /// How many of the first rows have as many cells as it.
    private let fittingRows: Int

    /// Nil if the source has no row with a value. It throws a `TableFault` if the first such row is broken, or if two
    /// separators fit equally well.
    static func find(in source: ByteSource, prefersTabs: Bool) throws -> TableHeader? {
        let start = try source.read(3, at: 0) == .byteOrderMark ? 3 : 0
        // Excel reads and writes a first line such as "sep=;".
        let first = try source.read(6, at: start)
        if first.count == 6, first.string.lowercased().hasPrefix("sep="), first[5] == "\r" || first[5] == "\n" {
            return try TableHeader(in: source, from: start + 5, separator: first[4])
        }
        let attempts = separators.map { separator in
            Result { try TableHeader(in: source, from: start, separator: separator) }
        }
        let candidates = attempts.compactMap { try? $0.get() }.filter { $0.width > 1 }.sorted {
            $0.rank > $1.rank
        }
        if prefersTabs, let tabs = candidates.first(where: { $0.separator == "\t" }) { return tabs }
        guard let best = candidates.first else {
            // It has one column, unless a row that no separator can read hides the others.
            return try attempts.map { try $0.get() }[prefersTabs ? 2 : 0]
        }
        if candidates.count > 1, candidates[1].rank == best.rank {
            throw TableFault(
                "the header has more than one of comma, semicolon and tab. Put a first line such as sep=; above it.",
                at: best.offset)
        }
        return best
    }

    private var rank: (Int, Int, Int) {
        let hasOtherSeparator = names.contains { $0.contains(where: Self.separators.contains) }
        return (fittingRows, hasOtherSeparator ? 0 : 1, width)
    }

    private init?(in source: ByteSource, from start: Int, separator: UInt8) throws {
        let rows = try Self.sample(RowScanner(source, from: start, separator: separator))
        guard let index = rows.indices.first(where: { !Self.isTitle(rows[$0], above: rows[($0 + 1)...]) }) else {
            return nil
        }
        let header = rows[index]
        self.separator = separator
        names = header.cells
        width = header.cells.reversed().drop(while: \.isEmpty).count
        offset = header.offset
        end = header.end
        titleOffsets = rows[..<index].map(\.offset)
        fittingRows = rows[index...].count { $0.cells.count == header.cells.count }
    }

    /// The first rows that have a value.
    private static func sample(_ scanner: RowScanner) throws -> [Row] {
        var rows: [Row] = []
        var gaps = 0
        while rows.count < maxSampledRows, scanner.offset - (rows.first?.offset ?? scanner.offset) < maxSampledBytes,
            let outcome = try scanner.next()
        {
            switch outcome {
            case .broken(let reason), .fatal(let reason):
                if rows.isEmpty { throw TableFault(reason, at: scanner.rowOffset) }
                return rows
            case .row:
                let row = Row(cells: scanner.row, offset: scanner.rowOffset, end: scanner.offset, gapsAbove: gaps)
                if row.filledCount == 0 { gaps += 1 } else { rows.append(row) }
            }
        }
        return rows
    }

    /// A title has fewer cells than a row of names further down, which is as wide as most rows below it.
    private static func isTitle(_ row: Row, above below: ArraySlice<Row>) -> Bool {
        if isWideTitle(row, above: below) { return true }
        func isUsualWidth(_ index: Int) -> Bool {
            2 * below[index...].count { $0.cells.count == below[index].cells.count } > below[index...].count
        }
        guard let index = below.indices.first(where: { below[$0].filledCount > row.filledCount && isUsualWidth($0) })
        else { return false }
        let header = below[index]
        guard let firstName = header.cells.first(where: { !$0.isEmpty }), !isNumber(firstName) else { return false }
        let isBelowGap = header.gapsAbove > row.gapsAbove
        if row.filledCount == 1 { return index - below.startIndex < 10 || isBelowGap }
        // Otherwise it may be a header that lacks a name, so more must speak for the other row.
        return !header.hasNumber
            && (isBelowGap || index == below.startIndex && below[index...].contains(where: \.hasNumber))
    }

    /// A title as wide as the table stands apart from it, above a row that has words where all the others have numbers.
    private static func isWideTitle(_ row: Row, above below: ArraySlice<Row>) -> Bool {
        guard let header = below.first, let firstRow = below.dropFirst().first, header.filledCount > 1,
            !header.hasNumber,
            header.gapsAbove > row.gapsAbove, firstRow.gapsAbove == header.gapsAbove
        else { return false }
        return header.cells.indices.contains { column in
            !header.cells[column].isEmpty
                && below.dropFirst().allSatisfy { $0.cells.dropFirst(column).first.map(isNumber) == true }
        }
    }

    private static func isNumber(_ cell: Bytes) -> Bool {
        cell.contains(where: \.isDigit) && cell.allSatisfy { $0.isDigit || "+-.,:/ ".utf8.contains($0) }
    }
}

/// A fault past which a table cannot be read.
struct TableFault: Error {
    let reason: String
    let offset: Int

    init(_ reason: String, at offset: Int) {
        self.reason = reason
        self.offset = offset
    }
}
