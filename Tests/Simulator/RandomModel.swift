import TestSupport
import TidemarkCore

extension Model {
    /// Two to four entities, one perhaps inheriting, with a few relationships of any kind and rule.
    static func random(_ random: inout SeededRandom) throws -> Model {
        var entities = (0..<2 + random.below(3)).map { EntitySpec(name: "E\($0)") }
        if random.chance(20) { entities[entities.count - 1].parent = "E0" }
        for index in entities.indices where entities[index].parent == nil {
            entities[index].properties = ["x", "y", "u"].map { name in
                var attribute = PropertySpec(name: name)
                (attribute.type, attribute.isOptional) = (.integer, true)
                if name == "y" { attribute.defaultValue = 0 }
                return attribute
            }
            if random.chance(25) { entities[index].unique = [["u"]] }
        }
        for number in 0..<random.below(5) + 1 {
            let ends = [random.below(entities.count), random.below(entities.count)]
            let kinds = random.pick([
                [false, true], [false, true], [false, true], [false, false], [true, true], [false], [true],
            ])
            for (side, isMany) in kinds.enumerated() {
                var relationship = PropertySpec(name: "r\(number)\("ab".map { $0 }[side])")
                (relationship.target, relationship.isMany) = (entities[ends[1 - side]].name, isMany)
                relationship.inverse = side == 1 ? "r\(number)a" : nil
                relationship.isOptional = isMany || random.chance(90)
                relationship.isOrdered = isMany && random.chance(25)
                relationship.maxCount = isMany && random.chance(10) ? 2 : nil
                let isUsualSide = isMany && kinds == [false, true]
                relationship.onDelete =
                    isUsualSide || random.chance(35)
                    ? random.pick([.cascade, .cascade, .deny, .deny, .nullify, .noAction]) : .nullify
                entities[ends[side]].properties.append(relationship)
            }
        }
        return try Model(entities, name: "the random model")
    }

    /// A model that this one may have come from: with other names, types and rules, and without some relationships.
    func earlierVersion(_ random: inout SeededRandom) throws -> Model {
        let missing = (0..<5).filter { _ in random.chance(30) }.map { "r\($0)" }
        func renamed(_ name: String) -> String { name == "E1" ? "Old1" : name }
        let entities = specs.map { current in
            var entity = current
            (entity.name, entity.originalName, entity.unique) = (renamed(current.name), current.name, [])
            entity.properties = current.properties.filter { !missing.contains(where: $0.name.hasPrefix) }.map {
                current in
                var property = current
                property.target = current.target.map(renamed)
                if current.name == "x" { (property.name, property.originalName) = ("oldX", "x") }
                if current.name == "y" { (property.type, property.defaultValue) = (.string, nil) }
                if current.type == nil, random.chance(30) { property.onDelete = random.pick(DeleteRule.allCases) }
                return property
            }
            return entity
        }
        return try Model(entities, name: "the earlier model")
    }
}
