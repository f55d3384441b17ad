import CUnicode
import Glibc
import TidemarkBase

/// Text as people compare it, whatever its case and accents.
extension Bytes {
    /// Without case and accents, by libutf8proc.
    package var withoutCaseAndAccents: Bytes {
        guard contains(where: { $0 >= 0x80 }) else { return Bytes(map { (0x41...0x5A).contains($0) ? $0 | 0x20 : $0 }) }
        let options = [UTF8PROC_STABLE, UTF8PROC_COMPOSE, UTF8PROC_CASEFOLD, UTF8PROC_STRIPMARK].reduce(0) {
            $0 | $1.rawValue
        }
        var result: UnsafeMutablePointer<UInt8>?
        defer { free(result) }
        let length = withExtendedLifetime(self) {
            utf8proc_map(unsafeStart, count, &result, utf8proc_option_t(options))
        }
        // Only another program can have stored text that is not UTF-8.
        return length < 0 ? self : Bytes(copying: UnsafeRawBufferPointer(start: result, count: length))
    }

    /// Its runs of letters and digits without case and accents, each after one space.
    package var searchWords: Bytes {
        var words = [UInt8](capacity: count + 1)
        var isInWord = false
        for scalar in withoutCaseAndAccents.string.unicodeScalars {
            let category = utf8proc_category(Int32(scalar.value)).rawValue
            let isWordPart = (UTF8PROC_CATEGORY_LU.rawValue...UTF8PROC_CATEGORY_NO.rawValue).contains(category)
            if isWordPart, !isInWord { words.append(UInt8(ascii: " ")) }
            if isWordPart { UTF8.encode(scalar) { words.append($0) } }
            isInWord = isWordPart
        }
        return Bytes(words)
    }

    /// Bytes that sort as people expect: without case and accents, and with runs of digits by their value.
    package var naturalSortKey: Bytes {
        var key = [UInt8](capacity: count + 8)
        var rest = withoutCaseAndAccents[...]
        while let first = rest.first {
            guard first.isDigit else {
                key.append(rest.removeFirst())
                continue
            }
            let run = rest.prefix(while: \.isDigit)
            let digits = run.drop { $0 == "0" }
            key.append(UInt8(ascii: "0"))
            Swift.withUnsafeBytes(of: UInt32(clamping: digits.count).bigEndian) { key.append(contentsOf: $0) }
            key.append(contentsOf: digits)
            rest = rest.dropFirst(run.count)
        }
        return Bytes(key)
    }
}
