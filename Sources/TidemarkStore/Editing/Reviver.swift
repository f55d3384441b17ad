import TidemarkMerge
import TidemarkModel

/// Brings back for real an object that shows only because it is held, so that an edit of it cannot vanish with its cause.
///
/// Every held object that it cascades from comes back too. Their losing claims, and their links to parents that are gone,
/// become null, so that they go on showing what their user saw. An object that the store's role may not bring back stays held.
struct Reviver {
    let rows: RowWriter
    let queue: MaintenanceQueue

    private var snapshot: Snapshot { rows.snapshot }

    /// Returns the object as it is afterwards.
    ///
    /// - Parameter evenIfInvisible: The object and its parents need not show, and only an erased parent counts as gone.
    func revived(_ start: StoredObject, evenIfInvisible: Bool = false) throws -> StoredObject {
        guard start.visibility.isDoomed, !hasJustAppeared(start) else { return start }
        var reached: Set<ObjectKey> = [start.key]
        var waiting = [start.key]
        while let key = waiting.popLast() {
            var parents = try settleLinks(of: key, evenIfInvisible: evenIfInvisible)
            let wasTarget = try isTargetOfLinks(key)
            try revive(key)
            if !wasTarget { parents += try settleLinks(of: key, evenIfInvisible: evenIfInvisible) }
            waiting += parents.filter { reached.insert($0).inserted }
        }
        return try snapshot.load(start.key) ?? start
    }

    /// An object that this transaction has created or brought back counts as doomed only until the graph is settled. Its
    /// links are its user's own, so one that leads nowhere must be refused and not nulled.
    private func hasJustAppeared(_ object: StoredObject) -> Bool {
        object.visibility == .sheltered && object.flippedAt > rows.clock.startingChange
    }

    /// False while links to its id lead to a deleted namesake in its family. They lead to the object once it is revived.
    private func isTargetOfLinks(_ key: ObjectKey) throws -> Bool {
        try snapshot.relationships(of: key).allSatisfy { try snapshot.isTarget(key, of: $0.inverse) }
    }

    /// Nulls the object's losing claims and its links to parents that are gone, and returns its other doomed parents.
    private func settleLinks(of key: ObjectKey, evenIfInvisible: Bool) throws -> [ObjectKey] {
        var parents: [ObjectKey] = []
        for relationship in snapshot.relationships(of: key) {
            if relationship.isOneToOne { try dropLosingClaim(of: key, by: relationship) }
            guard relationship.inverse.spec.onDelete == .cascade else { continue }
            parents += try keepDoomedParents(of: key, by: relationship, evenIfInvisible: evenIfInvisible)
        }
        return parents
    }

    private func dropLosingClaim(of key: ObjectKey, by relationship: Property) throws {
        guard let object = try snapshot.load(key), object.state.existence != .live,
            let id = object.state.target(of: relationship),
            let target = try snapshot.resolve(id, in: relationship.target), target.visibility.isVisible
        else { return }
        guard try snapshot.partner(of: object, by: relationship)?.id != id else { return }
        try LinkCleaner(rows: rows).nullify(Link(relationship, to: id), in: key)
    }

    /// Parts the object from its parents that are gone, and returns the other doomed ones.
    private func keepDoomedParents(of key: ObjectKey, by relationship: Property, evenIfInvisible: Bool) throws
        -> [ObjectKey]
    {
        guard let object = try snapshot.load(key) else { return [] }
        // An edit of a hidden object would vanish if the object could not leave what hides it.
        let cleaner = LinkCleaner(rows: rows, isIndispensable: object.visibility == .hidden)
        var kept: [ObjectKey] = []
        for parent in try snapshot.linked(to: object, by: relationship, .doomed).compactMap(snapshot.load) {
            let isGone = evenIfInvisible ? parent.state.existence == .erased : !parent.visibility.isVisible
            guard isGone else {
                kept.append(parent.key)
                continue
            }
            try cleaner.nullify(Link(relationship, to: parent.key.id), in: key)
            try cleaner.nullify(Link(relationship.inverse, to: key.id), in: parent.key)
        }
        return kept
    }

    private func revive(_ key: ObjectKey) throws {
        guard var object = try snapshot.load(key) else { return }
        let isHidden = object.visibility == .hidden
        let isDeleted = object.state.existence != .live
        guard isHidden || isDeleted else { return }
        if isDeleted { object.state.revive(at: try rows.clock.stamp(justAbove: object)) }
        guard try rows.permissions.allow(object) else { return }
        try rows.update(object, changesVisibleValues: false, provisionally: isHidden ? .sheltered : nil)
        if isHidden { try queue.add(.settle, key) }
    }
}
