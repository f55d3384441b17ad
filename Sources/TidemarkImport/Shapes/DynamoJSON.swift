import Tidemark
import TidemarkBase

/// DynamoDB's JSON, in which every value names its type, as in `{"N": "1"}`.
enum DynamoJSON {
    /// The plain fields of an item, also inside `Item` and `PutRequest`. Nil unless every value is typed.
    static func plainItem(_ fields: [Field]) throws -> [Field]? {
        guard let first = fields.first, first.value.isObject else { return nil }
        if fields.count == 1, first.name == "Item" || first.name == "PutRequest",
            let inner = try plainItem(first.value.jsonFields())
        {
            return inner
        }
        return try plainMembers(fields)
    }

    private static func plainMembers(_ fields: [Field]) throws -> [Field]? {
        var members: [Field] = []
        for field in fields {
            guard let value = try plain(field.value) else { return nil }
            members.append(Field(name: field.name, value: value))
        }
        return members
    }

    private static func plain(_ typed: Bytes) throws -> Bytes? {
        guard typed.isObject, case let members = try typed.jsonFields(), members.count == 1 else { return nil }
        let value = members[0].value
        switch members[0].name {
        case "S", "B": return value.isString ? value : nil
        case "N": return number(value)
        case "BOOL": return value == "true" || value == "false" ? value : nil
        case "NULL": return value == "true" ? .null : nil
        case "M": return try value.isObject ? plainMembers(value.jsonFields()).map(Bytes.init(jsonObject:)) : nil
        case "L": return try array(value, of: plain)
        case "SS", "BS": return try array(value) { $0.isString ? $0 : nil }
        case "NS": return try array(value, of: number)
        default: return nil
        }
    }

    /// A number keeps its digits. One that JSON cannot write so, such as `.5`, stays text.
    private static func number(_ value: Bytes) -> Bytes? {
        guard value.isString, Double(value.unquoted.string) != nil else { return nil }
        return value.unquoted.isNumber && JSONScanner.isCanonical(value.unquoted) ? value.unquoted : value
    }

    private static func array(_ value: Bytes, of plain: (Bytes) throws -> Bytes?) throws -> Bytes? {
        guard value.isArray else { return nil }
        let elements = try value.jsonElements()
        let plainElements = try elements.compactMap(plain)
        return plainElements.count == elements.count ? Bytes(jsonArray: plainElements) : nil
    }
}
