import TidemarkBase

/// Finds everything that is wrong with some entities, and brings the rest to one form, so that equal models print alike.
struct ModelChecker {
    /// The settings of an entity that list properties, by their names in a model file.
    private enum ListSetting: String {
        case key, unique, indexes, search
    }

    /// The entities and their properties, sorted by name, with canonical values and both sides of each inverse.
    private(set) var entities: [EntitySpec]
    /// What keeps the model from loading, in words that start with the place.
    private(set) var faults: [String] = []
    /// The faults that do not keep a model from loading. See `Model.refusePatternFaults`.
    private(set) var patternFaults: [String] = []

    init(_ declared: [EntitySpec]) {
        entities = declared.sorted { Bytes($0.name) < Bytes($1.name) }
        checkNames(entities.map { ($0.name, $0.originalName) }, in: "", reserved: ["tm_", "sqlite_"])
        for index in entities.indices {
            entities[index].properties.sort { Bytes($0.name) < Bytes($1.name) }
            if entities[index].originalName == entities[index].name { entities[index].originalName = nil }
        }
        for index in entities.indices {
            check(entities[index])
            for position in entities[index].properties.indices {
                var property = entities[index].properties[position]
                if property.originalName == property.name { property.originalName = nil }
                let place = "\(entities[index].name.excerpt).\(property.name.excerpt)"
                if let type = property.type {
                    let found = AttributeSettingsChecker(property, type: type)
                    property = found.attribute
                    faults += found.faults.map { "\(place): \($0)" }
                    patternFaults += found.patternFaults.map { "\(place): \($0)" }
                } else {
                    faults += pair(&property, of: entities[index]).map { "\(place): \($0)" }
                }
                entities[index].properties[position] = property
            }
        }
    }

    private func entity(named name: String?) -> EntitySpec? { entities.first { $0.name == name } }

    /// The entity and its ancestors, nearest first. A cycle is cut where it closes.
    private func lineage(of entity: EntitySpec) -> [EntitySpec] {
        var lineage = [entity]
        while let parent = self.entity(named: lineage[lineage.count - 1].parent),
            !lineage.contains(where: { $0.name == parent.name })
        {
            lineage.append(parent)
        }
        return lineage
    }

    /// Checks the names of the entities, with an empty prefix, or those of one entity's properties.
    private mutating func checkNames(
        _ names: [(name: String, original: String?)], in prefix: String, reserved: [String]
    ) {
        var byLowercasedName: [String: String] = [:]
        var byOriginalName: [Bytes: String] = [:]
        let maxBytes = Limits.entityNameBytes
        let areEntities = prefix.isEmpty
        for (name, original) in names {
            let place = prefix + name.excerpt
            let hasControlCharacters = name.printable() != name
            if !(1...maxBytes).contains(name.utf8.count) || hasControlCharacters {
                faults.append(
                    "\(prefix)\(name.quoted): a name has 1 to \(maxBytes) bytes and no control characters.")
            }
            if areEntities, let original, !(1...maxBytes).contains(original.utf8.count) {
                faults.append("\(place): its originalName must have 1 to \(maxBytes) bytes.")
            }
            if let start = reserved.first(where: name.lowercased().hasPrefix) {
                faults.append("\(place): names that start with \(start.quoted) are reserved. Rename it.")
            }
            if let twin = byLowercasedName.updateValue(name, forKey: name.lowercased()) {
                faults.append(
                    twin == name
                        ? "\(place): it is declared twice. Keep one."
                        : "\(place): it differs from \(twin.quoted) only by case, which SQLite ignores. Rename one.")
            } else if let twin = byOriginalName.updateValue(name, forKey: Bytes(original ?? name)) {
                faults.append(
                    "\(place): it has the same original name as \(twin.quoted). Give one another originalName.")
            }
        }
    }

    private mutating func check(_ entity: EntitySpec) {
        let lineage = lineage(of: entity)
        let place = entity.name.excerpt
        let properties = lineage.reversed().flatMap(\.properties)
        if let parent = entity.parent, self.entity(named: parent) == nil {
            let hint = parent.suggestion(among: entities.map(\.name))
            faults.append("\(place): its parent \(parent.quoted) is no entity.\(hint)")
        } else if lineage.last?.parent == entity.name {
            faults.append("\(place): it is its own ancestor. Remove a parent.")
        }
        checkNames(properties.map { ($0.name, $0.originalName) }, in: place + ".", reserved: ["tm_"])
        if properties.count > Limits.declaredProperties {
            faults.append("\(place): it has more than \(Limits.declaredProperties) properties.")
        }
        if entity.parent != nil, !entity.key.isEmpty {
            faults.append(
                "\(place): a family shares its ids, so only its topmost entity has a key. Move the key there.")
        }
        if !entity.key.isEmpty { check(entity.key, in: .key, among: properties, at: place) }
        for names in entity.unique { check(names, in: .unique, among: properties, at: place) }
        for names in entity.indexes { check(names, in: .indexes, among: properties, at: place) }
        if !entity.search.isEmpty { check(entity.search, in: .search, among: properties, at: place) }
        checkSealing(of: entity, lineage: lineage)
    }

