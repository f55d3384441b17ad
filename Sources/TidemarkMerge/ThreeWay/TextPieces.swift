import TidemarkBase

/// Cuts UTF-8 into the pieces that a merge compares. Joined again, they are the text.
enum TextPieces {
    /// Each line has its line feed.
    static func lines(of text: Bytes) -> [Bytes] {
        var lines: [Bytes] = []
        var rest = text
        while !rest.isEmpty {
            let length = rest.offset(of: UInt8(ascii: "\n")).map { $0 + 1 } ?? rest.count
            lines.append(rest.slice(0..<length))
            rest = rest.slice(from: length)
        }
        return lines
    }

    /// Words, single blanks, and marks of punctuation. Chinese and Japanese have no spaces, so each character is a word.
    static func words(of text: Bytes) -> [Bytes] {
        var words: [Bytes] = []
        var start = 0
        while start < text.count {
            var end = start + 1
            if continuesWord(at: start, in: text) {
                while end < text.count, continuesWord(at: end, in: text) { end += 1 }
            } else if ideographLeads.contains(text[start]) {
                end = min(start + 3, text.count)
            }
            words.append(text.slice(start..<end))
            start = end
        }
        return words
    }

    static func isBlank(_ piece: Bytes) -> Bool { piece.allSatisfy { $0 <= UInt8(ascii: " ") } }

    /// The first bytes of U+3000 to U+9FFF.
    private static let ideographLeads: ClosedRange<UInt8> = 0xE3...0xE9

    /// A mark between two letters or digits is part of the word, so that `4.50` and `12:30` change as a whole.
    private static func continuesWord(at offset: Int, in text: Bytes) -> Bool {
        if isLetterOrDigit(text[offset]) { return true }
        guard text[offset] > UInt8(ascii: " "), text[offset] < 0x80, offset > 0, offset + 1 < text.count else {
            return false
        }
        return isLetterOrDigit(text[offset - 1]) && isLetterOrDigit(text[offset + 1])
    }

    private static func isLetterOrDigit(_ byte: UInt8) -> Bool {
        if byte >= 0x80 { return !ideographLeads.contains(byte) }
        return byte.isDigit || (UInt8(ascii: "a")...UInt8(ascii: "z")).contains(byte | 0x20)
    }
}
