import TidemarkBase
import TidemarkHashing
import TidemarkMerge

/// The objects of one range, summed so that their order does not matter.
///
/// A range is a prefix of the hexadecimal hash of an object's key, which spreads any ids evenly and needs no common
/// sort order between a store's tables and a hub's.
package struct RangeDigest: Equatable, Sendable {
    /// How many objects the range has.
    package private(set) var count: Int = 0
    /// The sum of their hashes, modulo 2^128.
    private var sum: UInt128 = 0

    package init() {}

    package mutating func add(_ key: ObjectKey, encodedState: Bytes) {
        var object: [UInt8] = []
        object.append(object: key, encodedState: encodedState)
        sum &+= blake2b(object, length: 16).reduce(0) { $0 << 8 | UInt128($1) }
        count += 1
    }

    /// Its entry in a reply, which is `[range, count, "sum in hexadecimal"]`.
    func json(range: String) -> JSONValue {
        [JSONValue(range), JSONValue(count), JSONValue(String(sum, radix: 16))]
    }

    /// Reads what `json(range:)` wrote.
    static func entry(_ json: JSONValue) -> (String, RangeDigest)? {
        guard let parts = json.elements, parts.count == 3 else { return nil }
        guard let range = parts[0].string, let count = parts[1].natural else { return nil }
        guard let digits = parts[2].string, let sum = UInt128(digits, radix: 16) else { return nil }
        var digest = RangeDigest()
        digest.count = count
        digest.sum = sum
        return (range, digest)
    }
}

/// Some ranges of equal length, each divided into parts by more digits. With one more digit, the range `a` has the
/// parts `a0` to `af`.
package struct RangeSelection {
    /// The length of the longest part.
    package static let maxDigits: Int = 16
    /// Bounds a reply's header.
    package static let maxParts: Int = 8192

    private let ranges: Set<String>
    private let digits: Int
    private let splitDigits: Int

    package init(_ ranges: [String], splitDigits: Int) throws(Wire.Fault) {
        self.ranges = Set(ranges)
        self.splitDigits = splitDigits
        digits = ranges.first?.utf8.count ?? 0
        // The later conditions would overflow without the first.
        let isWithinLimits =
            splitDigits <= 3 && digits + splitDigits <= Self.maxDigits
            && ranges.count << (4 * splitDigits) <= Self.maxParts
        let haveOneLength = Set(ranges.map(\.utf8.count)).count == 1
        guard isWithinLimits, haveOneLength else {
            throw .malformed("the ranges are missing, differ in length, or make too many parts")
        }
    }

    /// The part that holds this key, if a selected range does.
    package func part(holding key: ObjectKey) -> String? {
        let partDigits = digits + splitDigits
        if partDigits == 0 { return "" }
        let hash = Self.range(of: key, digits: partDigits)
        guard ranges.contains(String(hash.prefix(digits))) else { return nil }
        return hash
    }

    /// The range of this length that holds a key.
    package static func range(of key: ObjectKey, digits: Int = maxDigits) -> String {
        String(KeyRanges.hash(of: key).hexadecimal.prefix(digits))
    }
}
