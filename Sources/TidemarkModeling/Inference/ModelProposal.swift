import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkModel

/// The entities that some observed records suggest.
///
/// It finds the entities first, then gives each its properties, and then gives each relationship an
/// inverse. Every name in the data is kept as an original name, so the model fits what is already
/// stored.
struct ModelProposal {
    /// A relationship that a field of the data holds.
    private struct Relationship {
        let owner: EntityDraft
        /// Its index among the owner's properties.
        let index: Int
        let target: EntityDraft
        /// Its links, as `FieldObservation.pairs` has them.
        let pairs: [UInt64: UInt64]?

        var spec: PropertySpec { owner.spec.properties[index] }

        func setInverse(_ name: String) { owner.spec.properties[index].inverse = name }

        /// Whether this is the other side of a one-to-many, with exactly the same links.
        func mirrors(_ other: Relationship) -> Bool {
            let leadsBack = owner === other.target && target === other.owner
            let hasSameLinks = pairs != nil && pairs == other.pairs
            return leadsBack && spec.isMany != other.spec.isMany && hasSameLinks
        }
    }

    /// How many of an entity's properties may come from fields. The rest is left for inverses.
    private static let maxFields: Int = Limits.declaredProperties - 200
    private static let maxNameBytes: Int = 200

    private var drafts: [EntityDraft] = []
    private var entityNames: UniqueNames = UniqueNames()
    /// The entity of each observation of nested records that has become one.
    private var draftOfNested: [ObjectIdentifier: EntityDraft] = [:]
    private var relationships: [Relationship] = []
    /// The fields that the user named as the key of the top-level records.
    private let chosenKey: [Bytes]

    var specs: [EntitySpec] { drafts.map(\.spec) }

    init(topLevel: [Bytes: RecordObservation], chosenKey: [Bytes]) {
        self.chosenKey = chosenKey
        for (original, records) in topLevel.sorted(by: { $0.key < $1.key }) {
            var name = Self.entityName(for: original)
            // Another entity's records would take this name for theirs.
            if topLevel[Bytes(name)] != nil, Bytes(name) != original { name += "Entity" }
            name = entityNames.claim(name)
            drafts.append(
                EntityDraft(name: name, original: original, records: records, isTopLevel: true))
        }
        for draft in drafts { addNestedEntities(in: draft.records[0], of: draft) }
        for draft in drafts { addProperties(to: draft) }
        for relationship in relationships where relationship.spec.inverse == nil {
            addInverse(of: relationship)
        }
    }

    // MARK: Entities

    private static func entityName(for original: Bytes) -> String {
        let lastPart = original.string.split(separator: ".").last.map(String.init) ?? ""
        return LooseName.singular(of: lastPart.identifier(capitalised: true))
    }

    /// Gives the objects that these records nest to an entity, new or known, where they can have
    /// one.
    private mutating func addNestedEntities(in records: RecordObservation, of owner: EntityDraft) {
        for (field, observation) in records.fields.sorted(by: { $0.key < $1.key }) {
            guard let nested = observation.nested, nested.canBeEntity,
                [observation].cardinality != nil
            else { continue }
            let name = Self.entityName(for: field)
            let draft: EntityDraft
            if let known = drafts.first(where: { $0.spec.name == name && canJoin(nested, to: $0) }) {
                draft = known
                draft.records.append(nested)
            } else {
                let unique = claimEntityName(name, nestedIn: owner)
                draft = EntityDraft(
                    name: unique, original: Bytes(unique), records: nested, isTopLevel: false)
                drafts.append(draft)
            }
            draftOfNested[ObjectIdentifier(nested)] = draft
            addNestedEntities(in: nested, of: draft)
        }
    }

    /// Whether an id means the same object in these nested records as in the entity's.
    private func canJoin(_ nested: RecordObservation, to draft: EntityDraft) -> Bool {
        let first = draft.records[0]
        guard first.keyNames == nested.keyNames else { return false }
        if draft.isTopLevel { return chosenKey.isEmpty && !first.hasOuterIDs }
        return first.agrees(with: nested)
    }

    /// A name that is taken gets the owner's as a prefix.
    private mutating func claimEntityName(_ name: String, nestedIn owner: EntityDraft) -> String {
        let isTaken = drafts.contains {
            $0.spec.name.lowercased() == name.lowercased() || $0.spec.originalName == name
        }
        guard isTaken else { return entityNames.claim(name) }
        return entityNames.claim((owner.spec.name + name).identifier(capitalised: true))
    }

    // MARK: Properties

    private mutating func addProperties(to draft: EntityDraft) {
        let key = draft.keyFields(chosenKey: chosenKey)
        func frequency(_ field: Bytes) -> Int {
            key.contains(field) ? .max : draft.valueCount(of: field)
        }
        // If there are too many fields, the rarest stay undeclared.
        let byFrequency = draft.fieldNames.sorted { frequency($0) > frequency($1) }
        let hasDecimalCommas = draft.fieldNames.contains { draft.observations(of: $0).types.usesDecimalComma }
        var lowercasedNames: Set<String> = []
        for field in byFrequency.prefix(Self.maxFields).sorted() {
            let name = field.string
            let isKey = key.contains(field)
            let isNameUsable =
                Self.isValidName(name) && lowercasedNames.insert(name.lowercased()).inserted
            if !isKey, addRelationship(for: field, isNameUsable: isNameUsable, to: draft) {
                continue
            }

            var attribute = PropertySpec(name: name)
            if !isNameUsable {
                attribute.name = draft.propertyNames.claim(name.identifier(capitalised: false))
            }
            attribute.originalName = name
            let types = draft.observations(of: field).types
            attribute.type = isKey ? types.bestForKey : types.best
            if hasDecimalCommas, types.mayGroupThousands { attribute.type = .string }
            if !isKey, draft.records.contains(where: { $0.oddIDFields.contains(field) }) { attribute.type = .json }
            attribute.isOptional = frequency(field) < draft.recordCount
            draft.spec.properties.append(attribute)
        }
        draft.spec.key = key.compactMap { field in
            draft.spec.properties.first { $0.originalName.map { Bytes($0) } == field }?.name
        }
    }

