import Tidemark

/// Turns a record into an edit: onto the model's entity and properties, or as it came if there is no model.
final class RecordMapper {
    private let model: Model?
    private let identity: Identity
    private let preparer: EditPreparer
    /// How many attributes the latest entity's new objects must be given.
    private var requiredCount: Int = 0
    private var latest: (name: Bytes, entity: Entity)?
    /// The property of each field of the last record, since records mostly repeat their names in the same order.
    private var latestFields: [(name: Bytes, property: Property?)] = []
    private var unknown: Set<ObjectKey> = []

    init(model: Model?, identity: Identity, preparer: EditPreparer) {
        (self.model, self.identity, self.preparer) = (model, identity, preparer)
    }

    var notices: [String] {
        let byEntity = Dictionary(grouping: unknown.sorted(), by: \.entity).sorted { $0.key < $1.key }
        return identity.notices
            + byEntity.map { "The model's \($0) lacks \($1.map(\.id).listed()); kept as they came." }
    }

    /// The edit, and the required attributes that it lacks.
    func edit(of given: Record) throws -> (edit: PreparedEdit, missing: [Property]) {
        var record = given
        guard let model else {
            try record.fields.sortByName()
            let key = ObjectKey(entity: record.entity, id: try identity.id(of: record))
            try key.checkLimits()
            return (preparer.prepare(Edit(key: key, fields: record.fields), checked: []), [])
        }
        let entity =
            try latest.flatMap { $0.name == record.entity ? $0.entity : nil }
            ?? begin(model.writableEntity(named: record.entity))
        var edit = Edit(entity: entity, id: try identity.id(of: record, as: entity))
        try edit.key.checkLimits()
        var (present, checked) = (0, [SQLValue?](repeating: nil, count: entity.properties.count))
        for (index, field) in record.fields.enumerated() {
            if index >= latestFields.count || latestFields[index].name != field.name {
                try learn(field.name, at: index, of: entity)
            }
            guard let property = latestFields[index].property else {
                edit.fields.append(field)
                continue
            }
            guard let column = edit.set(property, to: field.value), !property.isKey else { continue }
            if let failure = property.failure(of: column, in: edit.objectID) { edit.failures.append(failure) }
            if checked[property.slot] == nil, property.mustBeGiven { present += 1 }
            checked[property.slot] = column
        }

        try edit.complete()
        guard edit.failures.isEmpty else { throw TidemarkError(failures: edit.failures) }
        let absent = present == requiredCount ? [] : entity.columns.filter { $0.mustBeGiven && checked[$0.slot] == nil }
        return (preparer.prepare(edit, checked: checked), absent)
    }

    private func begin(_ entity: Entity) -> Entity {
        (latest, latestFields, requiredCount) = (
            (entity.shownName, entity), [], entity.columns.count(where: \.mustBeGiven)
        )
        return entity
    }

    private func learn(_ name: Bytes, at index: Int, of entity: Entity) throws {
        let property = entity.property(named: name) ?? entity.property(originallyNamed: name)
        if property == nil, unknown.count < 1000 {
            unknown.insert(ObjectKey(entity: entity.shownName, id: name.detached()))
        }
        if index < latestFields.count {
            latestFields[index] = (name, property)
        } else {
            latestFields.append((name, property))
        }
    }
}

extension Property {
    /// Whether a record that creates an object must have it. A to-one may be set from its other side, so the store
    /// judges that.
    fileprivate var mustBeGiven: Bool { type != nil && !isOptional && !isKey && defaultValue.column.isNull }
}
