/// Something that a user has put into a property, and that can be recognised wherever it turns up.
///
/// Each add to a counter, and each set, is another power of ten. So the digits of a sum say which of them it includes, and how
/// often. In a text or a JSON value, a token is a word such as `t7`.
package struct Token: Hashable, Comparable, Sendable, CustomStringConvertible {
    package enum Property: String, CaseIterable, Sendable {
        case count, note, form
    }

    /// A decimal holds this many digits.
    package static let maxPerCounter: Int = 37

    package let id: String
    package let property: Property
    package let number: Int

    /// The amount that stands for it in a counter.
    package var amount: String { "1" + String(repeating: "0", count: number) }
    /// The word that stands for it in a text or a JSON value.
    package var word: String { "t\(number)" }
    package var description: String { "\(id) \(property.rawValue) \(property == .count ? "10^\(number)" : word)" }

    package static func < (left: Token, right: Token) -> Bool { left.description < right.description }

    /// The tokens in the JSON of a value, each as often as it is there.
    static func all(in json: String, of property: Property, id: String) throws -> [Token] {
        guard json != "null" else { return [] }
        guard property == .count else {
            let words = json.replacing("\\n", with: " ").split { !$0.isLetter && !$0.isNumber }
            return words.compactMap { $0.hasPrefix("t") ? Int($0.dropFirst()) : nil }.map {
                Token(id: id, property: property, number: $0)
            }
        }
        return try json.withoutQuotes.reversed().enumerated().flatMap { number, digit -> [Token] in
            guard let times = digit.wholeNumberValue else { throw Violation("\(id) has \(json), which no adds make") }
            return Array(repeating: Token(id: id, property: property, number: number), count: times)
        }
    }

    /// The tokens in a cell, or in an entry of a conflict list. A total holds the sum of its writer's adds.
    static func all(in copy: Copy) throws -> [Token] {
        guard case .property(let name) = copy.slot else { return [] }
        var json = copy.value.json
        if copy.isOfAdds {
            if json.hasPrefix("[") { json = String(json.split(separator: ",")[1]) }
            return try all(in: json, of: .count, id: copy.object.id)
        }
        return try Property(rawValue: name).map { try all(in: json, of: $0, id: copy.object.id) } ?? []
    }
}

extension Copy {
    /// The name of a total ends in 32 digits.
    var isOfAdds: Bool { slot.description.hasPrefix(Token.Property.count.rawValue) && slot.description.count > 32 }
}
