/// Why some bytes are not JSON, and where.
package struct JSONFault: Error, Equatable {
    package enum Cause: Equatable, Sendable {
        case truncated
        /// The text is what should have come, in words for a message.
        case expected(String, found: UInt8)
        case badNumber
        case badEscape
        case controlCharacter
        case notUTF8
        case tooDeep
        case tooLarge
    }

    package let cause: Cause
    /// The offset of the faulty byte in the scanner's input.
    package var offset: Int

    package init(_ cause: Cause, at offset: Int) {
        self.cause = cause
        self.offset = offset
    }

    /// The cause and the remedy, to follow the name of the place in a message.
    package var explanation: String {
        switch cause {
        case .truncated:
            "the JSON ends in the middle of a value. Check that it was written or copied whole."
        case .expected(let wanted, let found):
            "expected \(wanted), found \(Self.name(found))." + Self.hint(found)
        case .badNumber:
            "this is not a JSON number. Write it like -12.5 or 1e3, without leading zeros, or quote it."
        case .badEscape:
            #"this backslash starts no JSON escape. Write a backslash as \\."#
        case .controlCharacter:
            #"a string holds a raw line break or control character. Close the string, or write \n or \t."#
        case .notUTF8:
            "the text is not UTF-8. Give an import its --encoding, or convert it, for example with: iconv -f WINDOWS-1252 -t UTF-8"
        case .tooDeep:
            "a record nests deeper than \(Limits.nestingLevels) levels. Flatten it, or keep that part as a string."
        case .tooLarge:
            "a record is larger than \(Limits.recordBytes >> 20) MiB. Split it into several objects."
        }
    }

    /// The fault as an error about a small, whole text.
    package func error(in text: Bytes, named name: String, code: TidemarkError.Code = .invalidData) -> TidemarkError {
        TidemarkError(code, "\(name): line \(text.line(at: offset)): \(explanation)")
    }

    private static func name(_ byte: UInt8) -> String {
        let isPrintable = (0x20..<0x7F).contains(byte)
        return isPrintable ? "'\(Unicode.Scalar(byte))'" : "the byte 0x\([byte].hexadecimal)"
    }

    private static func hint(_ byte: UInt8) -> String {
        switch byte {
        case "'": " JSON strings take double quotes."
        case "<": " This looks like HTML or XML, such as an error page saved in place of the data."
        case "`": " This looks like Markdown. Take out the lines of backticks around the JSON."
        default: ""
        }
    }
}

extension Bytes {
    /// The line, counted from 1, that holds the byte at `offset`.
    package func line(at offset: Int) -> Int {
        1 + indices.prefix(offset).count(where: endsLine)
    }

    /// Whether the byte at `offset` is the last of a line break, which is LF, CR LF, or a CR alone.
    package func endsLine(at offset: Int) -> Bool {
        guard self[offset] == "\r" else { return self[offset] == "\n" }
        let startsPair = offset + 1 < count && self[offset + 1] == "\n"
        return !startsPair
    }
}
