import TidemarkBase
import TidemarkModel

/// Properties by name, in the JSON that `tidemark get` prints. This serves models from a file, and stores without one.
extension ManagedObject {
    /// All its properties as a JSON object, sorted by name.
    public func jsonValues() throws -> JSONValue {
        for slot in Self.undeclaredSlot..<(entity?.properties.count ?? 0) { willRead(slot: slot) }
        let json = try row().json { try memberKeys(of: $0).map(\.id) }
        return JSONValue(canonical: json)
    }

    /// The value of a property, or null if it has none. A relationship gives an id, or an array of ids.
    public func value(forKey name: String) throws -> JSONValue {
        let property = entity?.property(named: Bytes(name))
        if let property, property.isMany {
            let ids = try memberKeys(of: property).map(\.id.jsonString)
            return JSONValue(canonical: Bytes(jsonArray: ids))
        }
        willRead(slot: property?.slot ?? Self.undeclaredSlot)
        let row = try row()
        guard let property else {
            let undeclared = try row.extra?.jsonFields() ?? []
            return JSONValue(canonical: undeclared[Bytes(name)] ?? .null)
        }
        return JSONValue(canonical: property.columnType.json(of: row.columns[property.slot]))
    }

    /// The objects that a relationship leads to: none or one for a to-one.
    public func relatedObjects(forKey name: String) throws -> [ManagedObject] {
        guard let relationship = entity?.property(named: Bytes(name)), relationship.type == nil else {
            let names = entity?.properties.filter { $0.type == nil }.map(\.name) ?? []
            let hint = name.suggestion(among: names)
            throw TidemarkError(.usage, "\(objectID.entity.excerpt) has no relationship \(name.quoted).\(hint)")
        }
        return try relatedObjects(by: relationship)
    }

    /// Sets a property. A value of the wrong type, or an id that leads nowhere, fails the next save.
    public func setValue(_ value: JSONValue, forKey name: String) {
        let nameBytes = Bytes(name)
        let property = entity?.property(named: nameBytes) ?? entity?.property(originallyNamed: nameBytes)
        guard let entity, let property else {
            let edits = editing()
            deferringErrors { try objectContext?.undoHistory?.willSet(undeclared: nameBytes, of: self, to: value.json) }
            edits.undeclared[nameBytes] = value.json
            didChange(slot: Self.undeclaredSlot)
            return
        }
        var edit = Edit(entity: entity, id: key.id)
        let column = edit.set(property, to: value.json)
        if let failure = edit.failures.first {
            setInvalid(property.slot, value: value.json, failure.reason)
        } else if let column {
            setAttribute(property, to: column, json: value.json)
        } else {
            let ids = edit.lists.first?.added ?? edit.fields.compactMap(\.value.asID)
            deferringErrors { try setRelationship(property, toObjectsWith: ids) }
        }
    }

    func setValue(_ field: Field) {
        setValue(JSONValue(canonical: field.value), forKey: field.name.string)
    }

    func setValues(_ fields: [Field]) {
        for field in fields { setValue(field) }
    }

    private func setAttribute(_ attribute: Property, to column: SQLValue, json: Bytes) {
        // An id that was given is the object's key already, and must not be replaced by way of its
        // attribute. Such a value goes to the store as it is, for the store to judge.
        let hasChosenID = edits?.hasChosenID ?? false
        let isGivenKey = attribute.isKey && isNew && hasChosenID
        if isGivenKey, column != columns[attribute.slot] {
            editing().undeclared[attribute.presentName] = json
        } else {
            setColumn(attribute.slot, to: column)
        }
    }

    private func setRelationship(_ relationship: Property, toObjectsWith ids: [Bytes]) throws {
        let objects = try ids.compactMap { try objectContext?.resolver.object(relationship.targetKey($0)) }
        guard relationship.isMany else { return try setTarget(of: relationship, to: objects.first) }
        try setMembers(of: relationship, to: objects)
        if relationship.inverse.isToOne { requireExistence(of: objects, in: relationship) }
    }

    /// Where the member holds the link, the store never hears of a link from a member that is not there.
    private func requireExistence(of members: [ManagedObject], in toMany: Property) {
        for member in members where member.wasDeleted {
            member.edits?.failureIfMissing = ValidationFailure(
                .missingTarget, objectID, property: toMany.name, value: member.key.id.jsonString,
                "there is no \(member.objectID). Create it first.")
        }
    }
}
