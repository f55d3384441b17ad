import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Counts the objects that an import takes from one parent and gives to another, each once.
///
/// The parent that loses a child is often not in the input at all, so nothing else would tell of its loss. Each method is
/// called just before the write that it asks about.
final class MoveDetector {
    private(set) var occurrences: Occurrences = Occurrences()
    private let snapshot: Snapshot
    private var moved: RowSet = RowSet()

    init(in snapshot: Snapshot) { self.snapshot = snapshot }

    func followRow(from old: Int, to new: Int) { moved.follow(from: old, to: new) }

    /// A child names another parent, or is nested in one.
    func noteParents(changedBy fields: [Field], of child: StoredObject) {
        for toOne in child.relationships where toOne.isToOne && toOne.inverse.isMany && !toOne.inverse.isImplicit {
            guard let parent = fields[toOne.originalName]?.asID else { continue }
            note(child, by: toOne, goingFrom: child.shownTarget(of: toOne), to: parent)
        }
    }

    /// A parent lists the ids of children that it does not have yet.
    func noteMembers(takenBy list: Edit.List, of parent: ObjectKey, whichHas members: Set<Bytes>) throws {
        for id in list.added where !members.contains(id) {
            try note(id, takenBy: parent, through: list.relationship)
        }
    }

    /// An object names the partner of another in a one-to-one relationship.
    func notePartnersTaken(by edit: Edit) throws {
        for relationship in edit.entity?.relationships ?? [] where relationship.isOneToOne {
            guard let partner = edit.fields[relationship.originalName]?.asID else { continue }
            try note(partner, takenBy: edit.key, through: relationship)
        }
    }

    private func note(_ id: Bytes, takenBy parent: ObjectKey, through relationship: Property) throws {
        guard let child = try snapshot.resolve(id, in: relationship.target) else { return }
        let toOne = relationship.inverse
        var former = child.shownTarget(of: toOne)
        // The column may not show yet what an earlier record of this import has claimed.
        if former == nil, toOne.isOneToOne, child.visibility.isVisible {
            former = try snapshot.partner(of: child, by: toOne)?.id
        }
        note(child, by: toOne, goingFrom: former, to: parent.id)
    }

    private func note(_ child: StoredObject, by toOne: Property, goingFrom former: Bytes?, to parent: Bytes) {
        guard let former, former != parent, !moved.contains(child.change) else { return }
        moved.insert(child.change)
        occurrences.note("\(child.objectID) went from \(toOne.target.objectID(former)) to \(parent.quoted)")
    }
}
