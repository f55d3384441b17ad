import Tidemark
import TidemarkModel

extension Model {
    /// Swift source for classes that give this model back.
    public var swiftSource: String { SwiftSourcePrinter(self).text }
}

/// Prints a model as subclasses of `ManagedObject`. Every text of the model becomes an escaped
/// literal.
private struct SwiftSourcePrinter {
    private static let swiftTypes: [AttributeType: String] = [
        .string: "String", .integer: "Int", .double: "Double", .decimal: "Decimal",
        .boolean: "Bool", .date: "Date", .uuid: "UUID", .url: "URL", .binary: "Data", .file: "FileReference",
        .json: "JSONValue",
    ]
    private static let exactJSONFunction: String =
        "private func exactJSON(_ text: String) -> JSONValue { (try? JSONValue(parsing: text)) ?? .null }\n"

    private let model: Model
    private let names: SwiftNames

    init(_ model: Model) {
        self.model = model
        names = SwiftNames(model)
    }

    var text: String {
        let classes = model.entities.map(declaration)
        var sections = ["import FoundationEssentials\nimport Tidemark\n"] + classes + [classList]
        if classes.contains(where: { $0.contains("exactJSON(") }) {
            sections.append(Self.exactJSONFunction)
        }
        return sections.joined(separator: "\n")
    }

    private var classList: String {
        var text = "/// For `PersistentContainer(for:)`.\n"
        text += "let modelClasses: [ManagedObject.Type] = [\n"
        for entity in model.entities { text += "    \(names[entity]).self,\n" }
        return text + "]\n"
    }

    private func declaration(of entity: Entity) -> String {
        var sections: [String] = []
        let options = options(of: entity).joined(separator: ", ")
        if !options.isEmpty {
            sections.append(
                "    override class var entityOptions: [EntityOption] { [\(options)] }\n")
        }
        let attributes = entity.ownProperties.filter { $0.type != nil }.map(attribute)
        let relationships = entity.ownProperties.filter { $0.type == nil }.map(relationship)
        let properties = (attributes + relationships).map { "    \($0)\n" }.joined()
        if !properties.isEmpty { sections.append(properties) }

        let hasSubclass = model.entities.contains { $0.parent === entity }
        let keyword = hasSubclass ? "class" : "final class"
        let superclass = entity.parent.map { names[$0] } ?? "ManagedObject"
        let body = sections.isEmpty ? "" : "\n" + sections.joined(separator: "\n")
        return "\(keyword) \(names[entity]): \(superclass) {\(body)}\n"
    }

    private func options(of entity: Entity) -> [String] {
        let spec = entity.spec
        var options = ArgumentList()
        if spec.isAbstract { options.add(".abstract") }
        if spec.isSealed { options.add(".sealed") }
        options.add("originalName", text: spec.originalName)
        let hasPlainID = spec.properties.contains {
            $0.name == "id" && $0.type != nil && !$0.isOptional
        }
        let defaultKey = hasPlainID ? ["id"] : []
        if entity.parent == nil, spec.key != defaultKey { options.add("key", texts: spec.key) }
        if !spec.search.isEmpty { options.add("search", texts: spec.search) }
        for columns in spec.unique { options.add("unique", texts: columns) }
        for columns in spec.indexes { options.add("index", texts: columns) }

        // Options that equal the superclass's would count as inherited, so the name sets them
        // apart.
        let overridesOptions = entity.parent != nil && !options.items.isEmpty
        guard names[entity] != entity.name || overridesOptions else { return options.items }
        return [".name(\(entity.name.debugDescription))"] + options.items
    }

    private func attribute(_ property: Property) -> String {
        let spec = property.spec
        let hasSwiftLiteral = [.string, .integer, .double, .boolean].contains(property.columnType)
        var arguments = ArgumentList()
        addNames(of: property, to: &arguments)
        if !hasSwiftLiteral { arguments.add("default", code: spec.defaultValue.map(Self.literal)) }
        arguments.add("min", code: spec.min.map(Self.literal))
        arguments.add("max", code: spec.max.map(Self.literal))
        arguments.add("minLength", code: spec.minLength?.description)
        arguments.add("maxLength", code: spec.maxLength?.description)
        arguments.add("pattern", text: spec.pattern)
        arguments.add("merge", code: spec.merge.map { ".\($0.rawValue)" })
        if let isSealed = spec.isSealed { arguments.add(isSealed ? ".sealed" : ".unsealed") }
        arguments.add("dateFormat", text: spec.dateFormat)
        arguments.add("decimalSeparator", code: spec.decimalSeparator?.debugDescription)
        if !spec.nullValues.isEmpty {
            arguments.add(
                "nullValues", code: spec.nullValues.map(Self.literal).joined(separator: ", "))
        }
        let type = (Self.swiftTypes[property.columnType] ?? "") + (spec.isOptional ? "?" : "")
        let line = "@Attribute\(arguments.parenthesized) \(variable(property)): \(type)"
        guard hasSwiftLiteral, let value = spec.defaultValue else { return line }
        return "\(line) = \(value.string?.debugDescription ?? value.description)"
    }

    private func relationship(_ property: Property) -> String {
        let spec = property.spec
        var arguments = ArgumentList()
        if let inverse = spec.inverse { arguments.add("inverse: \(inverse.debugDescription)") }
        if spec.onDelete != .nullify { arguments.add("onDelete: .\(spec.onDelete.rawValue)") }
        let canBeRequired = !spec.isMany || spec.minCount != nil
        if !spec.isOptional, canBeRequired { arguments.add(".required") }
        if spec.isOrdered { arguments.add(".ordered") }
        addNames(of: property, to: &arguments)
        arguments.add("minCount", code: spec.minCount?.description)
        arguments.add("maxCount", code: spec.maxCount?.description)
        let wrapper = spec.isMany ? "@ToMany" : "@ToOne"
        let target = names[property.target]
        let type = spec.isMany ? "[\(target)]" : "\(target)?"
        return "\(wrapper)\(arguments.parenthesized) \(variable(property)): \(type)"
    }

    private func addNames(of property: Property, to arguments: inout ArgumentList) {
        if names[property] != property.name { arguments.add("name", text: property.name) }
        arguments.add("originalName", text: property.spec.originalName)
        arguments.add("jsonKey", text: property.spec.jsonKey)
    }

    private func variable(_ property: Property) -> String {
        "var " + SwiftNames.escaped(names[property])
    }

    /// The code for a JSON value. Parsed text stands in where a literal would lose digits.
    private static func literal(_ value: JSONValue) -> String {
        if let text = value.string { return text.debugDescription }
        if value.isNull { return ".null" }
        if value.boolean != nil { return value.description }
        if let integer = value.integer, JSONValue(integer) == value { return value.description }
        if let double = value.double, JSONValue(double) == value, value.json.contains(run: ".") {
            return value.description
        }
        return "exactJSON(\(value.description.debugDescription))"
    }
}

/// The source of some arguments, most of which are options such as `.min(0)`.
private struct ArgumentList {
    private(set) var items: [String] = []

    /// The list in parentheses, or nothing if it is empty.
    var parenthesized: String { items.isEmpty ? "" : "(\(items.joined(separator: ", ")))" }

    mutating func add(_ code: String) { items.append(code) }

    /// Adds an option, unless its value is nil.
    mutating func add(_ option: String, code: String?) {
        if let code { add(".\(option)(\(code))") }
    }

    mutating func add(_ option: String, text: String?) { add(option, code: text?.debugDescription) }

    mutating func add(_ option: String, texts: [String]) {
        add(option, code: texts.map(\.debugDescription).joined(separator: ", "))
    }
}
