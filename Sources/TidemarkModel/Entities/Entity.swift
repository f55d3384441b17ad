import TidemarkBase

/// A checked entity, with what it inherits. Whoever holds one must hold its model, which breaks the cycles between
/// entities when it goes. It is `Sendable` because nothing changes it in between.
package final class Entity: @unchecked Sendable {
    package let name: String
    /// The name as bytes.
    package let presentName: Bytes
    /// The name that it travels under.
    package let originalName: Bytes
    /// Its index in its model's entities.
    package let number: Int
    package let spec: EntitySpec
    package private(set) var parent: Entity?
    /// Itself and its descendants, without the abstract ones, by original name.
    package private(set) var family: [Entity] = []
    /// By slot: inherited ones first, so a property has one slot in the whole family.
    package private(set) var properties: [Property] = []
    /// What an object shows that has no cells.
    package private(set) var defaultColumns: ColumnValues = ColumnValues()
    /// The attributes and to-ones, by original name, which is the order of an object's cells.
    package private(set) var columns: [Property] = []
    /// Its relationships, and an implicit inverse for each that leads here without one.
    package private(set) var relationships: [Property] = []
    /// The attributes whose values make an object's id. It is empty if ids are arbitrary.
    package private(set) var key: [Property] = []
    /// Each unique list, with the entity whose family it spans.
    package private(set) var unique: [(scope: Entity, properties: [Property])] = []
    /// The lists of properties to index, inherited ones included.
    package private(set) var indexes: [[Property]] = []
    /// The attributes whose words are indexed, inherited ones included.
    package private(set) var searched: [Property] = []
    private var byName: [Bytes: Property] = [:]
    private var byOriginalName: [Bytes: Property] = [:]

    private init(_ spec: EntitySpec, number: Int) {
        self.spec = spec
        self.number = number
        name = spec.name
        presentName = Bytes(spec.name)
        originalName = Bytes(spec.originalName ?? spec.name)
    }

    package var isAbstract: Bool { spec.isAbstract }
    /// Whether it or an ancestor is declared sealed.
    package var sealsByDefault: Bool { spec.isSealed || parent?.sealsByDefault == true }
    /// Its topmost ancestor, or itself.
    package var root: Entity { parent?.root ?? self }

    /// The key attribute whose column is the id itself.
    package private(set) var idAttribute: Property?

    /// Whether every text is an id just as it is written, because there is no key or the key is one string.
    package private(set) var takesAnyID: Bool = true

    /// Whether a check of one object depends on others.
    package private(set) var hasChecksAcrossObjects: Bool = false
    /// Whether it has a sealed attribute, or would seal a new one.
    package private(set) var hasSealedAttributes: Bool = false
    /// Whether a new object can be judged and shown from its own cells and the visibility of its targets, but for its unique lists.
    package private(set) var canBePlain: Bool = false

    /// Whether it declares a to-many whose members hold the link.
    package private(set) var hasMembersByToOne: Bool = false

    package func property(named name: Bytes) -> Property? { byName[name] }
    package func property(originallyNamed name: Bytes) -> Property? { byOriginalName[name] }

    /// Whether `other` is this entity or one of its ancestors.
    package func descends(from other: Entity) -> Bool {
        if self === other { return true }
        guard let parent else { return false }
        return parent.descends(from: other)
    }
    package func objectID(_ id: Bytes) -> ObjectID { ObjectID(PresentKey(entity: presentName, id: id)) }

    /// Makes the entities of specs that have passed the checker.
    static func link(_ specs: [EntitySpec]) -> [Entity] {
        let entities = specs.enumerated().map { Entity($1, number: $0) }
        let named = Dictionary(entities.map { ($0.name, $0) }) { $1 }
        for entity in entities { entity.parent = entity.spec.parent.flatMap { named[$0] } }
        // Each entity copies from its parent, so parents go first.
        for entity in entities.sorted(by: { $0.depth < $1.depth }) { entity.inherit(among: entities) }
        for entity in entities { entity.linkRelationships(among: entities, named: named) }
        for entity in entities { entity.deriveTraits() }
        return entities
    }

    private var depth: Int { parent.map { $0.depth + 1 } ?? 0 }

    /// Gives each relationship that this entity declares its target and inverse, and lists both where they apply.
    private func linkRelationships(among entities: [Entity], named: [String: Entity]) {
        for property in properties where property.owner === self {
            guard let targetName = property.spec.target, let target = named[targetName] else { continue }
            let declared = property.spec.inverse.flatMap { target.byName[Bytes($0)] }
            let inverse = declared ?? Property(implicitInverseOf: property, on: target)
            property.link = (target, inverse)
            for member in entities {
                if member.descends(from: self) { member.relationships.append(property) }
                if declared == nil, member.descends(from: target) {
                    member.relationships.append(inverse)
                }
            }
        }
    }

    /// Works out the answers that need every relationship to be linked.
    private func deriveTraits() {
        hasChecksAcrossObjects = !unique.isEmpty || relationships.contains(where: \.hasCounts)
        hasMembersByToOne = properties.contains { $0.isMany && $0.inverse.isToOne }
        hasSealedAttributes = sealsByDefault || properties.contains(where: \.isSealed)
        canBePlain = !relationships.contains(where: \.hasCounts) && !hasSealedAttributes
    }

    /// Puts together its parent's properties and settings and its own.
    private func inherit(among entities: [Entity]) {
        family = entities.filter { $0.descends(from: self) && !$0.isAbstract }
        family.sort { $0.originalName < $1.originalName }
        properties = parent?.properties ?? []
        for property in spec.properties {
            properties.append(
                Property(property, owner: self, slot: properties.count, isKey: spec.key.contains(property.name)))
        }
        columns = properties.filter { !$0.isMany }.sorted { $0.originalName < $1.originalName }
        defaultColumns = ColumnValues(properties.map(\.defaultValue.column))
        byName = Dictionary(properties.map { ($0.presentName, $0) }) { $1 }
        byOriginalName = Dictionary(properties.map { ($0.originalName, $0) }) { $1 }
        func resolve(_ names: [String]) -> [Property] { names.compactMap { byName[Bytes($0)] } }
        key = parent?.key ?? resolve(spec.key)
        let hasOneTextKey = key.count == 1 && [.string, .uuid, .url].contains(key[0].type)
        idAttribute = hasOneTextKey ? key[0] : nil
        takesAnyID = key.isEmpty || idAttribute?.type == .string
        // The key is unique by itself, so a list that repeats it needs no check.
        let ownUnique = spec.unique.filter { $0 != root.spec.key }
        unique = (parent?.unique ?? []) + ownUnique.map { (self, resolve($0)) }
        searched = (parent?.searched ?? []) + resolve(spec.search)
        indexes = (parent?.indexes ?? []) + spec.indexes.map(resolve)
    }

    /// Breaks the reference cycles, so that the entities are freed with their model.
    func unlink() {
        for relationship in relationships { relationship.link = nil }
        family = []
        unique = []
    }
}

