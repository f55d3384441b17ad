import TidemarkBase
import TidemarkMerge

/// Reads and writes the JSON form of a model. One table of settings serves both directions.
package struct ModelFile {
    /// One key of a JSON object, and where it goes in a `Spec`.
    private struct Setting<Spec> {
        let name: String
        /// What its value must look like, for a message.
        let expectation: String
        /// Puts a value in the spec, and returns whether it was of the right kind. Null unsets the setting.
        let read: (JSONValue, inout Spec) -> Bool
        /// Returns nil if the setting is unset, so that it is left out of the file.
        let write: (Spec) -> JSONValue?

        init<Value: Equatable>(
            _ name: String, _ path: WritableKeyPath<Spec, Value>, unset: Value, _ expectation: String,
            read: @escaping (JSONValue) -> Value?, write: @escaping (Value) -> JSONValue?
        ) {
            self.name = name
            self.expectation = expectation
            self.read = { json, spec in
                guard let value = json.isNull ? unset : read(json) else { return false }
                spec[keyPath: path] = value
                return true
            }
            self.write = { $0[keyPath: path] == unset ? nil : write($0[keyPath: path]) }
        }

        static func text(_ name: String, _ path: WritableKeyPath<Spec, String?>) -> Setting {
            Setting(
                name, path, unset: nil, "a string", read: { $0.string.map(Optional.some) },
                write: { JSONValue(orNull: $0) })
        }

        static func flag(_ name: String, _ path: WritableKeyPath<Spec, Bool>) -> Setting {
            Setting(name, path, unset: false, "true or false", read: \.boolean, write: { JSONValue($0) })
        }

        static func count(_ name: String, _ path: WritableKeyPath<Spec, Int?>) -> Setting {
            Setting(
                name, path, unset: nil, "a whole number from 0",
                read: { json in
                    guard let count = ExactDecimal(json.json)?.integer, count >= 0 else { return nil }
                    return .some(count)
                },
                write: { JSONValue(orNull: $0) })
        }

        static func value(_ name: String, _ path: WritableKeyPath<Spec, JSONValue?>) -> Setting {
            Setting(name, path, unset: nil, "a value", read: { .some($0) }, write: { $0 })
        }

        static func lists(_ name: String, _ path: WritableKeyPath<Spec, [[String]]>) -> Setting {
            Setting(
                name, path, unset: [], #"lists of properties, such as [["name"]]"#,
                read: { $0.all { $0.all(\.string) } },
                write: { JSONValue($0.map { JSONValue($0.map { JSONValue($0) }) }) })
        }
    }

    /// The keys of an entity that hold its properties.
    private enum Section: String, CaseIterable {
        case attributes, relationships

        init(of property: PropertySpec) { self = property.type == nil ? .relationships : .attributes }
    }

    private let entitySettings: [Setting<EntitySpec>] = [
        .text("originalName", \.originalName),
        .text("parent", \.parent),
        .flag("abstract", \.isAbstract),
        .flag("sealed", \.isSealed),
        Setting(
            "key", \.key, unset: [], "an attribute's name, or a list of them",
            read: { $0.string.map { [$0] } ?? $0.all(\.string) },
            write: { $0.count == 1 ? JSONValue($0[0]) : JSONValue($0.map { JSONValue($0) }) }),
        .lists("unique", \.unique), .lists("indexes", \.indexes),
        Setting(
            "search", \.search, unset: [], #"a list of attributes, such as ["name"]"#,
            read: { $0.string.map { [$0] } ?? $0.all(\.string) },
            write: { JSONValue($0.map { JSONValue($0) }) }),
    ]

    private let attributeSettings: [Setting<PropertySpec>] = [
        Setting(
            "type", \.type, unset: nil, "one of " + AttributeType.allCases.map(\.rawValue).joined(separator: ", "),
            read: { $0.string.flatMap(AttributeType.init).map(Optional.some) },
            write: { JSONValue(orNull: $0?.rawValue) }),
        .flag("optional", \.isOptional),
        .value("default", \.defaultValue),
        .value("min", \.min),
        .value("max", \.max),
        .count("minLength", \.minLength),
        .count("maxLength", \.maxLength),
        .text("pattern", \.pattern),
        Setting(
            "merge", \.merge, unset: nil, "one of " + MergeStrategy.allCases.map(\.rawValue).joined(separator: ", "),
            read: { $0.string.flatMap(MergeStrategy.init).map(Optional.some) },
            write: { JSONValue(orNull: $0?.rawValue) }),
        Setting(
            "sealed", \.isSealed, unset: nil, "true or false", read: { $0.boolean.map(Optional.some) },
            write: { $0.map { JSONValue($0) } }),
        .text("originalName", \.originalName),
        .text("jsonKey", \.jsonKey),
        .text("dateFormat", \.dateFormat),
        .text("decimalSeparator", \.decimalSeparator),
        Setting("nullValues", \.nullValues, unset: [], "a list of values", read: \.elements, write: { JSONValue($0) }),
    ]

    private let relationshipSettings: [Setting<PropertySpec>] = [
        .text("to", \.target),
        .text("inverse", \.inverse),
        .flag("many", \.isMany),
        .flag("ordered", \.isOrdered),
        .flag("optional", \.isOptional),
        .count("minCount", \.minCount),
        .count("maxCount", \.maxCount),
        Setting(
            "onDelete", \.onDelete, unset: .nullify,
            "one of " + DeleteRule.allCases.map(\.rawValue).joined(separator: ", "),
            read: { $0.string.flatMap(DeleteRule.init) }, write: { JSONValue($0.rawValue) }),
        .text("originalName", \.originalName), .text("jsonKey", \.jsonKey),
    ]

    /// What `read` could not take, in words that start with the place.
    private(set) var faults: [String] = []

    package init() {}

    // MARK: Reading

    /// What can be read of the entities. The rest is in `faults`.
    mutating func read(_ fields: [Field]) -> [EntitySpec] {
        for field in fields where field.name != "entities" && field.name != "$schema" {
            faults.append(
                "\(field.name.quoted) is no part of a model.\(field.name.string.suggestion(among: ["entities"]))")
        }
        guard fields.count(where: { $0.name == "entities" }) == 1, let entities = fields["entities"] else {
            faults.append(#"A model has one "entities": {"Name": {"attributes": {…}}}."#)
            return []
        }
        return members(of: JSONValue(canonical: entities), at: "entities").map { entity($0.name, $0.value) }
    }

    private mutating func entity(_ name: String, _ json: JSONValue) -> EntitySpec {
        var entity = EntitySpec(name: name)
        let given = members(of: json, at: name.excerpt)
        let settings = given.filter { Section(rawValue: $0.name) == nil }
        let sectionNames = Section.allCases.map(\.rawValue)
        apply(settings, entitySettings, to: &entity, at: name.excerpt, alsoKnown: sectionNames)
        for (key, properties) in given {
            guard let section = Section(rawValue: key) else { continue }
            for (property, json) in members(of: properties, at: "\(name.excerpt).\(key)") {
                let place = "\(name.excerpt).\(property.excerpt)"
                switch section {
                case .attributes: entity.properties.append(attribute(property, json, at: place))
                case .relationships: entity.properties.append(relationship(property, json, at: place))
                }
            }
        }
        return entity
    }

    /// Reads an object of settings, or the short form `"type"` or `"type?"`.
    private mutating func attribute(_ name: String, _ json: JSONValue, at place: String) -> PropertySpec {
        var attribute = PropertySpec(name: name)
        var given = json.string == nil ? members(of: json, at: place) : [(name: "type", value: json)]
        if let index = given.firstIndex(where: { $0.name == "type" }) {
            if let type = given[index].value.string, type.hasSuffix("?") {
                given[index].value = JSONValue(String(type.dropLast()))
                attribute.isOptional = true
            }
        }
        let faultCount = faults.count
        apply(given, attributeSettings, to: &attribute, at: place)
        if attribute.type == nil, faults.count == faultCount { faults.append(#"\#(place): it needs a "type"."#) }
        // With any type it stays an attribute, so the checker does not also report it as a faulty relationship.
        attribute.type = attribute.type ?? .json
        return attribute
    }

    private mutating func relationship(_ name: String, _ json: JSONValue, at place: String) -> PropertySpec {
        var relationship = PropertySpec(name: name)
        apply(members(of: json, at: place), relationshipSettings, to: &relationship, at: place)
        return relationship
    }

    /// The members of an object. Null has none, and anything else is a fault.
    private mutating func members(of json: JSONValue, at place: String) -> [(name: String, value: JSONValue)] {
        if json.members == nil, !json.isNull {
            faults.append("\(place): expected an object, found \(json.description.excerpt).")
        }
        return json.members ?? []
    }

    /// Puts each given setting in `spec`. A misspelled name is compared with the settings and with `alsoKnown`.
    private mutating func apply<Spec>(
        _ given: [(name: String, value: JSONValue)], _ settings: [Setting<Spec>], to spec: inout Spec, at place: String,
        alsoKnown: [String] = []
    ) {
        var seen: Set<String> = []
        for (name, value) in given {
            guard let setting = settings.first(where: { $0.name == name }) else {
                let hint = name.suggestion(among: settings.map(\.name) + alsoKnown)
                faults.append("\(place): \(name.quoted) is no setting here.\(hint)")
                continue
            }
            if !seen.insert(name).inserted { faults.append("\(place): \(name.quoted) is set twice. Keep one.") }
            if !setting.read(value, &spec) {
                faults.append(
                    "\(place): \(name.quoted) takes \(setting.expectation), not \(value.description.excerpt).")
            }
        }
    }

    // MARK: Writing

    /// The text of a model file, with one property a line.
    package func text(of entities: [EntitySpec]) -> String {
        func block(_ lines: [String], indent: String) -> String {
            if lines.isEmpty { return "{}" }
            let body = lines.map { "\(indent)  \($0)" }.joined(separator: ",\n")
            return "{\n\(body)\n\(indent)}"
        }
        func lines<Spec>(_ spec: Spec, _ settings: [Setting<Spec>]) -> [String] {
            settings.compactMap { setting in setting.write(spec).map { "\"\(setting.name)\": \($0)" } }
        }
        func line(_ property: PropertySpec) -> String {
            let settings = lines(property, property.type == nil ? relationshipSettings : attributeSettings)
            let hasShortForm = settings.count == (property.isOptional ? 2 : 1)
            if let type = property.type, hasShortForm {
                return "\(JSONValue(property.name)): \"\(type.rawValue)\(property.isOptional ? "?" : "")\""
            }
            return "\(JSONValue(property.name)): {\(settings.joined(separator: ", "))}"
        }
        let blocks = entities.map { entity in
            var members = lines(entity, entitySettings)
            for section in Section.allCases {
                let properties = entity.properties.filter { Section(of: $0) == section }
                guard !properties.isEmpty else { continue }
                members.append("\"\(section.rawValue)\": " + block(properties.map(line), indent: "      "))
            }
            return "\(JSONValue(entity.name)): " + block(members, indent: "    ")
        }
        return block(["\"entities\": " + block(blocks, indent: "  ")], indent: "")
    }
}
