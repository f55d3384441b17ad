import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkRoles

/// A device with a role, as one request finds it.
struct Viewer {
    /// A smaller step back of the hub's clock is waited out, since hub processes never agree exactly.
    private static let toleratedClockStepSeconds: Double = 600

    let rights: Rights
    /// The time by which ages are measured. It never goes back while a device keeps its scope.
    let asOf: Instant
    /// The head at which the device began to pull its scope.
    let since: Int
    /// Whether the device has aged its objects by a time that the hub's clock has gone back from.
    let isAheadOfClock: Bool
    /// The term of what concerns this token alone.
    let ownTerm: Term
    /// Every term under which something may concern it.
    let terms: Set<Term>
    /// By the entity that its rules name, or by `Role.otherEntities`.
    private let termsByEntity: [Bytes: Set<Term>]

    init(_ rights: Rights, of grant: Grant, asking request: HubRequest, in space: String, at now: Instant) {
        self.rights = rights
        since = request.scope.since
        let claimed = request.scope.asOf ?? now
        let lead = Double(claimed.unixSeconds - now.unixSeconds)
        let isNear = abs(lead) <= Self.toleratedClockStepSeconds
        isAheadOfClock = rights.hasRetention && lead > 0 && !isNear
        // A comparison must see the objects that the device has, so it goes by the time of the device's last round.
        let usesClaim = isNear && (claimed > now || request.operation == .digest)
        asOf = usesClaim ? claimed : now

        var termsByEntity: [Bytes: Set<Term>] = [:]
        for (entity, permits) in rights.permitsByEntity {
            termsByEntity[entity] = Set(permits.flatMap { Self.terms(of: $0, for: entity, in: space) })
        }
        self.termsByEntity = termsByEntity
        ownTerm = Term(of: grant, in: space)
        terms = Set(termsByEntity.values.joined()).union([ownTerm, Facet.publishedModel.term(in: space)])
    }

    /// Whether an object that had this term matched the role by it. A term of `*` also covers entities that the role names.
    func isEntitled(to key: ObjectKey, by term: Term) -> Bool {
        if term == ownTerm { return true }
        let terms = termsByEntity[key.entity] ?? termsByEntity[Role.otherEntities] ?? []
        return terms.contains(term)
    }

    private static func terms(of permit: Permit, for entity: Bytes, in space: String) -> [Term] {
        let facet = Facet(entity: entity, subject: permit.rule.condition?.subject)
        guard facet.subject != nil else { return [facet.term(in: space)] }
        return permit.values.map { facet.term($0, in: space) }
    }
}
