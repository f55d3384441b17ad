import TidemarkBase
import TidemarkMerge

/// Which cells of a change to one object some rights allow. `docs/roles.md` has the rules.
///
/// It compares the object before and after, so it does not matter how the change was made, and a changed stamp is a change.
/// A new object is allowed whole or not at all. Of one that exists, each cell is judged by itself.
package struct Verdict {
    /// The first reason why a change is not allowed in full.
    package enum Objection: Equatable, Sendable {
        case readOnly
        case publishing
        /// The object matched no rule before the change.
        case outsideScope
        case creating
        /// The role may create objects, but this one would not match on this subject.
        case creatingOutsideScope(Rule.Subject)
        case deleting
        case erasing
        case writing(property: Bytes)
        /// The property may be written, but the object would then no longer match.
        case leavingScope(property: Bytes)
    }

    /// The changed cells that are allowed.
    package private(set) var allowed: [Cell] = []
    /// The changed cells that are not.
    package private(set) var refused: [Cell] = []
    package private(set) var objection: Objection?

    private let id: Bytes
    private let permits: [Permit]

    /// - Parameter matching: The rules to take as matched before the change, if not those that `before` matches.
    package init(
        on key: ObjectKey, from before: ObjectState, to after: ObjectState, by rights: Rights, matching: [Permit]? = nil
    ) {
        id = key.id
        permits = rights.permits(for: key.entity)
        allowed = after.cells.filter { cell in
            guard let old = before[cell.name] else { return true }
            return !old.isSameWrite(as: cell)
        }
        guard !allowed.isEmpty, !rights.isUnrestricted else { return }
        if rights.isReadOnly {
            refuseAll(because: .readOnly)
        } else if key == .publishedModel {
            refuseAll(because: .publishing)
        } else if before.hasCellsAboveFloor {
            judgeChange(from: before, to: after, matched: matching ?? permits.filter { $0.matches(id, before) })
        } else if let objection = objection(toCreating: after) {
            refuseAll(because: objection)
        }
    }

    // MARK: New objects

    private func objection(toCreating state: ObjectState) -> Objection? {
        let creating = permits.filter(\.rule.canCreate)
        guard state[CellName.created] != nil else { return state.floor == nil ? .outsideScope : .erasing }
        guard let first = creating.first else { return .creating }
        let fitting = creating.filter { $0.allowsResult(id, state) }
        guard !fitting.isEmpty else { return .creatingOutsideScope(first.rule.condition?.subject ?? .id) }
        guard state.existence != .live else { return nil }
        return permits.contains { $0.rule.canDelete && $0.matches(id, state) } ? nil : .deleting
    }

    // MARK: Objects that exist

    private mutating func judgeChange(from before: ObjectState, to after: ObjectState, matched: [Permit]) {
        guard !matched.isEmpty else { return refuseAll(because: .outsideScope) }
        let canDelete = matched.contains(where: \.rule.canDelete)
        let raisesFloor = after.floor != before.floor
        let marksCreated = allowed.contains { $0.name == CellName.created }
        let createsAgain = raisesFloor || marksCreated && before.existence != .live
        if createsAgain {
            let replacesLiveObject = before.existence == .live
            let marksDeleted = allowed.contains { $0.name == CellName.deleted }
            var objection = objection(toCreating: after.withoutDelete)
            if objection == nil, replacesLiveObject || marksDeleted, !canDelete { objection = .deleting }
            guard let objection else { return }
            // The values of a new object must not end up in a tombstone.
            if !replacesLiveObject, marksCreated { return refuseAll(because: objection) }
            refuse(because: objection) { $0.name == CellName.floor || $0.name == CellName.created }
        }
        if !matched.contains(where: \.rule.canCreate) { refuse(because: .creating) { $0.name == CellName.created } }
        if !canDelete { refuse(because: .deleting) { $0.name == CellName.deleted } }
        let unwritable = properties.filter { property in !matched.contains { $0.rule.allowsWriting(property) } }
        refuse(properties: unwritable, because: Objection.writing)
        refuseLeavingScope(from: before, matched: matched)
    }

    /// Refuses the cells whose every rule has ceased to match. Those that end the match go first, which may save the rest.
    private mutating func refuseLeavingScope(from before: ObjectState, matched: [Permit]) {
        while true {
            let after = before.merged(with: ObjectState(cells: allowed))
            let holding = matched.filter { $0.allowsResult(id, after) }
            guard holding.count < matched.count else { return }
            let stranded = properties.filter { property in !holding.contains { $0.rule.allowsWriting(property) } }
            guard !stranded.isEmpty else { return }
            let causes = stranded.filter { property in matched.contains { $0.rule.conditionProperty == property } }
            refuse(properties: causes.isEmpty ? stranded : causes, because: Objection.leavingScope)
        }
    }

    /// The properties of the cells that are still allowed, in order.
    private var properties: [Bytes] {
        Set(allowed.filter { !$0.isMark && !$0.isRecordOfSeenWrites }.map { CellName.property(of: $0.name) }).sorted()
    }

    private mutating func refuseAll(because objection: Objection) {
        refuse(because: objection) { _ in true }
    }

    /// The objection names the first of the properties.
    private mutating func refuse(properties: [Bytes], because objection: (Bytes) -> Objection) {
        guard let first = properties.first else { return }
        let names = Set(properties)
        refuse(because: objection(first)) { names.contains(CellName.property(of: $0.name)) }
    }

    private mutating func refuse(because objection: Objection, where isRefused: (Cell) -> Bool) {
        let cells = allowed.filter(isRefused)
        guard !cells.isEmpty else { return }
        allowed.removeAll(where: isRefused)
        refused += cells
        if self.objection == nil { self.objection = objection }
    }
}

extension ObjectState {
    fileprivate var withoutDelete: ObjectState { ObjectState(cells: cells.filter { $0.name != CellName.deleted }) }
}

extension Verdict.Objection {
    /// The property that it is about, if it is about one.
    package var property: Bytes? {
        switch self {
        case .writing(let property), .leavingScope(let property), .creatingOutsideScope(.property(let property)):
            property
        case .readOnly, .publishing, .outsideScope, .creating, .creatingOutsideScope(.id), .deleting, .erasing:
            nil
        }
    }

    /// The objection as a sentence in lower case. `propertyName` is what to call `property`, if not by its original name.
    package func explanation(under rights: Rights, propertyName: String? = nil) -> String {
        let role = "the role \((rights.assignment?.role ?? "").quoted)"
        let name = (propertyName ?? property?.string ?? "id").quoted
        switch self {
        case .readOnly: return "this device's token is read-only."
        case .publishing: return "\(role) may not publish a model."
        case .outsideScope: return "\(role) has no access to this object, or its id is taken elsewhere."
        case .creating: return "\(role) may not create it."
        case .creatingOutsideScope: return "\(role) may not create it with this \(name)."
        case .deleting: return "\(role) may not delete it."
        case .erasing: return "\(role) may not erase it."
        case .writing: return "\(role) may not change \(name)."
        case .leavingScope: return "\(role) may not change \(name) so that the object leaves its scope."
        }
    }
}
