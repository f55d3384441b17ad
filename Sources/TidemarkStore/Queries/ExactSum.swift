import TidemarkBase
import TidemarkSQLite

/// Adds numbers up digit for digit, as the SQL function `tm_sum`. It takes JSON numbers, and strings that hold one.
struct ExactSum: SQLAggregate {
    /// Numbers that are longer than this take the slow way.
    private static let maxShortBytes: Int = 18

    /// By their decimal places, the sums of the short numbers without their points. No store has rows enough to overflow one.
    private var shortSums: [Int128] = []
    private var longSum: Amount = .zero

    mutating func add(_ text: Bytes) throws(TidemarkError) {
        if let (digits, places) = Self.short(text) {
            while shortSums.count <= places { shortSums.append(0) }
            shortSums[places] += Int128(digits)
            return
        }
        guard let amount = Amount(json: text == "true" ? "1" : text == "false" ? "0" : text) else {
            let remedy = "Leave its object out with --where, or give the attribute a type in a model."
            throw TidemarkError(
                .invalidData,
                "\(text.string.excerpt) cannot be added up, since it is no number of up to 100 digits. \(remedy)")
        }
        longSum = longSum + amount
    }

    var result: SQLValue {
        .text(shortSums.enumerated().compactMap { Amount(json: Bytes("\($1)e-\($0)")) }.reduce(longSum, +).json)
    }

    private static func short(_ text: Bytes) -> (digits: Int, places: Int)? {
        guard text.count <= maxShortBytes, text.last?.isDigit == true else { return nil }
        let isNegative = text[0] == "-"
        var digits = 0
        var point: Int?
        for index in (isNegative ? 1 : 0)..<text.count {
            if text[index].isDigit {
                digits = 10 * digits + Int(text[index] - 0x30)
            } else if text[index] == ".", point == nil {
                point = index
            } else {
                return nil
            }
        }
        return (isNegative ? -digits : digits, point.map { text.count - $0 - 1 } ?? 0)
    }
}
