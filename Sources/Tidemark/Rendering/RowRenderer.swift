import TidemarkBase
import TidemarkModel
import TidemarkStore

/// Writes the objects of a snapshot as JSON, in the one form that every command and route prints.
///
/// Equal objects give equal bytes. It is valid only as long as its snapshot.
struct RowRenderer {
    private let snapshot: Snapshot

    init(_ snapshot: Snapshot) { self.snapshot = snapshot }

    /// All the values of an object, as a JSON object.
    func values(of row: Row) throws -> Bytes {
        try row.json { toMany in try snapshot.members(of: row.key, by: toMany).map(\.id) }
    }

    /// The same without the sealed values that read as null for lack of their key, so that importing them clears nothing.
    func exportedValues(of row: Row) throws -> Bytes {
        guard let entity = row.entity, entity.hasSealedAttributes, try snapshot.isLocked(row.key.id, of: entity) else {
            return try values(of: row)
        }
        let readable = try values(of: row).jsonFields().filter { field in
            let isSealed = entity.property(named: field.name)?.isSealed ?? false
            return !(isSealed && field.value.isNull)
        }
        return Bytes(jsonObject: readable)
    }
}

extension Row {
    /// All its values as a JSON object, sorted by name. `members` gives the ids of each to-many that is printed.
    package func json(members: (Property) throws -> [Bytes]) throws -> Bytes {
        guard let entity else { return extra ?? "{}" }
        var fields = try extra?.jsonFields() ?? []
        for property in entity.properties {
            if !property.isMany {
                let value = property.columnType.json(of: columns[property.slot])
                fields.append(Field(name: property.presentName, value: value))
            } else if property.isPrintedList {
                let ids = Bytes(jsonArray: try members(property).map(\.jsonString))
                fields.append(Field(name: property.presentName, value: ids))
            }
        }
        // An entity's own properties are in order already. Undeclared and inherited ones are not.
        let needsSorting = extra != nil || entity.parent != nil
        if needsSorting { fields.sort { $0.name < $1.name } }
        return Bytes(jsonObject: fields)
    }
}

extension Snapshot {
    /// What an object shows, as a JSON object, or nil if it is not visible.
    package func values(of id: ObjectID) throws -> Bytes? {
        guard let row = try row(id.key) else { return nil }
        return try RowRenderer(self).values(of: row)
    }
}
