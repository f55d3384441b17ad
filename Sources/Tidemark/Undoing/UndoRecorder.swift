import TidemarkBase
import TidemarkModel

/// Writes down one `UndoStep`. It hears of each edit before that is made, and keeps the first value that each place had.
final class UndoRecorder {
    private typealias Place = UndoStep.Place

    private(set) var step: UndoStep = UndoStep()
    private let relatives: RelativeFinder
    /// The members that each many-to-many had at its first edit.
    private var firstMembers: [Place: Set<ManagedObject>] = [:]

    init(finding relatives: RelativeFinder) { self.relatives = relatives }

    func willSet(_ slot: Int, of object: ManagedObject, to value: SQLValue) {
        let place = Place(object: object, slot: slot)
        step.values[place, default: UndoStep.Change(before: object.columns[slot], after: value)].after = value
    }

    func willSet(undeclared name: Bytes, of object: ManagedObject, to json: Bytes) throws {
        let place = UndoStep.UndeclaredPlace(object: object, name: name)
        let before = try step.undeclared[place]?.before ?? object.row().undeclaredValues[name] ?? .null
        step.undeclared[place] = UndoStep.Change(before: before, after: json)
    }

    func willAdd(_ addition: Addition, to object: ManagedObject, making sum: SQLValue) {
        let place = Place(object: object, slot: addition.counter.slot)
        if step.values[place] == nil {
            step.adds[place] = step.adds[place, default: .zero] + addition.amount
        } else {
            step.values[place]?.after = sum
        }
    }

    func willLink(_ toOne: Property, of object: ManagedObject, to target: ManagedObject?) throws {
        let place = try noteLink(toOne, of: object)
        step.links[place]?.after = target
        step.links[place]?.wasSet = true
    }

    func willReorder(_ toMany: Property, of owner: ManagedObject) throws {
        let place = Place(object: owner, slot: toMany.slot)
        guard step.orders[place] == nil else { return }
        let members = try owner.members(of: toMany)
        if step.orders[place] == nil { step.orders[place] = UndoStep.Change(before: members, after: []) }
    }

    func willSetMembership(of member: ManagedObject, in toMany: Property, of owner: ManagedObject, to isMember: Bool)
        throws
    {
        let place = Place(object: owner, slot: toMany.slot)
        if firstMembers[place] == nil { firstMembers[place] = Set(try owner.members(of: toMany)) }
        let membership = UndoStep.Membership(of: member, in: toMany, of: owner)
        let wasMember = step.memberships[membership]?.before ?? (firstMembers[place]?.contains(member) == true)
        step.memberships[membership] = UndoStep.Link(before: wasMember, after: isMember, wasSet: true)
    }

    func didInsert(_ object: ManagedObject) {
        guard step.deletions.removeValue(forKey: object) == nil else { return }
        let insertion = UndoStep.Insertion()
        step.insertions[object] = insertion
        object.edits?.insertion = insertion
    }

    /// Notes the object's values and every link to or from it, since the store will clear those.
    func willDelete(_ object: ManagedObject) throws {
        object.edits?.deleter = self
        if step.insertions.removeValue(forKey: object) == nil {
            step.deletions[object] = UndoStep.Deletion(row: try object.row(), edits: object.edits)
        }
        for relationship in object.entity?.relationships ?? [] {
            for relative in try relatives.of(object, by: relationship) {
                try noteCut(between: object, and: relative, by: relationship)
                try noteCut(between: relative, and: object, by: relationship.inverse)
            }
        }
    }

    /// Takes in what others have saved of an object since its delete was recorded. Returns the objects that now cascade from it.
    func catchUp(withDeleted object: ManagedObject, in context: Context) throws -> [ManagedObject] {
        guard step.deletions[object] != nil, let row = try context.source.row(object.key) else { return [] }
        object.take(row)
        object.forgetRelated()
        step.deletions[object] = UndoStep.Deletion(row: try object.row(), edits: object.edits)
        var cascading: [ManagedObject] = []
        for relationship in object.entity?.relationships ?? [] {
            // What its delete has cascaded to is deleted already, and no longer shows.
            let shown = try relatives.of(object, by: relationship)
            for relative in shown {
                noteLateLink(from: object, to: relative, by: relationship)
                noteLateLink(from: relative, to: object, by: relationship.inverse)
            }
            if relationship.spec.isOrdered {
                try noteLateMembers(shown, of: object, in: relationship, context: context)
            }
            if relationship.spec.onDelete == .cascade { cascading += shown }
        }
        return cascading
    }

    private func noteLateLink(from object: ManagedObject, to relative: ManagedObject, by relationship: Property) {
        let place = Place(object: object, slot: relationship.slot)
        if relationship.isToOne, step.links[place]?.wasSet != true {
            step.links[place] = UndoStep.Link(before: relative, after: nil, wasSet: false)
        } else if relationship.isMany, relationship.holdsLinks {
            let membership = UndoStep.Membership(of: relative, in: relationship, of: object)
            step.memberships[membership] =
                step.memberships[membership] ?? UndoStep.Link(before: true, after: false, wasSet: false)
        }
    }

    /// Gives each new member the place that it has in the saved list.
    private func noteLateMembers(
        _ members: [ManagedObject], of owner: ManagedObject, in toMany: Property, context: Context
    ) throws {
        let place = Place(object: owner, slot: toMany.slot)
        let before = step.orders[place]?.before ?? []
        let late = Set(members).subtracting(before)
        guard !late.isEmpty else { return }
        let saved = try owner.savedMemberKeys(of: toMany).map(context.resolver.fault)
        let order = Arrangement(order: saved, moved: late).applied(to: before + members.filter(late.contains))
        step.orders[place] = UndoStep.Change(before: order, after: [])
    }

    /// Notes how things stand at the end of the step.
    func finish() throws {
        firstMembers = [:]
        for (place, link) in step.links where place.object.wasDeleted || link.after?.wasDeleted == true {
            step.links[place]?.after = nil
        }
        for membership in step.memberships.keys where membership.owner.wasDeleted || membership.member.wasDeleted {
            step.memberships[membership]?.after = false
        }
        for place in step.orders.keys where !place.object.wasDeleted {
            let members = try place.object.members(of: place.property)
            step.orders[place]?.after = members
        }
        for (object, insertion) in step.insertions {
            insertion.row = try object.row()
            for relationship in object.entity?.relationships ?? [] {
                insertion.relatives.formUnion(try relatives.of(object, by: relationship))
            }
        }
    }

    private func noteCut(between object: ManagedObject, and relative: ManagedObject, by relationship: Property) throws {
        guard !relationship.isImplicit else { return }
        if relationship.spec.isOrdered { try willReorder(relationship, of: object) }
        if relationship.isToOne {
            _ = try noteLink(relationship, of: object)
        } else if relationship.holdsLinks {
            let membership = UndoStep.Membership(of: relative, in: relationship, of: object)
            step.memberships[membership] =
                step.memberships[membership] ?? UndoStep.Link(before: true, after: true, wasSet: false)
        }
    }

    private func noteLink(_ toOne: Property, of object: ManagedObject) throws -> Place {
        let place = Place(object: object, slot: toOne.slot)
        guard step.links[place] == nil else { return place }
        let target = try object.target(of: toOne)
        // The read may have recorded an earlier change of a list, and with it this link.
        if step.links[place] == nil { step.links[place] = UndoStep.Link(before: target, after: target, wasSet: false) }
        return place
    }
}
