import TidemarkBase

/// What a token gains and loses when its role's rules change, in phrases such as "create Sale where shop is north".
package struct RightsDifference: Equatable, Sendable {
    package let gained: [String]
    package let lost: [String]

    package init(for assignment: Assignment, from old: Role?, to new: Role) {
        let before = Self.phrases(of: old ?? Role(), for: assignment)
        let after = Self.phrases(of: new, for: assignment)
        gained = after.subtracting(before).sorted()
        lost = before.subtracting(after).sorted()
    }

    package var isEmpty: Bool { gained.isEmpty && lost.isEmpty }

    private static func phrases(of role: Role, for assignment: Assignment) -> Set<String> {
        var phrases: Set<String> = []
        for (entity, rules) in role.rules {
            // Naming an entity takes it out of `*`, even with no rule.
            if rules.isEmpty, role.rules[Role.otherEntities] != nil { phrases.insert("no access to \(entity.string)") }
            for rule in rules {
                let objects = objects(of: entity, under: Permit(rule, for: assignment))
                let limit = rule.retention.map { " for \($0.age) after \($0.attribute.string)" } ?? ""
                phrases.insert("read \(objects)\(limit)")
                phrases.formUnion(actions(of: rule).map { "\($0) \(objects)" })
            }
        }
        return Set(phrases.map { $0.printable() })
    }

    private static func objects(of entity: Bytes, under permit: Permit) -> String {
        let name = entity == Role.otherEntities ? "any other entity" : entity.string
        guard let subject = permit.rule.condition?.subject else { return name }
        let values = permit.values.sorted().map(\.string).joined(separator: " or ")
        return "\(name) where \(subject.name) is \(values.isEmpty ? "a missing value" : values)"
    }

    private static func actions(of rule: Rule) -> [String] {
        var actions: [String] = []
        if rule.canCreate { actions.append("create") }
        if rule.canDelete { actions.append("delete") }
        switch rule.writable {
        case .all: actions.append("write all of")
        case .listed(let names): actions += names.map { "write \($0.string) of" }
        }
        return actions
    }
}
