import TidemarkBase
import TidemarkHashing
import TidemarkMerge

/// Any number of ranges of one length, such as those in which a store and a hub differ. See `RangeDigest`.
package struct KeyRanges: Sendable {
    /// Bounds a request's header.
    package static let maxCount: Int = 65_536
    package static let maxDigits: Int = 8

    package let digits: Int
    /// The number that the digits of each make.
    package var prefixes: Set<UInt64>

    package init(digits: Int, prefixes: Set<UInt64>) {
        self.digits = digits
        self.prefixes = prefixes
    }

    /// The first 16 digits of a key's hash.
    package static func hash(of key: ObjectKey) -> UInt64 {
        var input = [UInt8](capacity: key.entity.count + key.id.count + 4)
        input.append(object: key, encodedState: "")
        return blake2b(input, length: 16).prefix(8).reduce(0) { $0 << 8 | UInt64($1) }
    }

    package static func prefix(of hash: UInt64, digits: Int) -> UInt64 { hash >> (64 - 4 * digits) }

    package func contains(_ key: ObjectKey) -> Bool {
        !prefixes.isEmpty && prefixes.contains(Self.prefix(of: Self.hash(of: key), digits: digits))
    }

    /// Each as its digits, in order.
    package var names: [String] { prefixes.sorted().map { String($0.hexadecimal.suffix(digits)) } }

    /// The number of digits, and then the names.
    var json: JSONValue { JSONValue([JSONValue(digits)] + names.map { JSONValue($0) }) }

    init?(json: JSONValue) {
        guard let elements = json.elements, elements.count <= Self.maxCount + 1, let digits = elements.first?.natural,
            digits <= Self.maxDigits
        else { return nil }
        let prefixes = elements.dropFirst().compactMap { $0.string.flatMap { UInt64($0, radix: 16) } }
        guard prefixes.count == elements.count - 1 else { return nil }
        self.init(digits: digits, prefixes: Set(prefixes))
    }
}
