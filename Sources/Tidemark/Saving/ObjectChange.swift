import TidemarkBase
import TidemarkModel
import TidemarkStore

/// What a save writes of one object, once the merge policy has been applied.
///
/// It holds only the edited properties, unless the policy says otherwise. So two contexts that edit
/// different properties of one object both keep their edits.
struct ObjectChange {
    let object: ManagedObject
    /// The attributes, to-ones and undeclared properties to set, by their present names.
    private(set) var fields: [Field] = []
    private(set) var lists: [ListChange] = []
    /// What to add to counters. An add is no conflict under any policy.
    private(set) var additions: [Addition] = []
    private(set) var creates: Bool
    let deletes: Bool
    /// Whether the object was deleted since it was read, so that this edit can only be listed as a conflict.
    private(set) var isLate: Bool = false

    /// Nil if nothing of the object is written. `current` reads what the source has for it, and is
    /// called only if that matters. Under the policy `.error`, conflicts are added to `conflicts`.
    init?(
        _ object: ManagedObject,
        deletes: Bool,
        policy: MergePolicy,
        conflicts: inout [ValidationFailure],
        current: () throws -> Row?
    ) throws {
        let isDeletedUnsaved = deletes && object.isInserted
        guard let edits = object.edits, !isDeletedUnsaved else { return nil }
        self.object = object
        self.deletes = deletes
        creates = object.isInserted
        lists = edits.lists.sorted { $0.key < $1.key }.compactMap { slot, list in
            ListChange(list, of: object.property(slot))
        }
        fields = Self.editedFields(of: object, in: edits, onlyLinks: deletes)
        if !deletes, !edits.adds.isEmpty {
            additions = edits.adds.sorted { $0.key < $1.key }.map { Addition($0.value, to: object.property($0.key)) }
        }
        guard creates || deletes || !fields.isEmpty || !lists.isEmpty || !additions.isEmpty else { return nil }
        if creates, policy == .objectTrump { return }

        guard let stored = try current() else {
            if deletes { return nil }
            if !creates, !object.isReplaced { try meetDelete(policy: policy, conflicts: &conflicts) }
            return
        }
        if policy == .objectTrump { return }
        let isWritten = try meet(stored, policy: policy, conflicts: &conflicts)
        if !isWritten { return nil }
    }

    /// Whether the object's row is written, as opposed to only its to-manys.
    var writesValues: Bool { creates || !fields.isEmpty }

    /// Whether a to-one was set to another object.
    var setsTargets: Bool {
        guard let edits = object.edits else { return false }
        return !edits.targets.isEmpty
    }

    /// This change without what it adds: its edited to-ones are cleared, and its to-manys gain nothing.
    var onlyUnlinking: ObjectChange {
        var change = self
        let links = fields.filter { object.entity?.property(named: $0.name)?.isToOne ?? false }
        change.fields = links.map { Field(name: $0.name, value: .null) }
        change.additions = []
        for index in lists.indices { change.lists[index].edit.added = [] }
        return change
    }

    /// This change without its links to objects that have been deleted, and whose rule would have cleared them.
    var afterDeletes: ObjectChange {
        guard let edits = object.edits else { return self }
        func isCleared(_ target: ManagedObject, in relationship: Property) -> Bool {
            target.wasDeleted && relationship.inverse.spec.onDelete == .nullify
        }
        var change = self
        let cleared = edits.targets.filter { isCleared($1, in: object.property($0)) }.map {
            object.property($0.key).presentName
        }
        change.fields = fields.map { cleared.contains($0.name) ? Field(name: $0.name, value: .null) : $0 }
        for (index, list) in lists.enumerated() {
            let added = edits.lists[list.relationship.slot]?.addedMembers ?? []
            let present = Set(added.filter { !isCleared($0, in: list.relationship) }.map(\.key.id))
            let gone = Set(added.map(\.key.id)).subtracting(present)
            change.lists[index].edit.added.removeAll(where: gone.contains)
        }
        return change
    }

    /// The additions, by the original names of their counters.
    var amounts: [Bytes: Amount] {
        Dictionary(additions.map { ($0.counter.originalName, $0.amount) }, uniquingKeysWith: +)
    }

