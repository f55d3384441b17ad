import Tidemark
import TidemarkBase
import TidemarkModel

/// Translates the type, limits and default of one of Xcode's attributes.
///
/// It takes each setting that the model accepts along with those before it, and warns of the
/// others.
struct XcodeAttribute {
    /// The attribute type for each of Xcode's names.
    static let types: [String: AttributeType] = [
        "Integer 16": .integer, "Integer 32": .integer, "Integer 64": .integer,
        "Decimal": .decimal, "Double": .double, "Float": .double,
        "String": .string, "Boolean": .boolean, "Date": .date, "Binary": .binary,
        "UUID": .uuid, "URI": .url, "Transformable": .json, "Composite": .json,
    ]
    private static let booleans: [String: Bytes] = [
        "yes": "true", "true": "true", "1": "true", "no": "false", "false": "false", "0": "false",
    ]
    /// The start of 2001 in Unix time, from which Core Data counts.
    private static let referenceDateSeconds: Int = 978_307_200

    private(set) var spec: PropertySpec
    private(set) var warnings: [String] = []
    private let element: XMLElement
    private let type: AttributeType
    /// What warnings call the attribute.
    private let label: String

    /// `base` has what attributes and relationships have in common.
    init(_ base: PropertySpec, from element: XMLElement, label: String) {
        self.element = element
        self.label = label
        type = Self.types[element["attributeType"] ?? ""] ?? .json
        spec = base
        spec.type = type
        if type == .string || type == .binary {
            take("minLength", \.minLength, from: element["minValueString"], Self.length)
            take("maxLength", \.maxLength, from: element["maxValueString"], Self.length)
        } else {
            takeValue("min", \.min)
            takeValue("max", \.max)
        }
        take("pattern", \.pattern, from: element["regularExpressionString"]) { $0 }
        take("dateFormat", \.dateFormat, from: element.userInfo("tidemark.dateFormat")) { $0 }
        takeValue("default", \.defaultValue)
    }

    /// Sets one setting from its text, if there is any.
    private mutating func take<Value>(
        _ name: String, _ setting: WritableKeyPath<PropertySpec, Value?>, from text: String?,
        _ read: (String) -> Value?
    ) {
        guard let text else { return }
        guard let value = read(text) else {
            return leaveOut(
                name, for: "its \(name) \(text.quoted) makes no sense for \(type.rawValue).")
        }
        var candidate = spec
        candidate[keyPath: setting] = value
        if let fault = candidate.attributeFaults.first { return leaveOut(name, for: fault) }
        spec = candidate
    }

    private mutating func leaveOut(_ setting: String, for fault: String) {
        warnings.append("\(label): \(fault) The \(setting) is left out.")
    }

    /// Sets a setting whose value has the attribute's own type.
    private mutating func takeValue(
        _ name: String, _ setting: WritableKeyPath<PropertySpec, JSONValue?>
    ) {
        if type == .date, let interval = element[name + "DateTimeInterval"] {
            return take(name, setting, from: interval, Self.date(sinceReferenceDate:))
        }
        let xmlName = name + "ValueString"
        let text = type == .string ? element.evenIfEmpty(xmlName) : element[xmlName]
        take(name, setting, from: text) { [type] in Self.value($0, as: type) }
    }

    private static func length(_ text: String) -> Int? {
        guard let length = Int(text), length >= 0 else { return nil }
        return length
    }

    private static func date(sinceReferenceDate text: String) -> JSONValue? {
        guard let seconds = ExactDecimal(Bytes(text)),
            let instant = Instant(
                seconds, digitsToMicroseconds: 6, epochSeconds: referenceDateSeconds)
        else { return nil }
        return JSONValue(instant.rfc3339)
    }

    private static func value(_ text: String, as type: AttributeType) -> JSONValue? {
        let json: Bytes? =
            switch type {
            case .boolean: booleans[text.lowercased()]
            case .integer, .double:
                JSONScanner.isCanonical(Bytes(text.trimmed)) ? Bytes(text.trimmed) : nil
            case .json, .binary, .file: nil
            default: Bytes(text).jsonString
            }
        guard let json, let value = type.read(json) else { return nil }
        return JSONValue(canonical: value.json)
    }
}
