import TidemarkBase

/// One model beside an earlier one. What is the same thing in both is decided by original names.
extension Model {
    /// This model, with the original names that `old` has for the same present names wherever this one gives none.
    /// So a file or a class need not repeat what the store found out when it first adopted them.
    package func inheritingOriginalNames(from old: Model?) throws(TidemarkError) -> Model {
        guard let old else { return self }
        var inherited = specs
        for (number, entity) in entities.enumerated() {
            inherited[number].originalName =
                entity.spec.originalName ?? old.entity(named: entity.presentName)?.spec.originalName
        }
        for (number, entity) in entities.enumerated() {
            // A property may have moved up from a descendant.
            let earlier = ([entity] + entity.family).compactMap {
                old.entity(originallyNamed: Bytes(inherited[$0.number].originalName ?? $0.name))
            }
            for (index, property) in entity.spec.properties.enumerated() where property.originalName == nil {
                let namesakes = earlier.lazy.compactMap { $0.property(named: Bytes(property.name)) }
                inherited[number].properties[index].originalName = namesakes.first?.spec.originalName
            }
        }
        if inherited == specs { return self }
        return try Model(inherited, name: "The model, with the store's original names,")
    }

    /// What `other` adds, removes, renames and changes.
    package func changes(to other: Model) -> [ModelChange] {
        var changes: [ModelChange] = []
        for old in entities where other.entity(originallyNamed: old.originalName) == nil {
            changes.append(.removesEntity(old.name))
        }
        for new in other.entities {
            if let old = entity(originallyNamed: new.originalName) {
                changes += old.ownChanges(to: new) + old.propertyChanges(to: new)
            } else {
                changes.append(.addsEntity(new.name))
            }
        }
        return changes
    }

    /// The changes in words, a line each.
    package func differences(to other: Model) -> [String] { changes(to: other).map(\.description) }
}

extension Entity {
    /// What changes in the entity's name and settings.
    fileprivate func ownChanges(to new: Entity) -> [ModelChange] {
        func differ(_ before: [[Property]], _ after: [[Property]]) -> Bool {
            before.map { $0.map(\.originalName) } != after.map { $0.map(\.originalName) }
        }
        var changes: [ModelChange] = []
        if name != new.name { changes.append(.renamesEntity(name, to: new.name)) }
        if differ([key], [new.key]) { changes.append(.changesEntity(new.name, .key)) }
        if differ(unique.map(\.properties), new.unique.map(\.properties)) {
            changes.append(.changesEntity(new.name, .uniqueLists))
        }
        if differ(indexes, new.indexes) { changes.append(.changesEntity(new.name, .indexes)) }
        if differ([searched], [new.searched]) { changes.append(.changesEntity(new.name, .search)) }
        if spec.isSealed != new.spec.isSealed { changes.append(.changesEntity(new.name, .sealing)) }
        if parent?.originalName != new.parent?.originalName || isAbstract != new.isAbstract {
            changes.append(.changesEntity(new.name, .inheritance))
        }
        return changes
    }

    /// What changes in the properties that the entity itself declares. Inherited ones are listed with their owner.
    fileprivate func propertyChanges(to new: Entity) -> [ModelChange] {
        var changes: [ModelChange] = []
        for before in properties where before.owner === self {
            let isRemoved = new.property(originallyNamed: before.originalName) == nil
            if isRemoved { changes.append(.removesProperty(before.name, entity: new.name)) }
        }
        for after in new.properties where after.owner === new {
            guard let before = property(originallyNamed: after.originalName) else {
                changes.append(.addsProperty(after.name, entity: new.name))
                continue
            }
            if before.name != after.name {
                changes.append(.renamesProperty(before.name, entity: new.name, to: after.name))
            }
            if before.type != after.type {
                changes.append(
                    .retypesProperty(after.name, entity: new.name, from: before.type, to: after.type))
            } else if before.namelessSpec != after.namelessSpec {
                changes.append(.changesProperty(after.name, entity: new.name))
            }
        }
        return changes
    }
}

extension Property {
    /// Its settings, in a form that no renaming changes.
    fileprivate var namelessSpec: PropertySpec {
        var bare = spec
        bare.name = ""
        bare.originalName = nil
        bare.target = spec.target.map { _ in target.originalName.string }
        bare.inverse = spec.inverse.map { _ in inverse.originalName.string }
        return bare
    }
}
