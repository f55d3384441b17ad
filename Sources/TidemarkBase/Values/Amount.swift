/// A decimal number that adds and subtracts exactly, and so never overflows.
///
/// It keeps its decimal places: 0.10 and 0.20 make 0.30. Only reading is bounded, which bounds the work of a sum.
package struct Amount: Comparable, Sendable, CustomStringConvertible {
    /// How many digits a number that is read may have on each side of its point.
    private static let maxDigits: Int = 100

    private var isNegative: Bool = false
    /// The digits from 0 to 9, the last one first, without zeros before the first.
    private var digits: [Int8] = []
    /// How many digits stand after the point.
    package private(set) var places: Int = 0

    package static var zero: Amount { Amount() }

    private init() {}

    /// Reads a JSON number, or a string that holds one.
    package init?(json: Bytes) {
        guard let text = json.asID, text.count <= 3 * Self.maxDigits, text.isNumber, JSONScanner.isCanonical(text)
        else { return nil }
        let parts = text.split { ($0 | 0x20) == "e" }
        guard let power = parts.count > 1 ? Int16(String(decoding: parts[1], as: UTF8.self)) : 0 else { return nil }
        digits = parts[0].reversed().filter(\.isDigit).map { Int8($0 - 0x30) }
        places = parts[0].drop { $0 != "." }.count(where: \.isDigit) - Int(power)
        isNegative = text[0] == "-"
        if places < 0 {
            digits = digits(withPlaces: 0)
            places = 0
        }
        dropLeadingZeros()
        guard places <= Self.maxDigits, wholeDigits <= Self.maxDigits else { return nil }
    }

    package var isZero: Bool { digits.isEmpty }

    /// How many digits stand before the point.
    package var wholeDigits: Int { max(digits.count - places, 0) }

    /// The JSON number, without an exponent.
    package var json: Bytes {
        let padding = repeatElement(Int8(0), count: max(places + 1 - digits.count, 0))
        var text = (digits + padding).map { UInt8($0) + 0x30 }
        if places > 0 { text.insert(UInt8(ascii: "."), at: places) }
        if isNegative { text.append(UInt8(ascii: "-")) }
        return Bytes(Array(text.reversed()))
    }

    package var description: String { json.string }

    package static func + (left: Amount, right: Amount) -> Amount {
        var sum = Amount()
        sum.places = max(left.places, right.places)
        let leftDigits = left.digits(withPlaces: sum.places)
        let rightDigits = right.digits(withPlaces: sum.places)
        let rightIsLarger = isSmaller(leftDigits, than: rightDigits)
        let larger = rightIsLarger ? rightDigits : leftDigits
        let smaller = rightIsLarger ? leftDigits : rightDigits
        let sign: Int8 = left.isNegative == right.isNegative ? 1 : -1
        var carry: Int8 = 0
        for index in larger.indices {
            let column = larger[index] + sign * (index < smaller.count ? smaller[index] : 0) + carry
            carry = column < 0 ? -1 : column / 10
            sum.digits.append(column - 10 * carry)
        }
        sum.digits.append(carry)
        sum.isNegative = rightIsLarger ? right.isNegative : left.isNegative
        sum.dropLeadingZeros()
        return sum
    }

    package static func - (left: Amount, right: Amount) -> Amount {
        var negated = right
        negated.isNegative.toggle()
        return left + negated
    }

    package static func == (left: Amount, right: Amount) -> Bool { (left - right).isZero }
    package static func < (left: Amount, right: Amount) -> Bool { (left - right).isNegative }

    private func digits(withPlaces wanted: Int) -> [Int8] {
        isZero ? [] : repeatElement(0, count: wanted - places) + digits
    }

    private static func isSmaller(_ left: [Int8], than right: [Int8]) -> Bool {
        if left.count != right.count { return left.count < right.count }
        return left.reversed().lexicographicallyPrecedes(right.reversed())
    }

    private mutating func dropLeadingZeros() {
        while digits.last == 0 { digits.removeLast() }
        if isZero { isNegative = false }
    }
}
