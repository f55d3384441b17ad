import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Writes seeds: cells that are absent, at the lowest stamp.
///
/// Unlike a local write, a seed revives and nulls nothing. So the outcome is the same whether a device seeds before or after
/// it syncs.
struct Seeder {
    let rows: RowWriter
    let editor: ObjectEditor
    let queue: MaintenanceQueue

    private var snapshot: Snapshot { rows.snapshot }

    /// - Parameter replacing: Whether it may write over seeds that are still pending, for a key that repeats in one import.
    @discardableResult
    func seed(_ given: [Field], into key: ObjectKey, replacing: Bool = false) throws -> ObjectEditor.Outcome {
        let entity = snapshot.model?.concreteEntity(originallyNamed: key.entity)
        let fields = try snapshot.sealer.sealing(given, of: StoredObject(key: key, entity: entity))
        let state = ObjectState(creating: rows.permissions.completed(fields, of: key), at: .lowest)
        let fresh = StoredObject(key: key, entity: entity, state: state)
        guard var object = try rows.insertOrLoad(fresh) else {
            try noteDoubtfulTargets(in: fields, of: entity)
            return .inserted
        }
        let isUnborn = object.visibility == .unborn
        let wasNeverDeleted = object.state.existence == .live && object.state.floor == nil
        guard isUnborn || wasNeverDeleted else { return .unchanged }
        let absent = fields.filter { field in
            guard let cell = object.state[field.name] else { return true }
            let isPendingSeed = cell.stamp == .lowest && cell.pending != nil
            return replacing && isPendingSeed && cell.value != field.value
        }
        guard isUnborn || !absent.isEmpty else { return .unchanged }
        object.state.write(absent, at: .lowest)
        if isUnborn { object.state.mark(CellName.created, at: .lowest) }
        try rows.update(object)
        try noteDoubtfulTargets(in: absent, of: entity)
        return isUnborn ? .inserted : .updated
    }

    /// Adds the members on which nobody has had a say, and returns whether there were any.
    func seed(_ list: Edit.List, into key: ObjectKey) throws -> Bool {
        let relationship = list.relationship
        let inverse = relationship.inverse
        let changeBefore = snapshot.lastChange
        guard let owner = try snapshot.load(key), owner.visibility.isVisible else { return false }
        // A device without the model has written the whole list as an array.
        guard owner.state[relationship.originalName] == nil else { return false }
        var cells: [Field] = []
        for (index, id) in list.added.enumerated() {
            let member = try snapshot.resolve(id, in: relationship.target)
            if inverse.isToOne, let member {
                try seed([Field(name: inverse.originalName, value: key.id.jsonString)], into: member.key)
            } else if inverse.isToOne {
                editor.noteMissingTarget(of: Link(relationship, to: id), from: owner)
            }
            guard relationship.isPrintedList, !Self.hasHadASay(member, on: key.id, by: inverse) else { continue }
            let value = relationship.spec.isOrdered ? FractionalIndex.initial(index).jsonString : "true"
            cells.append(Field(name: CellName.member(id, of: relationship.originalName), value: value))
        }
        try seed(cells.sorted { $0.name < $1.name }, into: key)
        return snapshot.lastChange != changeBefore
    }

    /// Whether someone has added or removed the link on the member's side.
    private static func hasHadASay(_ member: StoredObject?, on owner: Bytes, by inverse: Property) -> Bool {
        guard inverse.holdsLinks, let cell = member?.state[CellName.member(owner, of: inverse.originalName)] else {
            return false
        }
        return cell.stamp > .lowest || cell.value.isNull
    }

    private func noteDoubtfulTargets(in fields: [Field], of entity: Entity?) throws {
        guard let entity else { return }
        for link in ObjectState(creating: fields, at: .lowest).links(as: entity) {
            guard try snapshot.links.target(of: link) == nil else { continue }
            try queue.add(.doubtfulTarget, ObjectKey(entity: link.relationship.target.originalName, id: link.target))
        }
    }
}
