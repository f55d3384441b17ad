import TidemarkBase

/// What an attribute holds. Each type has one canonical JSON form, and a column value that gives that form back.
package enum AttributeType: String, CaseIterable, Sendable {
    case string, integer, double, decimal, boolean, date, uuid, url, binary, json, file

    /// A value of the type, as its canonical JSON and as its column.
    package struct Value: Sendable {
        package let json: Bytes
        package let column: SQLValue

        package static var null: Value { Value(json: .null, column: .null) }
    }

    /// Whether its column has the value's JSON, into which a condition can reach.
    package var holdsJSON: Bool { self == .json || self == .file }

    /// Reads the type's own JSON, in any spelling that means the same. Null is a value of every type.
    ///
    /// Stored cells are read with this, so its answers are frozen. See `CellReader`. It runs for every value, and hands
    /// back `json` itself wherever that is plainly canonical already.
    package func read(_ json: Bytes) -> Value? {
        if json.isNull { return .null }
        switch self {
        case .string:
            return json.isString ? Value(json: json, column: .text(json.unquoted)) : nil
        case .integer:
            if let number = json.asInteger {
                let isNegativeZero = number == 0 && json.count != 1
                if !isNegativeZero { return Value(json: json, column: .integer(number)) }
            }
            guard let number = ExactDecimal(json)?.integer else { return nil }
            return value(.integer(number))
        case .double:
            if let number = json.shortDouble { return Value(json: json, column: .real(number)) }
            guard let number = json.asDouble, number.isFinite else { return nil }
            // SQLite does not keep the sign of zero, and adding zero drops it.
            return value(.real(number + 0))
        case .decimal:
            guard let digits = json.asID, ExactDecimal(digits) != nil else { return nil }
            return value(.text(digits))
        case .boolean:
            let isTrue = json == "true"
            guard isTrue || json == "false" else { return nil }
            return Value(json: json, column: SQLValue(isTrue))
        case .date:
            guard json.isString else { return nil }
            let text = json.unquoted
            guard let instant = Instant(iso8601: text) else { return nil }
            let isCanonical =
                text.count == 20 && text[10] == "T" && text[13] == ":" && text[16] == ":" && text[19] == "Z"
            return isCanonical ? Value(json: json, column: .text(text)) : value(.text(instant.text))
        case .uuid:
            guard json.isString else { return nil }
            let text = json.unquoted
            guard Self.isUUID(text) else { return nil }
            let hasCapitals = text.contains { (0x41...0x46).contains($0) }
            guard hasCapitals else { return Value(json: json, column: .text(text)) }
            return value(.text(Bytes(text.map { $0 | 0x20 })))
        case .url:
            guard json.isString else { return nil }
            let text = json.unquoted
            let hasControlCharacters = text.contains { $0 < 0x20 }
            guard !text.isEmpty, !hasControlCharacters else { return nil }
            return Value(json: json, column: .text(text))
        case .binary:
            guard json.isString, let bytes = Bytes(base64: json.unquoted) else { return nil }
            return value(.blob(bytes))
        case .json:
            return Value(json: json, column: .text(json))
        case .file:
            return FileReference(JSONValue(canonical: json)) == nil ? nil : Value(json: json, column: .text(json))
        }
    }

    /// The canonical JSON of a column. A value that another program put there comes out as what it is.
    package func json(of column: SQLValue) -> Bytes {
        switch column {
        case .null:
            return .null
        case .integer(let number):
            let isFlag = self == .boolean && (number == 0 || number == 1)
            return isFlag ? JSONValue(number == 1).json : Bytes(String(number))
        case .real(let number):
            return number.isFinite ? JSONValue(number).json : Bytes(number.description).jsonString
        case .text(let text):
            guard holdsJSON else { return text.jsonString }
            let isJSON = text.isArray || text.isObject || JSONScanner.isCanonical(text)
            return isJSON ? text : text.jsonString
        case .blob(let bytes):
            return bytes.base64.jsonString
        }
    }

    /// The value that a column of this type holds.
    package func value(_ column: SQLValue) -> Value { Value(json: json(of: column), column: column) }

    /// Orders two columns of this type. Dates and decimals are text that does not order by bytes.
    package func compare(_ left: SQLValue, _ right: SQLValue) -> Int {
        guard let leftText = left.text, let rightText = right.text else { return left.compare(right) }
        switch self {
        case .decimal: return ExactDecimal.compare(leftText, rightText)
        case .date: return leftText.withoutZone.compare(rightText.withoutZone)
        default: return leftText.compare(rightText)
        }
    }

    /// What a value must look like, for a message.
    package var expectation: String {
        switch self {
        case .string: "a string"
        case .integer: "a whole number of at most 64 bits"
        case .double: "a finite number"
        case .decimal: #"a decimal number, such as "4.50""#
        case .boolean: "true or false"
        case .date: #"a date, such as "2026-03-01T09:30:00Z""#
        case .uuid: "a UUID"
        case .url: "a URL"
        case .binary: "base64"
        case .json: "JSON"
        case .file: #"a reference to a file, with "$file" and "size""#
        }
    }

    private static func isUUID(_ text: Bytes) -> Bool {
        guard text.count == 36 else { return false }
        return text.indices.allSatisfy { offset in
            let isBetweenGroups = offset == 8 || offset == 13 || offset == 18 || offset == 23
            return isBetweenGroups ? text[offset] == "-" : text[offset].hexadecimalValue != nil
        }
    }
}

extension Bytes {
    /// A canonical date without its `Z`, which would sort after a fraction.
    package var withoutZone: Bytes { last == UInt8(ascii: "Z") ? slice(0..<count - 1) : self }
}
