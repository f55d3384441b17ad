import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// A local edit that came too late, because its object was deleted or evicted between the read and the save.
///
/// The object stays deleted and none of its cells changes. Each value of the edit goes on the conflict list, where it
/// can be restored like any other edit that met a delete.
package struct LateEdit {
    package let objectID: ObjectID
    /// With their present names.
    private let fields: [Field]
    private let lists: [Edit.List]
    /// By the original names of their counters.
    private let amounts: [Bytes: Amount]

    package init(of objectID: ObjectID, fields: [Field], lists: [Edit.List], amounts: [Bytes: Amount]) {
        self.amounts = amounts
        self.objectID = objectID
        self.fields = fields
        self.lists = lists
    }

    /// Lists the values. Returns false, and lists nothing, if the store has never had the object.
    @discardableResult
    package func list(in transaction: Transaction) throws -> Bool {
        let key = transaction.snapshot.key(of: objectID)
        guard let object = try transaction.snapshot.load(key) else { return false }
        let state = object.state
        guard state.existence != .unknown || object.isTraceOfEviction else { return false }
        let edit = try Edit(objectID, fields: fields, in: transaction.snapshot.model)
        try edit.checkValues()
        let shown = transaction.snapshot.sealer.shown(state, of: key)
        let values = edit.fields.filter { Self.isLost($0, of: edit.entity, in: shown) }
        let members = lists.flatMap { Self.memberCells(of: $0, in: state) }

        let adds = amounts.sorted { $0.key < $1.key }.map {
            Field(name: Companion.name(.total, of: $0.key), value: $0.value.json)
        }
        // The edit counts as made just before the delete, so that erasing the object erases these entries too.
        let latest = state.greatestStamp
        let editStamp = Stamp(time: max(latest.time, 1) - 1, replica: transaction.snapshot.replica)
        let delete = state[CellName.deleted] ?? Cell(name: CellName.deleted, value: "", stamp: latest)
        for field in values + members + adds {
            let discarded = Cell(name: field.name, value: field.value, stamp: editStamp)
            try transaction.conflicts.record(LostWrite(kind: .deleted, kept: delete, discarded: discarded), of: key)
        }
        return true
    }

    /// Nothing is lost with a key, with a value that the object had, or with the clearing of a link that has gone anyway.
    private static func isLost(_ field: Field, of entity: Entity?, in state: ObjectState) -> Bool {
        if let property = entity?.property(originallyNamed: field.name) {
            let clearsLink = property.isToOne && field.value.isNull
            if property.isKey || clearsLink { return false }
        }
        return field.value != state[field.name]?.value
    }

    /// The cells of the members that the edit added or moved.
    private static func memberCells(of list: Edit.List, in state: ObjectState) -> [Field] {
        let property = list.relationship.originalName
        let stored = state.members(of: property)
        let positions = Dictionary(stored.map { ($0.id, $0.position) }) { $1 }
        var values: [Bytes: Bytes] = [:]
        for id in list.added where positions[id] == nil { values[id] = "true" }
        if list.order != nil || !list.appended.isEmpty {
            let appended = Set(list.appended)
            let start = list.order ?? stored.map(\.id).filter { !appended.contains($0) }
            let placed = Set(start)
            let order = start + list.appended.filter { !placed.contains($0) }
            let newPositions = FractionalIndex.assign(keeping: order.map { positions[$0] })
            for (id, position) in zip(order, newPositions) where position != positions[id] {
                values[id] = position.jsonString
            }
        }
        return values.sorted { $0.key < $1.key }.map {
            Field(name: CellName.member($0.key, of: property), value: $0.value)
        }
    }
}
