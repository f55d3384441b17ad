import TidemarkBase

/// Decides what a stored cell shows as the value of one attribute.
///
/// A device with another model, or with none, may have written the cell in any spelling: `"1,000.0"` shows as 1000 in an
/// integer attribute. Cells are replicated and what they show is not, so devices agree only if every release gives the
/// same answer for the same cell and settings.
///
/// **The answers are therefore frozen**, those for unreadable cells included, and so are those of the other types in
/// this folder and of `AttributeType.read`. `StoredCellGoldenTests` holds them. Imports build on this type, and it knows
/// nothing of them: a new spelling goes in `Property+Input.swift`, as `LeapSecond` does, and is stored in canonical form.
struct CellReader: Sendable {
    private static let trueWords: [String] = ["true", "yes", "y", "t", "on", "1", "1.0"]
    private static let falseWords: [String] = ["false", "no", "n", "f", "off", "0", "0.0"]

    private let type: AttributeType
    private let nullValues: [Bytes]
    private let decimalSeparator: Character?
    private let dateFormat: DateFormat?

    /// Takes the settings of an attribute that has passed the model's checker.
    init(_ spec: PropertySpec, type: AttributeType) {
        self.type = type
        nullValues = spec.nullValues.map(\.json)
        decimalSeparator = spec.decimalSeparator?.first
        // The checker has compiled the same format.
        dateFormat = spec.dateFormat.flatMap { try? DateFormat($0) }
    }

    /// Returns what the cell shows, or nil if it cannot be read. The type's own JSON comes before any setting.
    func read(_ json: Bytes) -> AttributeType.Value? { type.read(json) ?? (try? convert(json)) }

    /// Reads the type's own JSON, or returns nil for anything else. Throws for a whole number that a double would round.
    func readWithoutRounding(_ json: Bytes) throws(Misspelling) -> AttributeType.Value? {
        guard let value = type.read(json) else { return nil }
        // A fraction is expected to be near; a whole number is often an id, and its neighbour is another thing.
        if json.count > 15, Self.isRoundedWholeNumber(json, readAs: value) {
            throw Misspelling("would be rounded as a double. Declare it as integer, decimal or string.")
        }
        return value
    }

    /// Reads any spelling that can mean only one value, with the attribute's settings first.
    func convert(_ json: Bytes) throws(Misspelling) -> AttributeType.Value {
        if json.isNull || nullValues.contains(json) { return .null }
        let respelled = try respell(json)
        if let value = try readWithoutRounding(respelled) { return value }
        throw Misspelling("is not \(type.expectation). \(remedy(for: json, respelled: respelled))")
    }

    private static func isRoundedWholeNumber(_ json: Bytes, readAs value: AttributeType.Value) -> Bool {
        guard case .real(let number) = value.column else { return false }
        guard json.dropFirst().allSatisfy(\.isDigit) else { return false }
        let printsAlike = ExactDecimal(json) == ExactDecimal(value.json)
        if printsAlike { return false }
        let isExact = Int128(exactly: number).map(String.init) == json.string
        return !isExact
    }

    private func remedy(for json: Bytes, respelled: Bytes) -> String {
        if type == .integer, respelled.isNumber {
            return "Declare it as double, decimal or string to keep it."
        }
        if type == .file {
            return "Store the file with 'tidemark attach', or import its path with --files DIR."
        }
        if json.isArray || json.isObject {
            return "Declare it as json, or name the part that is meant in its jsonKey."
        }
        if type == .date {
            return "Describe it in the attribute's dateFormat, or list it in nullValues."
        }
        return "Correct it, or list it in the attribute's nullValues."
    }

    // MARK: Other spellings

    /// Returns the type's own JSON for a spelling that is known, null for blank text, and otherwise `json` itself.
    private func respell(_ json: Bytes) throws(Misspelling) -> Bytes {
        if type == .json || json.isArray || json.isObject { return json }
        if type == .string { return json.isString ? json : json.jsonString }
        if let number = quotedJSONNumber(json) { return number }
        let text = (json.asID ?? json).string.trimmed
        if text.isEmpty { return .null }
        return try respell(text: text, isQuoted: json.isString) ?? json
    }

    /// Returns the JSON number inside a string, where that needs no look at its marks. This is the usual case.
    private func quotedJSONNumber(_ json: Bytes) -> Bytes? {
        guard json.isString, decimalSeparator == nil else { return nil }
        guard type == .double || type == .integer else { return nil }
        let mayMarkThousands = type == .integer && json.offset(of: UInt8(ascii: ".")) != nil
        if mayMarkThousands { return nil }
        let text = json.unquoted
        return text.isCanonicalNumber ? text : nil
    }

    /// `text` is that of a string if `isQuoted`, and otherwise a number, `true` or `false`.
    private func respell(text: String, isQuoted: Bool) throws(Misspelling) -> Bytes? {
        switch type {
        case .integer, .double, .decimal:
            guard isQuoted else { return Self.number(fromLiteral: text) }
            return try NumberSpelling.number(text, separator: decimalSeparator, isWhole: type == .integer)
        case .boolean:
            return Self.boolean(from: text)
        case .date:
            return try instant(from: Bytes(text), isQuoted: isQuoted)?.text.jsonString
        case .uuid:
            return isQuoted ? Self.uuid(from: text) : nil
        case .binary:
            return isQuoted ? Self.base64(from: text) : nil
        case .url:
            return isQuoted ? Bytes(text).jsonString : nil
        case .string, .json, .file:
            return nil
        }
    }

    private func instant(from text: Bytes, isQuoted: Bool) throws(Misspelling) -> Instant? {
        if let dateFormat { return try dateFormat.instant(text) }
        return try DateSpelling.instant(text, isQuoted: isQuoted)
    }

    private static func number(fromLiteral literal: String) -> Bytes {
        switch literal {
        case "true": "1"
        case "false": "0"
        default: Bytes(literal)
        }
    }

    private static func boolean(from text: String) -> Bytes? {
        let word = text.lowercased()
        if trueWords.contains(word) { return "true" }
        return falseWords.contains(word) ? "false" : nil
    }

    /// Takes a UUID with braces, as a URN, or without its hyphens.
    private static func uuid(from text: String) -> Bytes? {
        let digits = text.lowercased().trimmingPrefix("urn:uuid:").filter { !"{-}".contains($0) }
        guard digits.utf8.count == 32 else { return nil }
        let groups = [0..<8, 8..<12, 12..<16, 16..<20, 20..<32].map {
            digits.dropFirst($0.lowerBound).prefix($0.count)
        }
        return Bytes(groups.joined(separator: "-")).jsonString
    }

    /// Takes base64 with line breaks, without its padding, or in the alphabet for URLs.
    private static func base64(from text: String) -> Bytes {
        var digits = [UInt8](capacity: text.utf8.count + 3)
        for byte in text.utf8 where byte > 0x20 && byte != "=" {
            switch byte {
            case "-": digits.append(UInt8(ascii: "+"))
            case "_": digits.append(UInt8(ascii: "/"))
            default: digits.append(byte)
            }
        }
        while digits.count % 4 != 0 { digits.append(UInt8(ascii: "=")) }
        return Bytes(digits).jsonString
    }
}

extension Bytes {
    /// Whether this text is one JSON number and nothing else.
    var isCanonicalNumber: Bool { isNumber && JSONScanner.isCanonical(self) }
}
