import TidemarkBase
import TidemarkMerge

/// Reads the JSON of a rules file. It goes on past a fault, so that one run names them all.
///
/// Whatever it does not know is a fault, since a misspelt `where` would otherwise open a whole entity to a role.
struct RulesReader {
    private enum Key: String, CaseIterable {
        case `where`, keep, create, delete, write
    }

    /// A token without a role is listed under one of these names.
    private static let reservedRoleNames: Set<String> = ["read-write", "read-only", "admin"]

    /// Each names its place, its cause and its remedy.
    private(set) var faults: [String] = []

    mutating func roles(inFile json: JSONValue) -> [String: Role] {
        let shape = #"{"roles": {"till": {"Sale": {…}}}}"#
        var roles: [String: Role] = [:]
        let members = members(of: json, at: "the file", like: shape)
        for (key, value) in members {
            guard key.lowercased() == "roles" else {
                note("\(key.quoted) is no part of a rules file. Write \(shape).", at: "the file")
                continue
            }
            for (name, rules) in self.members(of: value, at: "roles", like: #"{"till": {"Sale": {…}}}"#) {
                check(roleName: name)
                roles[name] = role(in: rules, at: name.excerpt)
            }
        }
        if members.isEmpty, faults.isEmpty { note("it has no 'roles'. Write \(shape).", at: "the file") }
        return roles
    }

    mutating func role(in json: JSONValue, at rolePlace: String) -> Role {
        var role = Role()
        for (entity, value) in members(of: json, at: rolePlace, like: #"{"Sale": {"create": true}}"#) {
            let place = "\(rolePlace), \(entity.excerpt)"
            let key = ObjectKey(entity: Bytes(entity), id: ObjectKey.publishedModel.id)
            if !key.isWithinLimits || key == .publishedModel {
                note("no entity can have this name. Correct it.", at: place)
            }
            guard let list = value.elements else {
                role.rules[key.entity] = [rule(in: value, at: place)]
                continue
            }
            role.rules[key.entity] = list.enumerated().map { rule(in: $1, at: "\(place), rule \($0 + 1)") }
        }
        return role
    }

    private mutating func check(roleName name: String) {
        if !(1...64).contains(name.utf8.count) || name.printable() != name {
            note("a role's name has 1 to 64 bytes and no control characters. Choose another.", at: name.quoted)
        } else if Self.reservedRoleNames.contains(name) {
            note("this is what a token without a role is called. Choose another name.", at: name)
        }
    }

    private mutating func rule(in json: JSONValue, at rulePlace: String) -> Rule {
        var rule = Rule()
        var seen: Set<Key> = []
        for (name, value) in members(of: json, at: rulePlace, like: #"{"write": true}, or {} to read only"#) {
            guard let key = Key(rawValue: name.lowercased()) else {
                let names = Key.allCases.map(\.rawValue)
                let hint = name.suggestion(among: names)
                let remedy = hint.isEmpty ? " Use \(names.joined(separator: ", "))." : hint
                note("\(name.quoted) is no part of a rule.\(remedy)", at: rulePlace)
                continue
            }
            let place = "\(rulePlace), \(key.rawValue)"
            if !seen.insert(key).inserted { note("it is given twice. Keep one.", at: place) }
            switch key {
            case .where: rule.condition = condition(in: value, at: place)
            case .keep: rule.retention = retention(in: value, at: place)
            case .create: rule.canCreate = flag(in: value, at: place)
            case .delete: rule.canDelete = flag(in: value, at: place)
            case .write: rule.writable = writable(in: value, at: place)
            }
        }
        return rule
    }

    private mutating func condition(in json: JSONValue, at place: String) -> Rule.Condition? {
        guard let (name, value) = onlyMember(of: json, at: place, like: #"{"shop": "$shop"}"#) else { return nil }
        let subject = Rule.Subject(name: name)
        guard value.json.asComparable != nil else {
            let remedy = #"Write a string, a number, true, false or "$name", and one rule for each constant."#
            note("\(value.description.excerpt) cannot be compared. \(remedy)", at: place)
            return nil
        }
        guard let text = value.string, text.hasPrefix("$") else {
            return Rule.Condition(subject: subject, value: .constant(value.json))
        }
        let rest = String(text.dropFirst())
        if rest.hasPrefix("$") { return Rule.Condition(subject: subject, value: .constant(JSONValue(rest).json)) }
        let isName = !rest.isEmpty && rest.allSatisfy { $0.isLetter || $0.isNumber || $0 == "_" || $0 == "-" }
        guard isName else {
            note("\(text.quoted) is no name of a token's value. Write $name, or $$ for a dollar sign.", at: place)
            return nil
        }
        return Rule.Condition(subject: subject, value: .variable(rest))
    }

    private mutating func retention(in json: JSONValue, at place: String) -> Rule.Retention? {
        guard let (name, value) = onlyMember(of: json, at: place, like: #"{"at": "30d"}"#) else { return nil }
        guard let text = value.string, let age = Age(text) else {
            note("\(value.description.excerpt) is no age. Write \(Age.expectation).", at: place)
            return nil
        }
        return Rule.Retention(attribute: Bytes(name), age: age)
    }

    private mutating func flag(in json: JSONValue, at place: String) -> Bool {
        if let flag = json.boolean { return flag }
        note("\(json.description.excerpt) is neither true nor false. Write one, without quotes.", at: place)
        return false
    }

    private mutating func writable(in json: JSONValue, at place: String) -> Rule.Writable {
        if let flag = json.boolean { return flag ? .all : .listed([]) }
        if let names = json.all(\.string) { return .listed(Set(names.map { Bytes($0) })) }
        note(#"\#(json.description.excerpt) is no list of properties. Write true, or ["stock"]."#, at: place)
        return .listed([])
    }

    private mutating func onlyMember(of json: JSONValue, at place: String, like example: String)
        -> (name: String, value: JSONValue)?
    {
        if let members = json.members, members.count == 1 { return members[0] }
        note("it must name exactly one property. Write it like \(example).", at: place)
        return nil
    }

    private mutating func members(of json: JSONValue, at place: String, like example: String)
        -> [(name: String, value: JSONValue)]
    {
        guard let members = json.members else {
            note("\(json.description.excerpt) is no JSON object. Write it like \(example).", at: place)
            return []
        }
        var seen: Set<Bytes> = []
        for member in members where !seen.insert(Bytes(member.name)).inserted {
            note("\(member.name.quoted) is given twice. Keep one.", at: place)
        }
        return members
    }

    private mutating func note(_ fault: String, at place: String) {
        faults.append("\(place): \(fault)")
    }
}
