import Glibc
import TidemarkBase

/// Converts text to UTF-8 with iconv, a piece at a time.
package final class TextDecoder {
    /// How many halves of surrogate pairs in UTF-16 have become U+FFFD.
    package private(set) var halfSurrogates: Int = 0

    private let converter: iconv_t
    private let encoding: String
    private let name: String
    /// The start of a character that the last piece ended in.
    private var carried: Bytes = ""
    private var lineFeeds: Int = 0

    /// Nil for UTF-8, which needs no decoder. A byte-order mark goes before `encoding`.
    ///
    /// - Parameter start: The text's first four bytes.
    package init?(for name: String, startingWith start: Bytes, encoding named: String? = nil) throws(TidemarkError) {
        guard !start.starts(with: Bytes.byteOrderMark), let encoding = Self.kindOfUTF16(start) ?? named else {
            return nil
        }
        // A suffix such as //IGNORE would drop characters without a word.
        guard !encoding.isEmpty, !encoding.contains("/"), let converter = iconv_open("UTF-8", encoding),
            Int(bitPattern: converter) != -1
        else {
            throw TidemarkError(
                .usage, "There is no encoding \(encoding.quoted). Name one that 'iconv -l' lists, such as windows-1252."
            )
        }
        self.converter = converter
        self.encoding = encoding
        self.name = name
    }

    deinit { iconv_close(converter) }

    /// UTF-16 has a byte-order mark, or starts with ASCII as JSON does.
    private static func kindOfUTF16(_ start: Bytes) -> String? {
        let looksLikeUTF32 = start.count >= 4 && start[2] == 0 && start[3] == 0
        guard start.count >= 2, !looksLikeUTF32 else { return nil }
        switch (start[0], start[1]) {
        case (0xFF, 0xFE), (1..<0x80, 0): return "UTF-16LE"
        case (0xFE, 0xFF), (0, 1..<0x80): return "UTF-16BE"
        default: return nil
        }
    }

    package func convert(_ piece: Bytes, isLast: Bool) throws(TidemarkError) -> Bytes {
        var rest = carried.isEmpty ? piece : Bytes(Array(carried) + piece)
        var text: [UInt8] = []
        while let error = convert(&rest, into: &text) {
            if error == E2BIG { continue }
            if error == EINVAL, !isLast { break }
            guard encoding.hasPrefix("UTF-16") else {
                let line = 1 + lineFeeds + text.count { $0 == "\n" }
                throw TidemarkError(
                    .invalidData,
                    "\(name.printable()): line \(line): this is not \(encoding.excerpt). Name another --encoding.")
            }
            if rest.count >= 2 {
                text.append(bytes: "\u{FFFD}")
                halfSurrogates += 1
            }
            rest = rest.slice(from: min(2, rest.count))
        }
        carried = rest.detached()
        lineFeeds += text.count { $0 == "\n" }
        // Some converters hold a letter back, in case an accent follows.
        if isLast { _ = convert(&rest, into: &text, flushing: true) }
        return Bytes(text)
    }

    /// One call of iconv. Returns why it stopped, unless it got to the end.
    private func convert(_ input: inout Bytes, into text: inout [UInt8], flushing: Bool = false) -> Int32? {
        var unread = input.count
        let error: Int32? = withUnsafeTemporaryAllocation(of: CChar.self, capacity: 1 << 16) { buffer in
            var source: UnsafeMutablePointer<CChar>? =
                flushing
                ? nil : UnsafeMutableRawPointer(mutating: input.unsafeStart).assumingMemoryBound(to: CChar.self)
            var target = buffer.baseAddress
            var free = buffer.count
            let error = iconv(converter, &source, &unread, &target, &free) == -1 ? errno : nil
            text.append(contentsOf: UnsafeRawBufferPointer(buffer).dropLast(free))
            return error
        }
        input = input.slice(from: input.count - unread)
        return error
    }
}

extension Bytes {
    package static var byteOrderMark: Bytes { "\u{FEFF}" }

    /// A small file's text as UTF-8 without a byte-order mark.
    package func asPlainUTF8(named name: String) throws(TidemarkError) -> Bytes {
        let text = try TextDecoder(for: name, startingWith: self)?.convert(self, isLast: true) ?? self
        return text.starts(with: Self.byteOrderMark) ? text.slice(from: 3) : text
    }
}
