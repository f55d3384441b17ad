import TidemarkBase
import TidemarkRoles

/// Checks the names in a rules file against a model, and turns them into original names.
///
/// An entity's rules also go to the entities that inherit from it, unless they have their own, since a hub knows no inheritance.
package struct RuleNames {
    private let model: Model
    private var faults: [String] = []

    /// The rules with original names. If a name is wrong, the error lists every such fault, and calls the file `name`.
    package static func resolve(_ book: RuleBook, in model: Model, name: String) throws(TidemarkError) -> RuleBook {
        var names = RuleNames(model: model)
        var resolved = book
        for (roleName, role) in book.roles.sorted(by: { $0.key < $1.key }) {
            resolved.roles[roleName]?.rules = names.rules(of: role, at: roleName)
        }
        guard names.faults.isEmpty else { throw RuleBook.error(for: names.faults, name: name) }
        return resolved
    }

    private mutating func rules(of role: Role, at rolePlace: String) -> [Bytes: [Rule]] {
        var byEntity: [Bytes: [Rule]] = [:]
        for (name, rules) in role.rules.sorted(by: { $0.key < $1.key }) where name != Role.otherEntities {
            let place = "\(rolePlace), \(name.string.excerpt)"
            guard let entity = model.entity(named: name) ?? model.entity(originallyNamed: name) else {
                note(unknown: name, "entity", among: model.entities.map(\.name), at: place)
                continue
            }
            if byEntity[entity.originalName] != nil { faults.append("\(place): it is \(entity.name) again. Keep one.") }
            byEntity[entity.originalName] = rules.map { rule($0, for: [entity], at: place) }
        }
        var resolved: [Bytes: [Rule]] = [:]
        for entity in model.entities where !entity.isAbstract {
            let lineage = sequence(first: entity, next: \.parent)
            resolved[entity.originalName] = lineage.lazy.compactMap { byEntity[$0.originalName] }.first
        }
        let others = model.entities.filter { !$0.isAbstract && resolved[$0.originalName] == nil }
        resolved[Role.otherEntities] = role.rules[Role.otherEntities]?.map { given in
            others.isEmpty ? given : rule(given, for: others, at: "\(rolePlace), *")
        }
        return resolved
    }

    private mutating func rule(_ given: Rule, for entities: [Entity], at place: String) -> Rule {
        var rule = given
        if let name = given.conditionProperty, let property = property(name, of: entities, at: "\(place), where") {
            rule.condition?.subject = .property(property.originalName)
            if case .constant(let json) = given.condition?.value {
                let stored = property.storedForm(of: json)
                rule.condition?.value = .constant(stored ?? json)
                if stored == nil {
                    faults.append(
                        "\(place), where: \(json.string.excerpt) can be no value of \(property.name). Correct it.")
                }
            }
            refuseIfSealed(property, at: "\(place), where")
            if property.spec.merge == .counter {
                faults.append(
                    "\(place), where: a hub does not add up the counter \(property.name). Use another attribute.")
            }
            if property.isMany || property.isOneToOne {
                let remedy = "Use an attribute, a many-to-one or @id."
                faults.append("\(place), where: the link of \(property.name) may lie in the other object. \(remedy)")
            }
        }
        if let name = given.retention?.attribute, let property = property(name, of: entities, at: "\(place), keep") {
            rule.retention?.attribute = property.originalName
            refuseIfSealed(property, at: "\(place), keep")
            if property.type != .date {
                faults.append("\(place), keep: \(property.name) is no date. Name one that is.")
            }
        }
        if case .listed(let names) = given.writable {
            let properties = names.sorted().compactMap { property($0, of: entities, at: "\(place), write") }
            rule.writable = .listed(Set(properties.map(\.originalName)))
        }
        return rule
    }

    private mutating func refuseIfSealed(_ property: Property, at place: String) {
        guard property.isSealed else { return }
        faults.append(
            #"\#(place): a hub cannot read the sealed \#(property.name). Give it "sealed": false, or use another."#)
    }

    /// The property that a name means in these entities or in those that inherit from them.
    private mutating func property(_ name: Bytes, of entities: [Entity], at place: String) -> Property? {
        let family = entities + entities.flatMap(\.family)
        let found = family.compactMap { $0.property(named: name) ?? $0.property(originallyNamed: name) }
        guard let first = found.first else {
            note(unknown: name, "property", among: family.flatMap(\.properties).map(\.name), at: place)
            return nil
        }
        if found.contains(where: { $0.originalName != first.originalName }) {
            faults.append("\(place): \(name.quoted) has several original names. Give each entity its own rule.")
        }
        return first
    }

    private mutating func note(unknown name: Bytes, _ noun: String, among known: [String], at place: String) {
        let hint = name.string.suggestion(among: known)
        let remedy = hint.isEmpty ? " Correct it, or publish a model that has it." : hint
        faults.append("\(place): the published model has no \(noun) \(name.quoted) there.\(remedy)")
    }
}

extension Property {
    /// The JSON that a device with this model writes for a value, which is what a `where` is compared with. Nil if the
    /// property cannot have it.
    func storedForm(of json: Bytes) -> Bytes? {
        guard let type, type != .json else { return json }
        let spellings = [json, json.isString ? json.unquoted : json.jsonString]
        return spellings.lazy.filter(JSONScanner.isCanonical).compactMap(reading).first?.json
    }
}

extension Assignment {
    /// The values as the model spells them, such as a UUID in lower case. It throws for one that could never match.
    package func spelled(as model: Model, under role: Role) throws(TidemarkError) -> Assignment {
        var spelled = self
        for (entity, rules) in role.rules.sorted(by: { $0.key < $1.key }) {
            for rule in rules {
                guard case .variable(let name) = rule.condition?.value, let given = values[name] else { continue }
                guard
                    let property = rule.conditionProperty.flatMap({
                        model.entity(originallyNamed: entity)?.property(originallyNamed: $0)
                    })
                else { continue }
                var list: [Bytes] = []
                for value in given {
                    guard let stored = property.storedForm(of: value.jsonString) else {
                        let cause = "\(value.quoted) can be no value of \(property.owner.name).\(property.name)"
                        throw TidemarkError(.invalidData, "\(cause), which $\(name) is compared with. Correct it.")
                    }
                    list.append(stored.asID ?? stored)
                }
                spelled.set([name: list])
            }
        }
        return spelled
    }
}
