import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkRoles

/// Holds one transaction's local writes to the rights that the store last heard of, so that a forbidden write fails at once.
///
/// The hub judges an object by all that a push changes, while a transaction may write it in several steps. So an object
/// that the transaction has created is judged as new at every step, and one that it has handed over by the rules that it
/// matched at first.
final class Permissions {
    let rights: Rights
    let isUnrestricted: Bool
    private let isSeeding: Bool
    private let snapshot: Snapshot
    private let clock: WriteClock
    private let checker: ConstraintChecker
    /// The rules that each object matched before this transaction took it out of one.
    private var matchedAtFirst: [ObjectKey: [Permit]] = [:]
    /// New objects that do not match yet, and that a later step may complete.
    private var incomplete: Set<ObjectKey> = []

    init(rights: Rights, isSeeding: Bool, snapshot: Snapshot, clock: WriteClock, checker: ConstraintChecker) {
        self.rights = rights
        isUnrestricted = rights.isUnrestricted
        self.isSeeding = isSeeding
        self.snapshot = snapshot
        self.clock = clock
        self.checker = checker
    }

    // MARK: Asking first

    /// Whether the rights allow what has been changed in an object since it was loaded.
    func allow(_ object: StoredObject) throws -> Bool {
        try rights.isUnrestricted || objection(to: object) == nil
    }

    func allowDeleting(_ loaded: StoredObject) throws -> Bool {
        guard !rights.isUnrestricted else { return true }
        var object = loaded
        object.state.mark(CellName.deleted, at: try clock.stamp(over: object))
        return try allow(object)
    }

    /// Whether one of the role's rules has this very link as its `where`.
    func selects(by link: Link, of source: ObjectKey) -> Bool {
        rights.permits(for: source.entity).contains { permit in
            permit.rule.conditionProperty == link.relationship.originalName && permit.values.contains(link.target)
        }
    }

    // MARK: Judging writes

    /// Makes the commit fail if the rights forbid a local write that has just been made.
    func noteWrite(of object: StoredObject) throws {
        guard !rights.isUnrestricted else { return }
        switch try objection(to: object) {
        case nil:
            refuseStrandingUnsentEdit(of: object)
            noteHandover(of: object)
        case .creatingOutsideScope: incomplete.insert(object.key.detached())
        case let objection?: refuse(object, because: objection)
        }
    }

    /// Refuses the new objects that still do not match. Call it once all objects are written.
    func refuseIncompleteObjects() throws {
        for key in exchange(&incomplete, with: []).sorted() {
            guard let object = try snapshot.load(key) else { continue }
            let verdict = Verdict(on: key, from: ObjectState(), to: object.state, by: rights)
            if let objection = verdict.objection { refuse(object, because: objection) }
        }
    }

    private func objection(to object: StoredObject) throws -> Verdict.Objection? {
        let key = object.key
        func objection(toCreating state: ObjectState) -> Verdict.Objection? {
            Verdict(on: key, from: ObjectState(), to: state, by: rights).objection
        }
        let change = Verdict(
            on: key, from: object.stateBefore, to: object.state, by: rights, matching: matchedAtFirst[key])
        if change.objection != nil {
            return try isStillNew(object) ? objection(toCreating: object.state) : change.objection
        }
        // The hub will judge an object that it has not had yet as new, and an edit must not spoil that.
        let isUnsent = object.stateBefore.hasCellsAboveFloor && object.stateBefore.cells.allSatisfy(\.isUnsent)
        guard isUnsent, objection(toCreating: object.stateBefore) == nil else { return nil }
        return objection(toCreating: object.state)
    }

    /// Whether the hub is sure not to have the object: this transaction has created it, or the hub has refused it whole.
    private func isStillNew(_ object: StoredObject) throws -> Bool {
        guard let created = object.stateBefore[CellName.created], created.isUnsent else { return false }
        if clock.hasWritten(object), clock.mayHaveStamped(created) || isSeeding && created.stamp == .lowest {
            return true
        }
        return try object.stateBefore.cells.allSatisfy(\.isUnsent) && snapshot.refusal(of: object.key) != nil
    }