    /// Nothing may stay readable by accident, so what cannot be sealed must say so.
    private mutating func checkSealing(of entity: EntitySpec, lineage: [EntitySpec]) {
        let key = lineage.flatMap(\.key)
        let sealsByDefault = lineage.contains(where: \.isSealed)
        for attribute in entity.properties where attribute.type != nil {
            let place = "\(entity.name.excerpt).\(attribute.name.excerpt)"
            if key.contains(attribute.name) {
                if attribute.isSealed == true {
                    faults.append(#"\#(place): a key is the object's id, which cannot be sealed. Remove its "sealed"."#)
                }
            } else if attribute.isSealed ?? sealsByDefault, attribute.merge == .counter || attribute.type == .file {
                faults.append(
                    #"\#(place): a \#(attribute.type == .file ? "file" : "counter") cannot be sealed. Give it "sealed": false."#
                )
            }
        }
        guard entity.isSealed, !lineage.dropFirst().contains(where: \.isSealed) else { return }
        for inherited in lineage.dropFirst().flatMap(\.properties)
        where inherited.type != nil && inherited.isSealed == nil && !key.contains(inherited.name) {
            let remedy = #"Give it "sealed": true or false where it is declared."#
            faults.append(
                "\(entity.name.excerpt): it is sealed, and inherits \(inherited.name.quoted), which is not. \(remedy)")
        }
    }

    /// Checks that a list names different properties, each of which has a column that the setting can use.
    private mutating func check(
        _ names: [String], in list: ListSetting, among properties: [PropertySpec], at place: String
    ) {
        let setting = list.rawValue.quoted
        if names.isEmpty || Set(names).count < names.count {
            faults.append("\(place): a list in \(setting) is empty, or names a property twice.")
        }
        for name in names {
            guard let property = properties.first(where: { $0.name == name }) else {
                let hint = name.suggestion(among: properties.map(\.name))
                faults.append("\(place): \(setting) names \(name.quoted), which it lacks.\(hint)")
                continue
            }
            if list == .key, property.merge != nil {
                faults.append("\(place): a key never changes, so \(name.quoted) cannot merge. Remove its \"merge\".")
            }
            if list == .key, property.type == .file {
                faults.append("\(place): the file \(name.quoted) cannot be part of a key. Choose another attribute.")
            }
            if list == .search, ![.string, .url, .json].contains(property.type) {
                faults.append(
                    "\(place): \(setting) takes attributes of the types string, url and json, and \(name.quoted) is none."
                )
                continue
            }
            let isRelationshipInKey = list == .key && property.type == nil
            if property.isMany || isRelationshipInKey {
                faults.append("\(place): \(setting) cannot use the relationship \(name.quoted).")
            }
        }
    }

    /// Checks a relationship against its other side. An inverse that only one side names is filled in on the other.
    private func pair(_ relationship: inout PropertySpec, of owner: EntitySpec) -> [String] {
        guard let name = relationship.target else { return [#"it needs "to", the entity that it leads to."#] }
        guard let target = entity(named: name) else {
            let hint = name.suggestion(among: entities.map(\.name))
            return ["it leads to \(name.quoted), which is no entity.\(hint)"]
        }
        var faults: [String] = []
        let hasCounts = relationship.minCount != nil || relationship.maxCount != nil
        if !relationship.isMany, relationship.isOrdered || hasCounts {
            faults.append(#"ordered, minCount and maxCount need "many": true."#)
        }
        if relationship.minCount ?? 0 > relationship.maxCount ?? .max {
            faults.append("its minCount is above its maxCount.")
        }
        // Without a minCount, a to-many may be empty either way.
        if relationship.isMany, relationship.minCount == nil { relationship.isOptional = false }
        let claimant = target.properties.first {
            $0.target == owner.name && $0.inverse == relationship.name
        }
        relationship.inverse = relationship.inverse ?? claimant?.name
        guard let inverseName = relationship.inverse else { return faults }
        let inverse = target.properties.first { $0.name == inverseName && $0.type == nil }
        let label = "\(target.name.excerpt).\(inverseName.excerpt)"
        if let inverse, inverse.target != owner.name {
            faults.append(
                "its inverse \(label) leads to \((inverse.target ?? "").quoted), not back to \(owner.name.quoted).")
        } else if let other = inverse?.inverse, other != relationship.name {
            faults.append(
                "its inverse \(label) names \(other.quoted) as its own inverse. Make the two name each other.")
        } else if inverse == nil {
            let hint = inverseName.suggestion(among: target.properties.filter { $0.type == nil }.map(\.name))
            faults.append("its inverse \(label) is no relationship that \(target.name.quoted) itself declares.\(hint)")
        }
        return faults
    }
}
