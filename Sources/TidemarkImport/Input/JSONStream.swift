import Tidemark
import TidemarkBase
import TidemarkOS

/// Reads JSON of any size, one token or one bounded value at a time.
///
/// It holds a window of the source in memory, which grows only to fit one value. Values come back
/// as canonical JSON, and may be slices of the window: detach those that are kept for long. Broken
/// JSON throws a `JSONFault` whose offset is in the source.
package final class JSONStream {
    private static let recordSeparator: UInt8 = 0x1E

    package let source: ByteSource
    /// What was replaced in the values read so far.
    package var repairs: JSONScanner.Repairs = JSONScanner.Repairs()

    /// The maximum size of one value.
    var maxValueBytes: Int = Limits.recordBytes

    /// The size of the window, unless a value needs more.
    private let windowBytes: Int
    private var window: Bytes = ""
    /// The offset in the source of the window's first byte.
    private var windowStart: Int = 0
    /// The offset in the source of the next byte. Set it to read from somewhere else.
    package var offset: Int = 0
    /// The line of the last offset that a message asked about. Counting goes on from there.
    private var counted: (offset: Int, line: Int) = (0, 1)

    package init(_ source: ByteSource, windowBytes: Int = 1 << 20) throws {
        self.source = source
        self.windowBytes = windowBytes
        repairs.halfSurrogates = source.halfSurrogates
        if try source.read(3, at: 0) == .byteOrderMark { offset = 3 }
    }

    /// Moves to the next token and returns its first byte, or nil at the end.
    package func peek() throws -> UInt8? {
        // Mostly the token is right here, or after a few blanks.
        while case let index = offset - windowStart, index >= 0, index < window.count,
            window[index] != "/"
        {
            guard window[index] == " " || window[index] == "\n" else {
                if window[index] > 0x20 { return window[index] }
                break
            }
            offset += 1
        }
        while true {
            var scanner = try scanner()
            let start = offset
            do {
                let byte = try scanner.peek()
                offset = windowStart + scanner.position
                return byte
            } catch {
                offset = windowStart + scanner.position
                try widen(after: error, isStuck: offset == start)
            }
        }
    }

    /// As `peek`, past what else may part top-level values: the record separator of RFC 7464, and
    /// the byte-order marks of files that were joined.
    func peekBetweenValues() throws -> UInt8? {
        while let byte = try peek() {
            if byte == Self.recordSeparator {
                offset += 1
            } else if byte == 0xEF, try source.read(3, at: offset) == .byteOrderMark {
                offset += 3
            } else {
                return byte
            }
        }
        return nil
    }

    /// Takes the next token if it is this character.
    package func take(_ character: Unicode.Scalar) throws -> Bool {
        guard let byte = try peek(), byte == character else { return false }
        offset += 1
        return true
    }

    /// Reads the value that comes next.
    package func value() throws -> Bytes {
        try read { scanner throws(JSONFault) in try scanner.value() }
    }

    /// Reads the object that comes next. `wrappers` of its levels do not count towards the nesting
    /// limit.
    package func fields(insideWrappers wrappers: Int = 0) throws -> [Field] {
        try read { scanner throws(JSONFault) in try scanner.fields(insideWrappers: wrappers) }
    }

    /// Reads an object, and replaces `spans` with where its members lie in the text that it
    /// returns.
    func object(insideWrappers wrappers: Int, spans: inout [JSONScanner.Span]) throws -> Bytes {
        try read { scanner throws(JSONFault) in
            try scanner.object(insideWrappers: wrappers, spans: &spans)
        }
    }

    /// Calls `element` with the stream at each element of the array that comes next. It must read
    /// that element.
    package func eachElement(_ element: () throws -> Void) throws {
        try eachItem(opener: "[", closer: "]", element)
    }

    /// Calls `member` with the stream at each value of the object that comes next. It must read
    /// that value.
    package func eachMember(_ member: (_ name: Bytes) throws -> Void) throws {
        try eachItem(opener: "{", closer: "}") {
            guard try peek() == UInt8(ascii: "\"") else {
                throw try unexpected("a property name in double quotes")
            }
            let name = try value().unquoted.detached()
            guard try take(":") else { throw try unexpected("':'") }
            try member(name)
        }
    }

    /// Passes a value, which may be larger than a record.
    package func skipValue(depth: Int = 0) throws {
        // A wrapper adds a few levels to those of the records inside it.
        guard depth <= 2 * Limits.nestingLevels else { throw JSONFault(.tooDeep, at: offset) }
        let byte = try peek()
        var scanner = try scanner()
        if (try? scanner.value()) != nil {
            offset = windowStart + scanner.position
        } else if byte == UInt8(ascii: "[") {
            try eachElement { try skipValue(depth: depth + 1) }
        } else if byte == UInt8(ascii: "{") {
            try eachMember { _ in try skipValue(depth: depth + 1) }
        } else {
            _ = try value()
        }
    }

    /// The fault to throw when the next token is not the one that `wanted` describes.
    package func unexpected(_ wanted: String) throws -> JSONFault {
        guard let found = try peek() else { return JSONFault(.truncated, at: offset) }
        return JSONFault(.expected(wanted, found: found), at: offset)
    }

    /// The fault's explanation, after the file and line.
    package func message(for fault: JSONFault) throws -> String {
        "\(try place(of: fault.offset)): \(fault.explanation)"
    }

    /// A sentence for each kind of repair that was made.
    var repairNotices: [String] {
        var notices: [String] = []
        func note(_ repair: String, count: Int) {
            guard count > 0 else { return }
            notices.append("\(source.name.printable()): \(repair), \(count.counting("time")).")
        }
        note("NaN or Infinity became null", count: repairs.nonFiniteNumbers)
        note("half a surrogate pair became U+FFFD", count: repairs.halfSurrogates)
        return notices
    }

    /// The offset of the last byte of the next line break, or of the end.
    func endOfLine(from start: Int) throws -> Int {
        let chunkBytes = 1 << 16
        var offset = start
        // One byte more shows whether a CR at the end of a chunk stands alone.
        while case let chunk = try source.read(chunkBytes + 1, at: offset), !chunk.isEmpty {
            let searched = chunk.indices.prefix(chunkBytes)
            if let found = searched.first(where: chunk.endsLine) { return offset + found }
            offset += searched.count
        }
        return offset
    }

    /// The file's name and the line at `offset`, for a message.
    package func place(of target: Int) throws -> String { "\(source.name.printable()): line \(try line(at: target))" }

    func line(at target: Int) throws -> Int {
        // The end of a file that ends in a line break belongs to its last line.
        let target = min(target, max(source.size - 1, 0))
        let maxStep = 1 << 20
        while counted.offset != target {
            // A step is negative if the target lies before the last one.
            let step = min(max(target - counted.offset, -maxStep), maxStep)
            let chunk = try source.read(abs(step) + 1, at: counted.offset + min(step, 0))
            let lineBreaks = chunk.line(at: abs(step)) - 1
            counted.offset += step
            counted.line += step.signum() * lineBreaks
        }
        return counted.line
    }

    private func eachItem(opener: Unicode.Scalar, closer: Unicode.Scalar, _ item: () throws -> Void)
        throws
    {
        guard try take(opener) else { throw try unexpected("'\(opener)'") }
        while try !take(closer) {
            try item()
            if try take(closer) { return }
            guard try take(",") else { throw try unexpected("',' or '\(closer)'") }
        }
    }

    private var windowIsLast: Bool { windowStart + window.count >= source.size }

    /// A scanner at the offset, after moving the window there if need be.
    private func scanner() throws -> JSONScanner {
        if !(windowStart...windowStart + window.count).contains(offset) { try load(windowBytes) }
        return JSONScanner(window, at: offset - windowStart, isFinal: windowIsLast)
    }

    /// Runs `scan` on the next value, and again with a larger window for as long as that cuts it
    /// short.
    private func read<Result>(_ scan: (inout JSONScanner) throws(JSONFault) -> Result) throws
        -> Result
    {
        _ = try peek()
        while true {
            var scanner = try scanner()
            do throws(JSONFault) {
                let result = try scan(&scanner)
                guard windowStart + scanner.position - offset <= maxValueBytes else {
                    throw JSONFault(.tooLarge, at: offset - windowStart)
                }
                offset = windowStart + scanner.position
                repairs.nonFiniteNumbers += scanner.repairs.nonFiniteNumbers
                repairs.halfSurrogates += scanner.repairs.halfSurrogates
                return result
            } catch {
                try widen(after: error, isStuck: true)
            }
        }
    }

    /// Moves the window to the offset if the fault is only that the window ended, and throws it
    /// otherwise. `isStuck` says that scanning made no progress, and then the window grows too.
    private func widen(after fault: JSONFault, isStuck: Bool) throws {
        guard fault.cause == .truncated, !windowIsLast else {
            throw JSONFault(fault.cause, at: windowStart + fault.offset)
        }
        let unread = windowStart + window.count - offset
        guard unread <= maxValueBytes else { throw JSONFault(.tooLarge, at: offset) }
        let wanted = isStuck ? 4 * unread : unread + 1
        try load(max(windowBytes, min(wanted, maxValueBytes + 1)))
    }

    private func load(_ count: Int) throws {
        window = try source.read(count, at: offset)
        windowStart = offset
        WritePulse.beat()
    }
}