extension Entity {
    /// The id that these values of the key attributes give.
    package func id(ofKey values: [AttributeType.Value]) -> Bytes {
        .id(ofParts: values.map { $0.json.asID ?? $0.json })
    }

    /// The values of the key attributes that an id stands for, or nil if it stands for none.
    package func keyValues(of id: Bytes) -> [AttributeType.Value]? {
        if let type = idAttribute?.type { return type.read(id.jsonString).map { [$0] } }
        var parts = [id]
        if key.count != 1 { parts = (try? id.jsonElements())?.compactMap(\.asID) ?? [] }
        guard parts.count == key.count else { return nil }
        let values = zip(key, parts).compactMap { Self.value(of: $0, inID: $1) }
        return values.count == key.count ? values : nil
    }

    /// Reads one part of an id, in which a string stands without its quotes. A key's value is never null.
    private static func value(of attribute: Property, inID text: Bytes) -> AttributeType.Value? {
        guard let type = attribute.type else { return nil }
        let mayBeUnquoted =
            switch type {
            case .integer, .double, .boolean: true
            case .json: !text.isString
            default: false
            }
        let json = mayBeUnquoted && JSONScanner.isCanonical(text) ? text : text.jsonString
        guard let value = type.read(json), !value.column.isNull else { return nil }
        return value
    }

    /// Whether an object could have this id, just as it is written.
    package func isCanonical(id: Bytes) -> Bool {
        guard (1...Limits.idBytes).contains(id.count) else { return false }
        if takesAnyID { return true }
        guard let values = keyValues(of: id) else { return false }
        return self.id(ofKey: values) == id
    }

    /// The one spelling of an id, such as a UUID's in lower case.
    package func canonicalID(_ id: Bytes) -> Bytes {
        guard !takesAnyID, let values = keyValues(of: id) else { return id }
        return self.id(ofKey: values)
    }
}