    var asLateEdit: LateEdit {
        LateEdit(of: ObjectID(object.key), fields: fields, lists: lists.map(\.edit), amounts: amounts)
    }

    /// An object that is being deleted writes only its links, which decide what the delete rules reach.
    @inline(__always)
    private static func editedFields(of object: ManagedObject, in edits: Edits, onlyLinks: Bool) -> [Field] {
        var fields: [Field] = edits.slots.compactMap { slot in
            let property = object.property(slot)
            if property.isToOne {
                let id = targetID(at: slot, of: object, in: edits)
                return Field(name: property.presentName, value: id?.jsonString ?? .null)
            }
            if onlyLinks { return nil }
            let value = property.columnType.json(of: object.columns[slot])
            return Field(name: property.presentName, value: value)
        }
        if !onlyLinks { fields += edits.undeclared.map { Field(name: $0.key, value: $0.value) } }
        return fields
    }

    /// The id that an edited to-one is saved with. A target that is deleted unsaved is never written.
    private static func targetID(at slot: Int, of object: ManagedObject, in edits: Edits) -> Bytes? {
        guard let target = edits.targets[slot] else { return object.columns[slot].text }
        return target.isDeletedUnsaved ? nil : target.key.id
    }

    /// Applies the policy to the values that the source has changed since the object was read.
    /// Returns whether anything of the object is still to be written.
    private mutating func meet(
        _ stored: Row, policy: MergePolicy, conflicts: inout [ValidationFailure]
    ) throws -> Bool {
        // A new object has read nothing, so it conflicts in every value of one that has its key.
        var original: [Bytes: Bytes] = [:]
        if !creates {
            guard let row = object.edits?.original else { return true }
            original = Dictionary(try Self.fields(of: row).map { ($0.name, $0.value) }) { first, _ in first }
        }
        let counters = Set(additions.map(\.counter.presentName))
        let theirs = try Self.fields(of: stored).filter {
            $0.value != (original[$0.name] ?? .null) && !counters.contains($0.name)
        }
        guard !theirs.isEmpty else { return true }
        switch policy {
        case .objectTrump:
            break
        case .storeTrump:
            let theirNames = Set(theirs.map(\.name))
            fields.removeAll { theirNames.contains($0.name) }
        case .overwrite:
            let ours = theirs.map { field in
                Field(name: field.name, value: original[field.name] ?? defaultJSON(of: field.name))
            }
            keepOriginal(ours)
        case .rollback:
            return false
        case .error:
            conflicts += theirs.map { field in
                ValidationFailure(
                    .mergeConflict, object.objectID, property: field.name.string, value: field.value,
                    "the store now has \(field.value.string.excerpt).")
            }
        }
        return true
    }

    /// Applies the policy to an edited object that the source has deleted since it was read.
    private mutating func meetDelete(policy: MergePolicy, conflicts: inout [ValidationFailure]) throws {
        if policy == .error {
            conflicts.append(
                ValidationFailure(.mergeConflict, object.objectID, property: nil, "it was deleted since it was read."))
        }
        guard policy == .overwrite, let original = object.edits?.original else {
            isLate = true
            return
        }
        creates = true
        try keepOriginal(Self.fields(of: original))
        let readSlots = object.related?.members.keys.sorted() ?? []
        for toMany in readSlots.map(object.property) where toMany.holdsLinks {
            let ids = try object.members(of: toMany).map(\.key.id)
            lists.append(ListChange(toMany, replacingWith: ids))
        }
    }

    /// Writes these values too, apart from the key and the properties that were edited.
    private mutating func keepOriginal(_ original: [Field]) {
        let edited = Set(fields.map(\.name))
        for field in original where !edited.contains(field.name) {
            if !object.isKeyAttribute(named: field.name) { fields.append(field) }
        }
    }

    private func defaultJSON(of name: Bytes) -> Bytes {
        object.entity?.property(named: name)?.defaultValue.json ?? .null
    }

    private static func fields(of row: Row) throws -> [Field] {
        var fields = try row.extra?.jsonFields() ?? []
        for column in row.entity?.columns ?? [] {
            let value = column.columnType.json(of: row.columns[column.slot])
            fields.append(Field(name: column.presentName, value: value))
        }
        return fields
    }
}
