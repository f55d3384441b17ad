import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Settles the names that a new model's entities and properties travel under in one store.
struct OriginalNames {
    private static let maxNamesCounted: Int = 10_000

    private let snapshot: Snapshot
    private let old: Model?
    private(set) var model: Model
    /// The stored names that were matched, a line each.
    private(set) var matches: [String] = []

    /// Throws if the model would part something from the name that its values have.
    init(for given: Model, in snapshot: Snapshot, matchingStoredNames: Bool) throws {
        self.snapshot = snapshot
        old = snapshot.model
        model = given
        if matchingStoredNames {
            try matchEntities()
            try matchProperties()
        }
        let refusals = try refusals()
        guard refusals.isEmpty else {
            throw TidemarkError(.model, (refusals + ["The store is unchanged."]).joined(separator: "\n"))
        }
    }

    // MARK: Matching

    /// Only what is new is matched, and only with names that no model declared, so every device with the same models
    /// renames alike.
    private mutating func matchEntities() throws {
        let sql = "SELECT name FROM tm_entities ORDER BY visible DESC, name"
        let stored = try snapshot.connection[sql].all { $0.bytes(0) }.filter(snapshot.hasObjects(originallyNamed:))
        var specs = model.specs
        let undeclared = stored.filter { old?.entity(originallyNamed: $0) == nil }
        let found = undeclared.compactMap { name in
            model.entity(matching: name.string).map { (name: name, entity: $0.entity, match: $0.match) }
        }
        for (name, entity, _) in found.sorted(by: { $0.match < $1.match }) {
            let isNew =
                !stored.contains(entity.originalName) && old?.entity(originallyNamed: entity.originalName) == nil
            guard isNew, !entity.isAbstract, specs[entity.number].originalName == nil else { continue }
            specs[entity.number].originalName = name.string
            matches.append("takes the stored \(name.quoted) as \(entity.name)")
        }
        if specs != model.specs { model = try Model(specs, name: "The model, with the stored names,") }
    }

    private mutating func matchProperties() throws {
        var specs = model.specs
        for root in model.entities where root.parent == nil {
            func isNew(_ property: Property) -> Bool {
                property.spec.originalName == nil
                    && !property.owner.family.contains { wasDeclared(property.originalName, in: $0) }
            }
            guard root.family.contains(where: { $0.properties.contains(where: isNew) }) else { continue }
            let stored = try root.family.flatMap { entity in try undeclaredNames(of: entity).map { (entity, $0) } }
            let found = stored.filter { !wasDeclared($1, in: $0) }.compactMap { entity, name in
                entity.property(matching: name.string).map { (name: name, property: $0.property, match: $0.match) }
            }
            var settled: Set<ObjectIdentifier> = []
            for (name, property, _) in found.sorted(by: { $0.match < $1.match })
            where isNew(property) && settled.insert(ObjectIdentifier(property)).inserted {
                let owner = property.owner
                guard !owner.family.contains(where: { $0.property(originallyNamed: name) != nil }),
                    let index = owner.spec.properties.firstIndex(where: { $0.name == property.name })
                else { continue }
                specs[owner.number].properties[index].originalName = name.string
                matches.append("takes the stored \(name.quoted) as \(owner.name).\(property.name)")
            }
        }
        if specs != model.specs { model = try Model(specs, name: "The model, with the stored names,") }
    }

    private func wasDeclared(_ name: Bytes, in entity: Entity) -> Bool {
        old?.entity(originallyNamed: entity.originalName)?.property(originallyNamed: name) != nil
    }

    /// The commonest first.
    private func undeclaredNames(of entity: Entity) throws -> [Bytes] {
        var counts: [Bytes: Int] = [:]
        for (table, filter) in try snapshot.tables(holding: entity.originalName) {
            try snapshot.connection["SELECT tm_extra FROM \(table.sqlName) WHERE \(filter) AND tm_extra IS NOT NULL"]
                .scan { row in
                    for field in try row.bytes(0).jsonFields() {
                        if let index = counts.index(forKey: field.name) {
                            counts.values[index] += 1
                        } else if counts.count < Self.maxNamesCounted {
                            counts[field.name.detached()] = 1
                        }
                    }
                    return true
                }
        }
        return counts.sorted { ($1.value, $0.key) < ($0.value, $1.key) }.map(\.key)
    }

    // MARK: Refusing

    /// A name under which this store has nothing may still change, so that a device can take over the fleet's names.
    private func refusals() throws -> [String] {
        var lines: Set<String> = []
        for before in old?.entities ?? [] {
            if let after = model.entity(originallyNamed: before.originalName) {
                lines.formUnion(try before.properties.compactMap { try refusal(for: $0, of: before, becoming: after) })
            } else if let heir = try heir(of: before) {
                lines.insert(Self.nameRefusal(heir.name, was: before.originalName, not: heir.originalName))
            }
        }
        return lines.sorted()
    }

    /// The entity that takes over an old one's present name without its original name.
    private func heir(of before: Entity) throws -> Entity? {
        if let renamed = model.entity(originallyNamed: before.presentName) { return renamed }
        guard try snapshot.hasObjects(originallyNamed: before.originalName) else { return nil }
        return model.entity(named: before.presentName)
    }

    private func refusal(for property: Property, of before: Entity, becoming after: Entity) throws -> String? {
        if let same = after.property(originallyNamed: property.originalName) {
            guard property.holdsLinks, same.type == nil, same.isMany != property.isMany else { return nil }
            let oldKind = property.isMany ? "to-many" : "to-one"
            let newKind = property.isMany ? "to-one" : "to-many"
            return "\(same.owner.name).\(same.name) is a \(oldKind) on every device that has the earlier model, "
                + "so it cannot become a \(newKind). Add the \(newKind) under a new name, "
                + "without an originalName or Renaming ID, and import the links into it."
        }
        var heir = after.property(originallyNamed: property.presentName)
        if heir == nil, let namesake = after.property(named: property.presentName),
            try hasCells(of: property, in: before)
        {
            heir = namesake
        }
        guard let heir else { return nil }
        return Self.nameRefusal("\(heir.owner.name).\(heir.name)", was: property.originalName, not: heir.originalName)
    }

    private static func nameRefusal(_ subject: String, was first: Bytes, not given: Bytes) -> String {
        "\(subject) travels as \(first.quoted), the first name that it had, and that cannot become \(given.quoted). "
            + "Write \"originalName\": \(first.jsonString). "
            + "To move the values instead, add something under a new name and import them into it."
    }

    private func hasCells(of property: Property, in entity: Entity) throws -> Bool {
        var isFound = false
        for (table, filter) in try snapshot.tables(holding: entity.originalName) where !isFound {
            try table.scan("WHERE \(filter)", []) { object in
                isFound = object.state.cells.contains { CellName.property(of: $0.name) == property.originalName }
                return !isFound
            }
        }
        return isFound
    }
}

extension Snapshot {
    /// The tables with objects that travel under a name, each with the condition that selects them.
    func tables(holding name: Bytes) throws -> [(table: ObjectTable, filter: String)] {
        guard let number = try entities.existingNumber(of: name) else { return [] }
        let loose = (looseTable, "tm_entity = \(number)")
        guard let entity = model?.concreteEntity(originallyNamed: name) else { return [loose] }
        return [(table(of: entity), "1"), loose]
    }
    fileprivate func hasObjects(originallyNamed name: Bytes) throws -> Bool {
        try tables(holding: name).contains {
            try connection.integer("SELECT 1 FROM \($0.table.sqlName) WHERE \($0.filter)") == 1
        }
    }
}
