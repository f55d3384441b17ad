import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Finds what has happened since to the other end of a link that an undo would bring back.
struct LinkObstacles {
    /// How far up it looks for a parent that stays deleted. One that is further away is left to the conflict list.
    private static let maxDepth: Int = 8

    let snapshot: Snapshot
    let clock: WriteClock
    let changes: StagedChanges

    /// Whether writing this field would link to an object that stays deleted, or part a pair that someone has made since.
    func standInTheWay(of field: Field, in object: StoredObject) throws -> Bool {
        guard let relationship = object.entity?.property(originallyNamed: CellName.property(of: field.name)),
            relationship.holdsLinks, !field.value.isNull,
            let id = CellName.splitMember(field.name)?.id ?? field.value.asID,
            let target = try snapshot.resolve(id, in: relationship.target)
        else { return false }
        if try staysDeleted(target, depth: 0) { return true }
        guard relationship.isOneToOne else { return false }
        return try wasPairedSince(object, by: relationship, withOtherThan: target.key)
            || wasPairedSince(target, by: relationship.inverse, withOtherThan: object.key)
    }

    /// An object that stays deleted, and that would hide this one or be held by it if it came back with these cells.
    func deletedParent(of object: StoredObject, with state: ObjectState, depth: Int = 0) throws -> ObjectKey? {
        for relationship in object.relationships where relationship.isToOne && relationship.dependsOnTarget {
            guard let id = state.target(of: relationship),
                let parent = try snapshot.resolve(id, in: relationship.target)
            else { continue }
            if try staysDeleted(parent, depth: depth) { return parent.key }
        }
        return nil
    }

    private func staysDeleted(_ object: StoredObject, depth: Int) throws -> Bool {
        // One that is held shows, and a link to it changes nothing about that.
        guard object.state.existence != .live, !object.visibility.isVisible else { return false }
        guard object.state.existence == .deleted, try changes.includesDelete(of: object.key) else { return true }
        return try depth < Self.maxDepth && deletedParent(of: object, with: object.state, depth: depth + 1) != nil
    }

    private func wasPairedSince(_ object: StoredObject, by relationship: Property, withOtherThan wanted: ObjectKey)
        throws -> Bool
    {
        guard object.visibility.isVisible, let key = try snapshot.partner(of: object, by: relationship), key != wanted,
            let partner = try snapshot.load(key)
        else { return false }
        return try hasClaimThatStays(object, on: partner, by: relationship)
            || hasClaimThatStays(partner, on: object, by: relationship.inverse)
    }

    private func hasClaimThatStays(_ claimant: StoredObject, on other: StoredObject, by relationship: Property) throws
        -> Bool
    {
        guard claimant.state.target(of: relationship) == other.key.id,
            let claim = claimant.state[relationship.originalName], !clock.mayHaveStamped(claim)
        else { return false }
        return try !changes.includes(claimant.key) { $0[claim.name]?.value == claim.value }
    }
}