    private static func isValidName(_ name: String) -> Bool {
        name.isIdentifier && name.utf8.count <= maxNameBytes && !name.lowercased().hasPrefix("tm_")
    }

    // MARK: Relationships

    /// Declares a field as a relationship, or returns false if it is not one.
    private mutating func addRelationship(
        for field: Bytes, isNameUsable: Bool, to draft: EntityDraft
    ) -> Bool {
        let observations = draft.observations(of: field)
        guard let cardinality = observations.cardinality, !field.isUsualKeyName,
            let target = target(of: field, observations, in: draft),
            canBeIDs(observations, of: target)
        else { return false }
        let isMany = cardinality == .toMany
        let name = field.string
        var property = PropertySpec(name: name)
        property.originalName = name

        // The field `userId` becomes the relationship `user`.
        let stem = name.identifier(capitalised: false).replacing(/(Ids?|IDs?|Uuid)$/, with: "")
        let wanted = isMany ? LooseName.plural(of: LooseName.singular(of: stem)) : stem
        let hasIDSuffix = LooseName(name).withoutID != nil
        let matchesWanted = LooseName(name).distance(to: LooseName(wanted)) != nil
        if !isNameUsable || (hasIDSuffix && !matchesWanted) {
            property.name = draft.propertyNames.claim(wanted)
        }
        property.target = target.spec.name
        property.isMany = isMany
        property.isOrdered = isMany
        property.isOptional = true
        let pairs = observations.count == 1 ? observations[0].pairs : nil
        relationships.append(
            Relationship(
                owner: draft, index: draft.spec.properties.count, target: target, pairs: pairs))
        draft.spec.properties.append(property)
        return true
    }

    /// The entity that a field leads to: the one that it nests, that its format names, or that it
    /// is named after and has ids of.
    private func target(
        of field: Bytes, _ observations: [FieldObservation], in owner: EntityDraft
    ) -> EntityDraft? {
        let nested = observations.compactMap(\.nested).map { draftOfNested[ObjectIdentifier($0)] }
        if let first = nested.first { return nested.allSatisfy { $0 === first } ? first : nil }

        let linked = Set(observations.flatMap(\.linkedEntities))
        if linked.count > 1 { return nil }
        if let name = linked.first { return drafts.first { $0.spec.originalName == name.string } }

        let name = LooseName(field.string)
        let hasIDSuffix = name.withoutID != nil
        let names = [name, name.withoutID].compactMap { $0 }
        func isNamed(after draft: EntityDraft) -> Bool {
            if draft === owner { return names.contains(where: Self.meansParent) }
            return names.contains { $0.distance(to: LooseName(draft.spec.name)) != nil }
        }
        func hasIDs(of records: RecordObservation) -> Bool {
            // Where only a sample of the ids is known, a name such as `userId` is evidence enough.
            if hasIDSuffix, records.contents.count >= RecordObservation.maxSamples { return true }
            return observations.contains { $0.targets.contains { records.contents[$0] != nil } }
        }
        return drafts.first { draft in
            let usesChosenKey = draft.isTopLevel && !chosenKey.isEmpty
            return !usesChosenKey && isNamed(after: draft) && draft.records.contains(where: hasIDs)
        }
    }

    private static func meansParent(_ name: LooseName) -> Bool {
        name.distance(to: LooseName("parent")) == 0
    }

    /// Whether every id that a field holds has the type of the target's key.
    private func canBeIDs(_ observations: [FieldObservation], of target: EntityDraft) -> Bool {
        let key = target.keyFields(chosenKey: chosenKey)
        if key.isEmpty { return true }
        if key.count > 1 { return observations.allSatisfy(\.idTypes.isEmpty) }
        let keyType = target.observations(of: key[0]).types.bestForKey
        if keyType == .string { return true }
        return observations.allSatisfy { $0.idTypes.isEmpty || $0.idTypes.bestForKey == keyType }
    }

    /// Two fields are each other's inverse only if they hold exactly the same links.
    ///
    /// Any other inverse is made up, and is a to-many. A sample in which no label is on two issues
    /// does not prove that none ever is, and a to-one would then take the label from the first
    /// issue.
    private func addInverse(of relationship: Relationship) {
        let mirror = relationships.first { $0.spec.inverse == nil && $0.mirrors(relationship) }
        if let mirror {
            mirror.setInverse(relationship.spec.name)
            relationship.setInverse(mirror.spec.name)
            return
        }
        let owner = relationship.owner
        let target = relationship.target
        guard target.spec.properties.count < Limits.declaredProperties else { return }
        let isParentLink = owner === target && Self.meansParent(LooseName(relationship.spec.name))
        let noun = owner.spec.name.identifier(capitalised: false)
        let wanted = isParentLink ? "children" : LooseName.plural(of: noun)
        var inverse = PropertySpec(name: target.propertyNames.claim(wanted))
        inverse.target = owner.spec.name
        inverse.inverse = relationship.spec.name
        inverse.isMany = true
        inverse.isOptional = true
        target.spec.properties.append(inverse)
        relationship.setInverse(inverse.name)
    }
}
