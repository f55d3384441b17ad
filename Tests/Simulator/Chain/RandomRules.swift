import Oracle
import TestSupport
import Tidemark

/// Thinks up the rules of the role `till`, and writes them as a rules file.
enum RandomRules {
    static func make(for schema: Schema, _ random: inout SeededRandom) -> [String: [PlainRule]] {
        var rules: [String: [PlainRule]] = [:]
        for entity in schema.entities.map(\.name) + ["*"] where random.chance(entity == "*" ? 25 : 85) {
            rules[entity] = (0..<(random.chance(20) ? 2 : 1)).map { _ in rule(for: entity, in: schema, &random) }
        }
        return rules
    }

    /// The rules with those of one entity made anew.
    static func vary(_ rules: [String: [PlainRule]], for schema: Schema, _ random: inout SeededRandom)
        -> [String: [PlainRule]]
    {
        let entity = random.pick(schema.entities.map(\.name) + ["*"])
        var varied = rules
        varied[entity] = make(for: schema, &random)[entity]
        return varied
    }

    static func file(of rules: [String: [PlainRule]]) -> JSONValue {
        let entities = rules.sorted { $0.key < $1.key }.map { (name: $0.key, value: JSONValue($0.value.map(json))) }
        return ["roles": ["till": JSONValue(members: entities)]]
    }

    private static func rule(for entity: String, in schema: Schema, _ random: inout SeededRandom) -> PlainRule {
        let sides = schema.sides(of: entity).filter(\.isDeclared)
        var conditions: [PlainRule.Condition?] = [nil, nil, nil, .id("a"), .property("u", equals: "1")]
        conditions += Array(repeating: .shop, count: 10)
        conditions += sides.filter { !$0.isMany && !schema.isOneToOne($0) }.map { .property($0.name, equals: "a") }
        var rule = PlainRule()
        rule.condition = random.pick(conditions)
        rule.keepsAMonth = random.chance(45)
        rule.creates = random.chance(75)
        rule.deletes = random.chance(50)
        let properties = Schema.attributes + ["shop", "at"] + sides.map(\.name)
        rule.writes = random.chance(35) ? nil : Set(properties.filter { _ in random.chance(70) })
        return rule
    }

    private static func json(of rule: PlainRule) -> JSONValue {
        var members: [(name: String, value: JSONValue)] = []
        switch rule.condition {
        case .shop: members.append(("where", ["shop": "$shop"]))
        case .id(let id): members.append(("where", ["@id": JSONValue(id)]))
        case .property(let name, let value): members.append(("where", JSONValue(members: [(name, JSONValue(value))])))
        case nil: break
        }
        if rule.keepsAMonth { members.append(("keep", ["at": "30d"])) }
        if rule.creates { members.append(("create", true)) }
        if rule.deletes { members.append(("delete", true)) }
        members.append(("write", rule.writes.map { JSONValue($0.sorted().map { JSONValue($0) }) } ?? true))
        return JSONValue(members: members)
    }
}
