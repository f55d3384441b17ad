import FoundationEssentials

/// It encodes as the JSON that it is. A coder decides the order of an object's members, and keeps up to 38 digits of a number.
extension JSONValue: Codable {
    /// Decodes any JSON, with the members of objects sorted by name.
    public init(from decoder: any Decoder) throws {
        let container = try decoder.singleValueContainer()
        // A decoder tells what it holds only by failing for the other types.
        if container.decodeNil() {
            self = .null
        } else if let flag = try? container.decode(Bool.self) {
            self.init(flag)
        } else if let text = try? container.decode(String.self) {
            self.init(text)
        } else if let number = try? container.decode(Double.self) {
            let exact = try? container.decode(Decimal.self)
            self = try exact.map { try JSONValue(parsing: $0.description) } ?? JSONValue(number)
        } else if let elements = try? container.decode([JSONValue].self) {
            self.init(elements)
        } else {
            self.init(
                members: try container.decode([String: JSONValue].self).sorted { $0.key < $1.key }.map { ($0, $1) })
        }
    }

    /// Encodes the JSON.
    public func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        if let boolean {
            try container.encode(boolean)
        } else if let string {
            try container.encode(string)
        } else if let integer {
            try container.encode(integer)
        } else if let double {
            let exact = Decimal(string: description)
            let doubleHasEveryDigit = exact == nil || exact == Decimal(string: double.description)
            try doubleHasEveryDigit ? container.encode(double) : container.encode(exact)
        } else if json.isArray {
            try container.encode(json.jsonElements().map(JSONValue.init(canonical:)))
        } else if json.isObject {
            let members = try json.jsonFields().map { ($0.name.string, JSONValue(canonical: $0.value)) }
            try container.encode(Dictionary(members) { _, later in later })
        } else {
            try container.encodeNil()
        }
    }
}
