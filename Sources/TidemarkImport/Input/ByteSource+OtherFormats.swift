import Tidemark
import TidemarkBase

/// What input that cannot be read may be instead, and what to do about it.
extension ByteSource {
    private static let utf32Advice: String = "is UTF-32. Pass --encoding UTF-32."

    private static let otherFormats: [(signature: [UInt8], offset: Int, advice: String)] = [
        (
            Array("SQLite format".utf8), 0,
            "is an SQLite database. Import the output of 'tidemark export --store FILE' or of 'sqlite3 -json'."
        ),
        ([0xD0, 0xCF, 0x11, 0xE0], 0, "is a spreadsheet or another document. Save it as CSV."),
        (Array("ustar\0".utf8), 257, "is a tar archive. Take out the file to import."),
        (Array("ustar  \0".utf8), 257, "is a tar archive. Take out the file to import."),
        ([0xFF, 0xFE, 0, 0], 0, utf32Advice),
        ([0, 0, 0xFE, 0xFF], 0, utf32Advice),
    ]

    /// Throws for the files that are often taken for text, naming what they are.
    func refuseOtherFormats() throws(TidemarkError) {
        let start = try read(512, at: 0)
        if let format = Self.otherFormats.first(where: { start.dropFirst($0.offset).starts(with: $0.signature) }) {
            throw TidemarkError(.invalidData, "\(name.printable()) \(format.advice)")
        }
    }

    /// A sentence with a leading space about text that is no JSON at this offset, or nothing.
    func adviceOnBrokenJSON(at offset: Int) throws(TidemarkError) -> String {
        let surroundings = try read(600, at: max(offset - 100, 0))
        let shellCalls: [Bytes] = [
            "ObjectId(", "ISODate(", "NumberLong(", "NumberInt(", "NumberDecimal(", "Decimal128(",
        ]
        if shellCalls.contains(where: surroundings.contains(run:)) {
            return
                " This looks like the output of MongoDB's shell. Export it with mongoexport, or print it with EJSON.stringify."
        }
        let start = try read(2000, at: 0)
        guard let first = start.first(where: { (0x21..<0x80).contains($0) }), !"{[<".utf8.contains(first),
            start.contains(where: { $0 == "," || $0 == ";" || $0 == "\t" })
        else { return "" }
        return " This looks like CSV. If it is, pass --format csv, or ?format=csv on the socket."
    }

    /// A notice if its first megabyte has UTF-8 of which each byte was escaped as a character, as in Facebook's exports.
    func noticeOfEscapedBytes() throws(TidemarkError) -> String? {
        var rest = try read(Self.chunkBytes, at: 0)
        while let offset = rest.offset(ofRun: #"\u00"#), offset + 12 <= rest.count {
            let pair = rest.slice(offset..<offset + 12)
            rest = rest.slice(from: offset + 4)
            guard pair.slice(6..<10) == #"\u00"#, let lead = UInt8(pair.slice(4..<6).string, radix: 16),
                let next = UInt8(pair.slice(10..<12).string, radix: 16), (0x80...0xBF).contains(next)
            else { continue }
            // A letter before a no-break space or a guillemet is ordinary text.
            guard (0xC2...0xC5).contains(lead) || (0xC6...0xF4).contains(lead) && next < 0xA0 else { continue }
            return
                "\(name.printable()) seems to have UTF-8 that was escaped byte by byte, such as \(pair), so its accents and emoji come out wrong. "
                + "Mend it with: jq -c . FILE | iconv -f UTF-8 -t LATIN1"
        }
        return nil
    }
}
