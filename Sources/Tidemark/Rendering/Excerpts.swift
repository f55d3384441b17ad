import TidemarkBase

/// Shows a person where two long values differ.
package enum Excerpts {
    private static let maxShortBytes: Int = 60
    /// How much of what they share is shown on either side.
    private static let contextBytes: Int = 20
    private static let maxExcerptBytes: Int = 120

    /// The stretch of each around the first difference, or nil if both are short enough to show whole.
    package static func ofDifference(between left: JSONValue, and right: JSONValue) -> (String, String)? {
        guard max(left.json.count, right.json.count) > maxShortBytes else { return nil }
        let sharedStart = sharedCount(left.json, right.json)
        let sharedEnd = sharedCount(
            left.json.dropFirst(sharedStart).reversed(), right.json.dropFirst(sharedStart).reversed())
        let start = max(sharedStart - contextBytes, 0)
        func excerpt(of json: Bytes) -> String {
            var range = start..<min(json.count - max(sharedEnd - contextBytes, 0), start + maxExcerptBytes)
            range = startOfCharacter(at: range.lowerBound, in: json)..<startOfCharacter(at: range.upperBound, in: json)
            let text = json.slice(range).string.printable()
            return (range.lowerBound > 0 ? "…" : "") + text + (range.upperBound < json.count ? "…" : "")
        }
        return (excerpt(of: left.json), excerpt(of: right.json))
    }

    private static func sharedCount(_ left: some Sequence<UInt8>, _ right: some Sequence<UInt8>) -> Int {
        var count = 0
        for (one, other) in zip(left, right) {
            guard one == other else { break }
            count += 1
        }
        return count
    }

    private static func startOfCharacter(at offset: Int, in text: Bytes) -> Int {
        var start = offset
        while start > 0, start < text.count, UTF8.isContinuation(text[start]) { start -= 1 }
        return start
    }
}