    /// The hub judges a handover together with the unsent edits before it. One that only a rule without handing over allows
    /// would be refused for good, since the object has left the scope by then.
    private func refuseStrandingUnsentEdit(of object: StoredObject) {
        let key = object.key
        let before = object.stateBefore
        guard before.hasPendingCells, let created = before[CellName.created], !created.isUnsent else { return }
        let matched = rights.permits(for: key.entity).filter { $0.matches(key.id, before) }
        let holding = matched.filter { $0.allowsResult(key.id, object.state) }
        guard holding.count < matched.count else { return }
        for cell in object.state.cells where cell.isUnsent && !cell.isMark && !cell.isRecordOfSeenWrites {
            let property = CellName.property(of: cell.name)
            let wasAllowed = matched.contains { $0.rule.allowsWriting(property) }
            guard wasAllowed, !holding.contains(where: { $0.rule.allowsWriting(property) }) else { continue }
            let name = presentName(of: property, in: object)
            let reason = "its change is unsent, and the hub would refuse it once the object is handed over. Sync first."
            return checker.refuse(ValidationFailure(.forbidden, object.objectID, property: name, reason))
        }
    }

    private func presentName(of property: Bytes, in object: StoredObject) -> String {
        object.entity?.property(originallyNamed: property)?.name ?? property.string
    }

    private func noteHandover(of object: StoredObject) {
        let key = object.key
        guard matchedAtFirst[key] == nil, object.stateBefore.hasCellsAboveFloor else { return }
        let matched = rights.permits(for: key.entity).filter { $0.matches(key.id, object.stateBefore) }
        if !matched.allSatisfy({ $0.matches(key.id, object.state) }) { matchedAtFirst[key.detached()] = matched }
    }

    private func refuse(_ object: StoredObject, because objection: Verdict.Objection) {
        let name = objection.property.map { presentName(of: $0, in: object) }
        let reason = objection.explanation(under: rights, propertyName: name) + " Ask the hub's operator."
        checker.refuse(ValidationFailure(.forbidden, object.objectID, property: name, reason))
    }

    // MARK: Completing new objects

    /// The fields of a new object, which are sorted by name, with the token's value for a `where` property that they lack.
    func completed(_ fields: [Field], of key: ObjectKey) -> [Field] {
        guard rights.hasRole, let missing = missingField(of: key, in: ObjectState(creating: fields, at: .lowest)) else {
            return fields
        }
        return (fields.filter { $0.name != missing.name } + [missing]).sorted { $0.name < $1.name }
    }

    /// The field that would make a new object match, if it lacks that property and the token has one value for it.
    func missingField(of key: ObjectKey, in state: ObjectState) -> Field? {
        let permits = rights.permits(for: key.entity)
        let creating = permits.filter(\.rule.canCreate)
        // Rules that lack `create` by mistake may be corrected, and the object must match then.
        let candidates = creating.isEmpty ? permits : creating
        guard !candidates.contains(where: { $0.matches(key.id, state) }) else { return nil }
        let entity = snapshot.model?.concreteEntity(originallyNamed: key.entity)
        for (name, value) in candidates.compactMap(\.onlyValue) {
            if let given = state[name]?.value, !Self.isBlank(given) { continue }
            guard let property = entity?.property(originallyNamed: name) else {
                return Field(name: name, value: value.jsonString)
            }
            // A key is the object's id, and is not the device's to choose.
            guard !property.isKey else { continue }
            let typed = property.type == nil ? nil : property.reading(value.jsonString) ?? property.reading(value)
            return Field(name: name, value: typed?.json ?? value.jsonString)
        }
        return nil
    }

    /// A class's `String` starts out empty, which is how a Swift program leaves it out.
    private static func isBlank(_ json: Bytes) -> Bool { json.isNull || json == "\"\"" }
}

extension Snapshot {
    /// The original names of the properties by which the store's role selects an entity's objects.
    package func propertiesInRules(of entity: Bytes) throws -> Set<Bytes> {
        Set(try scope().rights.permits(for: entity).compactMap(\.rule.conditionProperty))
    }
}
