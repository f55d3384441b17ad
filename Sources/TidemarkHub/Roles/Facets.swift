import TidemarkBase
import TidemarkHashing
import TidemarkMerge
import TidemarkRoles

/// An entry of the hub's index, such as "a Sale of this space whose shop is north". It is a hash of that.
typealias Term = Int

/// One thing that rules select objects by: an entity, and perhaps the subject of a `where`.
struct Facet: Hashable, Sendable {
    /// Every role reads the published model.
    static let publishedModel: Facet = Facet(entity: ObjectKey.publishedModel.entity, subject: nil)

    /// An original name, or `Role.otherEntities`. The latter stands for every entity here, since roles differ in which
    /// they name.
    let entity: Bytes
    let subject: Rule.Subject?

    /// The term of the objects that have this value.
    func term(_ value: Bytes = "", in space: String) -> Term {
        Term(hashing: [Bytes(space), entity, Bytes(subject?.name ?? ""), value])
    }
}

/// All that the rules of a space select objects by. The hub indexes each object under its terms for every one of them.
struct Facets: Sendable {
    let all: Set<Facet>
    private let byEntity: [Bytes: [Facet]]

    init(of book: RuleBook) {
        var facets: Set<Facet> = [.publishedModel]
        for (entity, rules) in book.roles.values.flatMap(\.rules) {
            for rule in rules { facets.insert(Facet(entity: entity, subject: rule.condition?.subject)) }
        }
        self.init(facets)
    }

    init(_ facets: Set<Facet>) {
        all = facets
        byEntity = Dictionary(grouping: facets, by: \.entity)
    }

    /// The terms of an object. Its state is only asked for if a facet has a subject.
    func terms(of key: ObjectKey, _ state: @autoclosure () throws -> ObjectState, in space: String) throws -> Set<Term>
    {
        let facets = byEntity[key.entity, default: []] + byEntity[Role.otherEntities, default: []]
        let cells = facets.contains { $0.subject != nil } ? try state() : ObjectState()
        var terms: Set<Term> = []
        for facet in facets {
            let values = facet.subject?.values(ofID: key.id, in: cells) ?? [""]
            for value in values { terms.insert(facet.term(value, in: space)) }
        }
        return terms
    }
}

extension Term {
    /// The term of what concerns one token alone. It goes by the hash, since a later token may take the name.
    init(of grant: Grant, in space: String) {
        self.init(hashing: [Bytes(space), grant.hash])
    }

    fileprivate init(hashing parts: [Bytes]) {
        var input: [UInt8] = []
        for part in parts { input.append(sized: part) }
        self = blake2b(input, length: 16).prefix(8).reduce(0) { $0 &<< 8 | Int($1) }
    }
}
