import TidemarkBase

/// The rules of one role, entity by entity. The rights of several rules for one entity add up.
package struct Role: Equatable, Sendable {
    /// In a rules file, this stands for every entity that is not named.
    package static let otherEntities: Bytes = "*"

    /// By the entity's original name, or by `otherEntities`.
    package var rules: [Bytes: [Rule]] = [:]

    /// The names for which a token with this role needs values.
    package var variables: Set<String> {
        var names: Set<String> = []
        for rule in rules.values.joined() {
            if case .variable(let name) = rule.condition?.value { names.insert(name) }
        }
        return names
    }
}

/// The role of a token, with the values that stand for `$name` in its rules.
package struct Assignment: Equatable, Sendable {
    /// These bound what a device's rights add to a message, and what a pull looks up in the hub's index.
    package static let maxValues: Int = 1000
    package static let maxBytes: Int = 64 << 10

    package var role: String
    /// By name. Each list is sorted, and has no value twice.
    package private(set) var values: [String: [Bytes]] = [:]

    package init(role: String, values: [String: [Bytes]] = [:]) {
        self.role = role
        set(values)
    }

    /// Replaces the values of these names, and keeps those of any other.
    package mutating func set(_ given: [String: [Bytes]]) {
        for (name, list) in given { values[name] = Set(list).sorted() }
    }

    /// The values as a JSON object of arrays.
    package var valuesJSON: JSONValue {
        let members = values.sorted { $0.key < $1.key }.map { name, list in
            (name: name, value: JSONValue(list.map { JSONValue($0.string) }))
        }
        return JSONValue(members: members)
    }

    /// The values as a person would type them, such as `shop=north user=7`.
    package var valuesText: String {
        let pairs = values.sorted { $0.key < $1.key }.flatMap { name, list in list.map { "\(name)=\($0.string)" } }
        return pairs.joined(separator: " ").printable()
    }

    package var json: JSONValue { ["role": JSONValue(role), "values": valuesJSON] }

    package init?(json: JSONValue) {
        guard let role = json["role"]?.string, let members = json["values"]?.members else { return nil }
        self.init(role: role)
        for (name, list) in members {
            guard let texts = list.all(\.string) else { return nil }
            set([name: texts.map { Bytes($0) }])
        }
    }
}
