import TidemarkBase

/// The roles of one space, as a rules file gives them. `docs/roles.md` describes the file.
package struct RuleBook: Equatable, Sendable {
    /// The limit on a rules file. A role's rules travel in the header of a message.
    package static let maxBytes: Int = 256 << 10

    package var roles: [String: Role] = [:]

    package init() {}

    /// Reads a rules file, which messages call `name`. If it is faulty, the error names every fault.
    package init(text: Bytes, name: String) throws(TidemarkError) {
        guard text.count <= Self.maxBytes else {
            throw TidemarkError(.invalidData, "\(name) is larger than \(Self.maxBytes >> 10) KiB. Use fewer rules.")
        }
        guard text.contains(where: { $0 > 0x20 }) else {
            throw TidemarkError(.invalidData, #"\#(name) is empty. Rules are {"roles": {"till": {"Sale": {…}}}}."#)
        }
        var scanner = JSONScanner(text)
        let json: Bytes
        do {
            json = try scanner.value()
            try scanner.end()
        } catch {
            throw error.error(in: text, named: name)
        }
        var reader = RulesReader()
        roles = reader.roles(inFile: JSONValue(canonical: json))
        guard reader.faults.isEmpty else { throw Self.error(for: reader.faults, name: name) }
    }

    /// The rules as a rules file. Equal rules have equal text.
    package var json: JSONValue {
        let members = roles.sorted { $0.key < $1.key }.map { (name: $0.key, value: $0.value.json) }
        return ["roles": JSONValue(members: members)]
    }

    /// One error for all the faults of a file.
    package static func error(for faults: [String], name: String) -> TidemarkError {
        let maxListed = 20
        var lines = ["\(name) has \(faults.count.counting("fault")), so the rules stay as they were."]
        lines += faults.prefix(maxListed).map { "  " + $0 }
        if faults.count > maxListed { lines.append("  And \((faults.count - maxListed).grouped) more.") }
        return TidemarkError(.invalidData, lines.joined(separator: "\n"))
    }
}

extension Role {
    /// The role as it stands in a rules file.
    package var json: JSONValue {
        let members = rules.sorted { $0.key < $1.key }.map { entity, list in
            (name: entity.string, value: list.count == 1 ? list[0].json : JSONValue(list.map(\.json)))
        }
        return JSONValue(members: members)
    }

    /// Reads what `json` wrote.
    init?(json: JSONValue) {
        var reader = RulesReader()
        self = reader.role(in: json, at: "")
        guard reader.faults.isEmpty else { return nil }
    }
}

extension Rule {
    /// The rule as it stands in a rules file.
    package var json: JSONValue {
        var members: [(name: String, value: JSONValue)] = []
        if let condition {
            members.append(("where", JSONValue(members: [(condition.subject.name, condition.value.json)])))
        }
        if let retention {
            let age = JSONValue(retention.age.description)
            members.append(("keep", JSONValue(members: [(retention.attribute.string, age)])))
        }
        if canCreate { members.append(("create", true)) }
        if canDelete { members.append(("delete", true)) }
        switch writable {
        case .all:
            members.append(("write", true))
        case .listed(let names):
            if !names.isEmpty { members.append(("write", JSONValue(names.sorted().map { JSONValue($0.string) }))) }
        }
        return JSONValue(members: members)
    }
}

extension Rule.Subject {
    /// How a rules file spells it.
    package var name: String {
        guard case .property(let name) = self else { return "@id" }
        return name.string
    }

    init(name: String) {
        self = name == Self.id.name ? .id : .property(Bytes(name))
    }
}

extension Rule.Condition.Value {
    /// A constant that starts with a dollar sign has it doubled.
    fileprivate var json: JSONValue {
        switch self {
        case .variable(let name):
            return JSONValue("$" + name)
        case .constant(let json):
            let value = JSONValue(canonical: json)
            guard let text = value.string, text.hasPrefix("$") else { return value }
            return JSONValue("$" + text)
        }
    }
}
