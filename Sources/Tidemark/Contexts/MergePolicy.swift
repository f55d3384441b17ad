/// What a save does about an object that changed in the store since the context read it. Between devices, the last
/// writer wins regardless.
public enum MergePolicy: Sendable {
    /// Edited properties win, and the others keep the store's values. A deleted object stays deleted.
    case objectTrump
    /// Properties that the store changed win, and the other edits are saved. A deleted object stays deleted.
    case storeTrump
    /// All the context's values are written. A deleted object comes back, with the to-manys that the context had read.
    case overwrite
    /// The object's edits are dropped. A deleted object stays deleted.
    case rollback
    /// The save throws, listing the conflicts.
    case error
}

/// What a save writes of one object, once the merge policy has had its say.
struct ObjectChange {
    let object: ManagedObject
    /// With present names.
    var fields: [Field] = []
    var lists: [Edit.List] = []
    var creates: Bool
    var deletes: Bool

    /// Nil if nothing of the object is written. `current` reads what the source has now.
    init?(
        _ object: ManagedObject, deletes: Bool, policy: MergePolicy, conflicts: inout [ValidationFailure],
        current: () throws -> Row?
    ) throws {
        guard let edits = object.edits, !(deletes && object.isInserted) else { return nil }
        (self.object, self.deletes, creates) = (object, deletes, object.isInserted)
        lists = edits.lists.sorted { $0.key < $1.key }.compactMap { Self.list($1, of: object.property($0)) }
        fields = edits.slots.compactMap { slot in
            let property = object.property(slot)
            guard property.isToOne else {
                return deletes
                    ? nil : Field(name: property.shownName, value: property.columnType.json(of: object.columns[slot]))
            }
            let id =
                edits.targets[slot].map { $0.wasDeleted && $0.isInserted ? nil : $0.key.id }
                ?? object.columns[slot].text
            return Field(name: property.shownName, value: id?.jsonString ?? .null)
        }
        if !deletes { fields += edits.undeclared.map { Field(name: $0.key, value: $0.value) } }
        guard creates || deletes || !fields.isEmpty || !lists.isEmpty else { return nil }
        if creates, policy == .objectTrump { return }

        guard let stored = try current() else {
            if creates { return }
            if policy == .error, !deletes {
                conflicts.append(
                    ValidationFailure(
                        .mergeConflict, object.objectID, property: nil, "it was deleted since it was read."))
            }
            guard policy == .overwrite, !deletes, let original = edits.original else { return nil }
            creates = true
            try keepOriginal(Self.fields(of: original))
            let read = (object.related?.members.keys.sorted() ?? []).map(object.property).filter(\.holdsLinks)
            lists += try read.map { Edit.List($0, replacingWith: try object.members(of: $0).map(\.key.id)) }
            return
        }
        // A new object that meets one with its key conflicts in whatever that has.
        guard let original = try creates ? [] : edits.original.map(Self.fields) else { return }
        let theirs = try Self.fields(of: stored).filter { $0.value != original[$0.name] ?? .null }
        guard !theirs.isEmpty else { return }
        switch policy {
        case .objectTrump: break
        case .storeTrump: fields.removeAll { theirs[$0.name] != nil }
        case .overwrite:
            keepOriginal(
                theirs.map { Field(name: $0.name, value: original[$0.name] ?? object.defaultJSON(of: $0.name)) })
        case .rollback: return nil
        case .error:
            conflicts += theirs.map {
                ValidationFailure(
                    .mergeConflict, object.objectID, property: $0.name.string, value: $0.value,
                    "the store now has \($0.value.string.excerpt).")
            }
        }
    }

    private mutating func keepOriginal(_ original: [Field]) {
        fields += original.filter { fields[$0.name] == nil && object.entity?.property(named: $0.name)?.isKey != true }
    }

    private static func fields(of row: Row) throws -> [Field] {
        try (row.extra?.jsonFields() ?? [])
            + (row.entity?.columns ?? []).map {
                Field(name: $0.shownName, value: $0.columnType.json(of: row.columns[$0.slot]))
            }
    }

    private static func list(_ edits: Edits.List, of toMany: Property) -> Edit.List? {
        let changes = edits.inOrderMade.filter { !($0.object.wasDeleted && $0.object.isInserted) }
        var list = Edit.List(toMany)
        list.added = changes.filter { $0.isMember && !$0.isMirror }.map(\.object.key.id)
        list.removed = changes.filter { !$0.isMember && !$0.isMirror }.map(\.object.key.id)
        if toMany.spec.isOrdered {
            list.order = edits.order?.map(\.key.id)
            list.appended = changes.filter(\.isMember).map(\.object.key.id)
        }
        return list.added.isEmpty && list.removed.isEmpty && list.order == nil && list.appended.isEmpty ? nil : list
    }
}

extension ManagedObject {
    fileprivate func defaultJSON(of name: Bytes) -> Bytes { entity?.property(named: name)?.defaultValue.json ?? .null }
}
