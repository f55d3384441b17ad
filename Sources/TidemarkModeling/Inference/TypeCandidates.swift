import Tidemark
import TidemarkBase
import TidemarkModel

/// The types that hold every value so far without loss. A JSON string that looks like a number stays
/// text, since it may be a postal code.
struct TypeCandidates {
    /// The types that are still possible, the narrowest first.
    private var remaining: [AttributeType] = [
        .boolean, .integer, .double, .decimal, .date, .uuid, .url, .string,
    ]
    /// Whether every value was a whole number as an id writes it.
    private var areIntegerIDs: Bool = true
    private var hasDecimalComma: Bool = false
    /// Whether some cell has three digits after its last mark.
    private(set) var mayGroupThousands: Bool = false
    /// Whether it has seen no value.
    private(set) var isEmpty: Bool = true

    /// The narrowest type that holds every value.
    var best: AttributeType {
        if isEmpty { return .json }
        return remaining.first ?? .json
    }

    /// Whether its cells are numbers with a decimal comma.
    var usesDecimalComma: Bool { hasDecimalComma && best != .string }

    /// A key's type must give back each id letter for letter.
    var bestForKey: AttributeType {
        if isEmpty { return .string }
        if areIntegerIDs { return .integer }
        return remaining.contains(.uuid) ? .uuid : .string
    }

    /// Rules out the types that would lose something of this value.
    mutating func narrow(by json: Bytes) {
        isEmpty = false
        remaining.removeAll { !Self.type($0, holds: json) }
        areIntegerIDs =
            areIntegerIDs && json.isNumber && AttributeType.integer.read(json)?.json == json
    }

    /// The same for a cell of a table, where all is text. It counts as a number only if that prints as it was written, so 007 does not.
    mutating func narrow(byCell json: Bytes) {
        isEmpty = false
        let text = json.unquoted.string
        // Three digits after a comma may be thousands, and so may those after a point once the file has decimal commas.
        let hasThreeDecimals = text.dropLast(3).last.map { $0 == "," || $0 == "." } ?? false
        hasDecimalComma = hasDecimalComma || text.contains(",")
        mayGroupThousands = mayGroupThousands || hasThreeDecimals
        let number = Bytes(text.replacing(",", with: "."))
        let isNumber =
            number.isNumber && JSONScanner.isCanonical(number) && !text.lowercased().contains("e")
            && !(hasDecimalComma && mayGroupThousands)
        remaining.removeAll { type in
            switch type {
            case .boolean: !["true", "false"].contains(text.lowercased())
            case .integer, .double, .decimal: !isNumber || type.read(number)?.json.asID != number
            default: !Self.type(type, holds: json)
            }
        }
        areIntegerIDs = areIntegerIDs && remaining.contains(.integer)
    }

    mutating func merge(_ other: TypeCandidates) {
        remaining.removeAll { !other.remaining.contains($0) }
        areIntegerIDs = areIntegerIDs && other.areIntegerIDs
        hasDecimalComma = hasDecimalComma || other.hasDecimalComma
        mayGroupThousands = mayGroupThousands || other.mayGroupThousands
        isEmpty = isEmpty && other.isEmpty
    }

    private static func type(_ type: AttributeType, holds json: Bytes) -> Bool {
        guard let value = type.read(json) else { return false }
        switch type {
        case .integer: return json.asInteger != nil
        case .double:
            if value.json == json || ExactDecimal(value.json) == ExactDecimal(json) { return true }
            // Some programs print a double with seventeen significant digits.
            return json.contains(run: ".") && json.count(where: \.isDigit) <= 19
        case .decimal: return json.isNumber
        case .date:
            // A date would give a plain day a time, and move any other time to UTC.
            guard json.count > 20, ["Z\"", "z\"", "+00:00\""].contains(where: json.string.hasSuffix) else {
                return false
            }
            let afterMicroseconds = json.drop { $0 != "." }.dropFirst(7).prefix(while: \.isDigit)
            return afterMicroseconds.allSatisfy { $0 == "0" }
        case .uuid: return value.json == json
        case .url:
            return json.starts(with: #""http://"# as Bytes)
                || json.starts(with: #""https://"# as Bytes)
        default: return true
        }
    }
}
