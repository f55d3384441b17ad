import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Deletes objects by the model's rules, as Core Data does, in real writes: `deny` refuses the save, `cascade` deletes, and
/// `nullify` writes null. A delete either takes effect or is refused.
///
/// What cascades, and the store's role may not delete, is left as it is. Its parent's delete hides it on every device.
package final class ObjectDeleter {
    private let rows: RowWriter
    private let snapshot: Snapshot
    private let lists: ListEditor
    private let queue: MaintenanceQueue
    private let checker: ConstraintChecker
    private let cleaner: LinkCleaner
    /// Whether writes before the first delete may bring objects to light, which the delete rules do not see yet.
    private lazy var followsUnsettledWrites: Bool = queue.isWaiting(for: .settle)

    init(rows: RowWriter, lists: ListEditor, queue: MaintenanceQueue, checker: ConstraintChecker) {
        self.rows = rows
        self.lists = lists
        self.queue = queue
        self.checker = checker
        snapshot = rows.snapshot
        cleaner = LinkCleaner(rows: rows)
    }

    /// Deletes the visible ones of these objects with all that cascades from them, and returns how many that were.
    ///
    /// - Parameter inspect: Is lent the keys of what was deleted. It must not delete.
    @discardableResult
    package func delete(_ keys: [ObjectKey], then inspect: (KeyTable) throws -> Void = { _ in }) throws -> Int {
        try lists.writeRemovals()
        return try withCascade(of: keys, named: "tm_doomed") { doomed in
            if doomed.count > 0, followsUnsettledWrites { try doomed.forEach { try queue.add(.deleted, $0) } }
            // Losing claims go first, while every winner is still there to be seen.
            try doomed.forEach(dropLosingClaims)
            try doomed.forEach { try takeBackNewClaims(of: $0, doomed: doomed) }
            try doomed.forEach { try unlinkBeforeNamesakeTakesOver($0, doomed: doomed) }
            try withForbiddenCascade(of: keys) { spared in
                try doomed.forEach { try markDeleted($0, doomed: doomed, isSpared: spared.contains($0)) }
            }
            try inspect(doomed)
            return doomed.count
        }
    }

    /// Refuses a delete whose object is held at once. Its own cell may be what pairs it with an object that requires it.
    /// Call this once the graph is settled.
    func refuseDeleteIfHeld(_ object: StoredObject) throws {
        guard object.visibility == .held else { return }
        for relationship in object.relationships where relationship.inverse.dependsOnTarget {
            guard let user = try snapshot.linked(to: object, by: relationship, .visible).first else { continue }
            let reason =
                "it cannot be deleted while \(snapshot.objectID(of: user)) requires it. "
                + "Change or delete that first."
            checker.refuse(ValidationFailure(.deny, object.objectID, property: relationship.name, reason))
        }
    }

    /// Lends the visible ones of these objects and all that cascades from them.
    private func withCascade<Result>(of keys: [ObjectKey], named name: String, _ body: (KeyTable) throws -> Result)
        throws -> Result
    {
        try KeyTable.lend(named: name, on: snapshot.connection) { reached in
            try CascadeWalk(in: snapshot, filling: reached).walk(from: keys)
            return try body(reached)
        }
    }

    /// Lends the objects that the role may not delete, and that cascade from one of these that it may.
    private func withForbiddenCascade(of keys: [ObjectKey], _ body: (KeyTable) throws -> Void) throws {
        func isAllowed(_ key: ObjectKey) throws -> Bool {
            try snapshot.load(key).map(rows.permissions.allowDeleting) ?? true
        }
        try KeyTable.lend(named: "tm_spared", on: snapshot.connection) { forbidden in
            if rows.permissions.rights.hasRole {
                try withCascade(of: keys.filter(isAllowed), named: "tm_cascade") { cascade in
                    try cascade.forEach { if try !isAllowed($0) { try forbidden.insert($0) } }
                }
            }
            try body(forbidden)
        }
    }

    private func dropLosingClaims(of key: ObjectKey) throws {
        for relationship in snapshot.relationships(of: key) where relationship.isOneToOne {
            guard let object = try snapshot.load(key) else { continue }
            let partner = try snapshot.partner(of: object, by: relationship)
            try cleaner.dropClaims(on: object, by: relationship, sparing: partner)
        }
    }

    /// Nulls a claim that this transaction gave the object on a partner that requires one. The claim would hold the object,
    /// although the partner may be no worse off without it than it was before.
    private func takeBackNewClaims(of key: ObjectKey, doomed: KeyTable) throws {
        for relationship in snapshot.relationships(of: key) where relationship.isOneToOne {
            let partnerRequiresIt = relationship.spec.onDelete == .nullify && relationship.inverse.needsTarget
            guard partnerRequiresIt, let object = try snapshot.load(key), rows.clock.hasWritten(object),
                let claim = object.state[relationship.originalName], rows.clock.mayHaveStamped(claim),
                let partner = try snapshot.partner(of: object, by: relationship), try !doomed.contains(partner)
            else { continue }
            try cleaner.nullify(Link(relationship, to: partner.id), in: key)
        }
    }

    /// Where a merge has left two objects of a family with one id, links to that id lead to the other once this one is
    /// deleted. The delete that cascaded to this one must not then go on to hide the other, so its links are nulled.
    private func unlinkBeforeNamesakeTakesOver(_ key: ObjectKey, doomed: KeyTable) throws {
        for incoming in snapshot.relationships(of: key).map(\.inverse) where incoming.spec.onDelete == .cascade {
            let namesakes = incoming.target.family.map { ObjectKey(entity: $0.originalName, id: key.id) }
            let hasSurvivor = try namesakes.contains { namesake in
                try !doomed.contains(namesake) && snapshot.load(namesake)?.state.existence == .live
            }
            guard hasSurvivor else { continue }
            for source in try snapshot.sources(of: incoming, to: key.id, .any) where try doomed.contains(source) {
                try cleaner.nullify(Link(incoming, to: key.id), in: source)
            }
        }
    }

    private func markDeleted(_ key: ObjectKey, doomed: KeyTable, isSpared: Bool) throws {
        guard var object = try snapshot.load(key) else { return }
        for relationship in object.relationships { try applyRule(of: relationship, to: object, doomed: doomed) }
        guard !isSpared else { return }
        let canBeHeld = object.relationships.contains { relationship in
            let holdsANeed = relationship.holdsLinks && relationship.inverse.needsTarget
            return holdsANeed || relationship.target.root.family.count > 1
        }
        if canBeHeld, !followsUnsettledWrites { try queue.add(.deleted, key) }
        object.state.mark(CellName.deleted, at: try rows.clock.stamp(over: object))
        // A held object was deleted already, so the new mark alone would not make anyone look at it again.
        let wasHeld = object.visibility == .held
        if wasHeld { try queue.add(.settle, key) }
        try rows.update(object, provisionally: wasHeld ? .deleted : nil)
    }

    private func applyRule(of relationship: Property, to object: StoredObject, doomed: KeyTable) throws {
        switch relationship.spec.onDelete {
        case .deny:
            let users = try snapshot.related(to: object, by: relationship).filter { try !doomed.contains($0) }
            guard let first = users.first else { return }
            let others = users.count > 1 ? " and \((users.count - 1).grouped) more" : ""
            let reason =
                "it cannot be deleted while it has \(snapshot.objectID(of: first))\(others). "
                + "Move or delete those first."
            checker.refuse(ValidationFailure(.deny, object.objectID, property: relationship.name, reason))
        case .nullify:
            let link = Link(relationship.inverse, to: object.key.id)
            guard try snapshot.isTarget(object.key, of: link.relationship) else { return }
            let sources = try snapshot.sources(of: link.relationship, to: link.target, .visible)
            for source in sources where try !doomed.contains(source) { try cleaner.nullify(link, in: source) }
        case .cascade, .noAction:
            break
        }
    }
}
