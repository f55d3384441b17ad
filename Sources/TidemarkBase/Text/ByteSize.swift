/// Numbers of bytes as people write and read them.
package enum ByteSize {
    package static let expectation: String = "a size, such as 500M or 2GiB"

    private static let prefixes: [Character] = ["k", "m", "g", "t"]

    /// Reads `1500`, `500M`, `1.5 GiB` or `200MB`. As in GNU's tools, `M` and `MiB` count in 1,024s and `MB` in 1,000s.
    package static func parse(_ text: String) -> Int? {
        let digits = text.trimmed.prefix { $0.isASCII && $0.isNumber || $0 == "." }
        let unit = String(text.trimmed.dropFirst(digits.count)).trimmed.lowercased()
        guard var bytes = Double(digits) else { return nil }
        if unit != "", unit != "b" {
            let bases: [Substring: Double] = ["": 1024, "i": 1024, "ib": 1024, "b": 1000]
            guard let power = unit.first.flatMap(prefixes.firstIndex), let base = bases[unit.dropFirst()] else {
                return nil
            }
            for _ in 0...power { bytes *= base }
        }
        return bytes < 0x1p53 ? Int(bytes) : nil
    }

    /// Such as "512 bytes", "48.2 KiB" or "4 GiB".
    package static func text(_ bytes: Int) -> String {
        guard let power = prefixes.indices.last(where: { bytes >= 1024 << (10 * $0) }) else {
            return bytes.counting("byte")
        }
        let tenths = Int((Double(bytes) * 10 / Double(1024 << (10 * power))).rounded())
        let fraction = tenths % 10 == 0 ? "" : ".\(tenths % 10)"
        return "\((tenths / 10).grouped)\(fraction) \(prefixes[power].uppercased())iB"
    }
}
