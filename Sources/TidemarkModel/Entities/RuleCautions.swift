import TidemarkBase
import TidemarkRoles

/// What sound rules may do that their author does not expect, given the model. Each is a sentence for a person.
package struct RuleCautions {
    package private(set) var texts: [String] = []

    /// `book` has original names.
    package init(about book: RuleBook, in model: Model) {
        for (name, role) in book.roles.sorted(by: { $0.key < $1.key }) {
            if role.rules[Role.otherEntities] != nil, role.rules.count > 1 {
                texts.append(
                    "\(name): '*' also opens every entity that a later model adds, even a child of one that is named. "
                        + "Name such an entity in the rules before any device writes it.")
            }
            for entity in model.entities where !entity.isAbstract {
                for relationship in entity.relationships { check(relationship, of: entity, in: role, named: name) }
            }
        }
    }

    private mutating func check(_ relationship: Property, of entity: Entity, in role: Role, named name: String) {
        let own = role.rules(for: entity)
        let targets = relationship.target.family.map(role.rules(for:))
        guard !own.isEmpty else { return }
        let place = "\(name), \(entity.name).\(relationship.name)"
        let target = relationship.target.name
        let seesAllTargets = targets.allSatisfy { $0.contains { $0.condition == nil } }
        if relationship.isMany, relationship.inverse.isMany, !seesAllTargets {
            texts.append("\(place): it can hold the id of any \(target), also of one that the role may not see.")
        }
        let leavesChildren = targets.contains { !$0.isEmpty && !$0.contains(where: \.canDelete) }
        if relationship.spec.onDelete == .cascade, own.contains(where: \.canDelete), leavesChildren {
            texts.append(
                "\(place): the role may delete the \(entity.name) and not the \(target), which its devices show again "
                    + "once the deleted \(entity.name) has left them. Let it delete both.")
        }
    }
}

extension Role {
    fileprivate func rules(for entity: Entity) -> [Rule] {
        rules[entity.originalName] ?? rules[Self.otherEntities] ?? []
    }
}
