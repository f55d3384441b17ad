import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkModel

/// What the values of one field have looked like, both as an attribute and as a relationship.
final class FieldObservation {
    /// What a value would be as a relationship's.
    enum Form {
        case id, ids, object, objects, emptyArray
        /// A value that no relationship takes.
        case other
    }

    private static let maxTargets: Int = 100
    /// How many pairs are kept for a field that nothing marks as a link.
    private static let maxUnlikelyPairs: Int = 200

    /// How many values were not null.
    private(set) var count: Int = 0
    private(set) var types: TypeCandidates = TypeCandidates()
    /// The types of the ids that it holds, itself or in arrays.
    private(set) var idTypes: TypeCandidates = TypeCandidates()
    private(set) var forms: Set<Form> = []
    /// What the objects that it nests have looked like.
    private(set) var nested: RecordObservation?
    /// Up to two of the entities that the input's format says it leads to.
    private(set) var linkedEntities: Set<Bytes> = []
    /// The hashes of some of the ids that it may name.
    private(set) var targets: Set<UInt64> = []
    /// Its links, from the side that has one each: a record's target, or a member's owner.
    /// It is nil if there are too many, or if that side has several.
    private(set) var pairs: [UInt64: UInt64]? = [:]
    /// The number of the last record that had this field.
    var latestRecord: Int = 0
    private let isNamedAsLink: Bool

    init(name: Bytes) { isNamedAsLink = LooseName(name.string).withoutID != nil }

    func note(linkedEntity name: Bytes) {
        if linkedEntities.count < 2 { linkedEntities.insert(name.detached()) }
    }

    /// Takes in a value. `owner` is the hash of its record's id.
    func observe(_ json: Bytes, isCell: Bool, owner: UInt64?, budget: inout Int) throws {
        guard !json.isNull else { return }
        count += 1
        if isCell { types.narrow(byCell: json) } else { types.narrow(by: json) }
        guard !forms.contains(.other) else { return }
        let elements = try json.isArray ? json.jsonElements() : [json]
        if elements.isEmpty { forms.insert(.emptyArray) }
        var members: Set<UInt64> = []
        for element in elements {
            guard let target = try observeTarget(element, budget: &budget) else {
                return ruleOutRelationship()
            }
            // A relationship has each member once.
            let isRepeat = !members.insert(target).inserted
            if isRepeat, linkedEntities.isEmpty { return ruleOutRelationship() }

            if element.isObject {
                forms.insert(json.isArray ? .objects : .object)
            } else {
                forms.insert(json.isArray ? .ids : .id)
                narrowIDTypes(by: element)
            }
            if targets.count < Self.maxTargets { targets.insert(target) }
            if json.isArray {
                pair(target, with: owner, isLikelyLink: true)
            } else {
                let isLikelyLink = element.isObject || isNamedAsLink || !linkedEntities.isEmpty
                pair(owner, with: target, isLikelyLink: isLikelyLink)
            }
        }
    }

    /// Returns the hash of the id that a value is, or that it has as a nested object.
    private func observeTarget(_ element: Bytes, budget: inout Int) throws -> UInt64? {
        if element.isObject, nested == nil, budget > 0 {
            nested = RecordObservation()
            budget -= 1
        }
        guard element.isObject, let nested else { return element.asUsableID?.fingerprint }
        let fields = try element.jsonFields()
        guard fields.usualKey != nil else { return nil }
        return try nested.observe(fields, text: element, budget: &budget)
    }

    /// An id such as "7" counts as an integer, since it names the same object as 7.
    private func narrowIDTypes(by element: Bytes) {
        if let id = element.asID, id.asInteger != nil {
            idTypes.narrow(by: id)
        } else {
            idTypes.narrow(by: element)
        }
    }

    private func ruleOutRelationship() {
        forms = [.other]
        nested = nil
        targets = []
        pairs = nil
    }

    private func pair(_ one: UInt64?, with other: UInt64?, isLikelyLink: Bool) {
        let maxPairs = isLikelyLink ? RecordObservation.maxSamples : Self.maxUnlikelyPairs
        guard let one, let other, let pairCount = pairs?.count, pairCount < maxPairs else {
            pairs = nil
            return
        }
        if let earlier = pairs?.updateValue(other, forKey: one), earlier != other { pairs = nil }
    }
}

extension [FieldObservation] {
    /// The types that hold every value of all of these.
    var types: TypeCandidates {
        var types = TypeCandidates()
        for observation in self { types.merge(observation.types) }
        return types
    }

    /// The kind of relationship that all of these values fit, or nil if they fit neither.
    var cardinality: Cardinality? {
        let forms = Set(flatMap(\.forms))
        if forms.isEmpty { return nil }
        if forms.isSubset(of: [.id, .object]) { return .toOne }
        if forms.isSubset(of: [.ids, .objects, .emptyArray]) { return .toMany }
        return nil
    }
}

enum Cardinality {
    case toOne
    case toMany
}
