import Tidemark

/// Turns a record into an edit: onto the model's entity and properties, or as it came if there is no model.
final class RecordMapper {
    private let model: Model?
    private let identity: Identity
    private var latest: (name: Bytes, entity: Entity)?
    /// The property of each field of the last record, since records mostly repeat their names in the same order.
    private var latestFields: [(name: Bytes, property: Property?)] = []
    private var unknown: Set<ObjectKey> = []

    init(model: Model?, identity: Identity) { (self.model, self.identity) = (model, identity) }

    var notices: [String] {
        let byEntity = Dictionary(grouping: unknown.sorted(), by: \.entity).sorted { $0.key < $1.key }
        return identity.notices
            + byEntity.map { "The model's \($0) lacks \($1.map(\.id).listed()); kept as they came." }
    }

    /// The edit, and the failures that it has if it creates its object.
    func edit(of given: Record) throws -> (edit: Edit, missing: [ValidationFailure]) {
        var record = given
        guard let model else {
            try record.fields.sortByName()
            let key = ObjectKey(entity: record.entity, id: try identity.id(of: record))
            try key.checkLimits()
            return (Edit(key: key, fields: record.fields), [])
        }
        let entity =
            try latest.flatMap { $0.name == record.entity ? $0.entity : nil }
            ?? begin(model.writableEntity(named: record.entity))
        var edit = Edit(entity: entity, id: try identity.id(of: record, as: entity))
        try edit.key.checkLimits()
        var present = 0
        for (index, field) in record.fields.enumerated() {
            if index >= latestFields.count || latestFields[index].name != field.name {
                try learn(field.name, at: index, of: entity)
            }
            guard let property = latestFields[index].property else {
                edit.fields.append(field)
                continue
            }
            if property.mustBeGiven { present += 1 }
            if let column = edit.set(property, to: field.value), !property.isKey,
                let failure = property.failure(of: column, in: edit.objectID)
            {
                edit.failures.append(failure)
            }
        }
        let count = edit.fields.count
        try edit.complete()
        guard edit.failures.isEmpty else { throw TidemarkError(failures: edit.failures) }
        guard present != entity.columns.count(where: \.mustBeGiven) || edit.fields.count < count else {
            return (edit, [])
        }
        let absent = entity.columns.filter { $0.mustBeGiven && edit.fields[$0.originalName] == nil }
        return (edit, absent.compactMap { $0.failure(of: .null, in: edit.objectID) })
    }

    private func begin(_ entity: Entity) -> Entity {
        (latest, latestFields) = ((entity.shownName, entity), [])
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
    fileprivate var mustBeGiven: Bool { type != nil && !spec.isOptional && !isKey && defaultValue.column.isNull }
}
