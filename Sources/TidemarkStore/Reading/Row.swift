import TidemarkCore
import TidemarkSQLite

/// What a visible object shows, apart from its to-manys.
package struct Row: Equatable, Sendable {
    /// With the entity's present name.
    package let key: ObjectKey
    package let entity: Entity?
    /// By slot.
    package var columns: ColumnValues
    /// The undeclared properties, as a JSON object.
    package var extra: Bytes?

    package init(key: ObjectKey, entity: Entity?, columns: ColumnValues, extra: Bytes?) {
        (self.key, self.entity, self.columns, self.extra) = (key, entity, columns, extra)
    }

    /// Reads the `rowColumns` of a layout, or the id and JSON of an undeclared entity.
    init(_ row: SQLRow, layout: TableLayout?, entityName: Bytes) {
        var arena = ByteArena()
        self.init(Contents(row, layout: layout, in: &arena), of: layout?.entity, named: entityName)
    }

    init(_ contents: Contents, of entity: Entity?, named name: Bytes) {
        self.init(
            key: ObjectKey(entity: name, id: contents.id), entity: entity, columns: contents.columns,
            extra: contents.extra)
    }

    /// What is a row's own. A thread that reads ahead makes only this, since counting references to the entity on two
    /// cores at once is slow.
    package struct Contents: Sendable {
        package let id: Bytes
        package let columns: ColumnValues
        package let extra: Bytes?

        init(_ row: SQLRow, layout: TableLayout?, in arena: inout ByteArena) {
            let sources = layout?.rowColumnOfSlot ?? []
            let columns = withUnsafeTemporaryAllocation(of: SQLValue.self, capacity: max(sources.count, 1)) { room in
                // Borrowed values hold nothing, so they need no tidying.
                for slot in sources.indices {
                    room.initializeElement(at: slot, to: sources[slot].map(row.borrowedValue) ?? .null)
                }
                return ColumnValues(packing: UnsafeBufferPointer(rebasing: room[..<sources.count]), in: &arena)
            }
            id = layout?.idSlot.flatMap { columns[$0].text } ?? arena.copy(row.borrowedBytes(0))
            (self.columns, extra) = (columns, row.isNull(1) ? nil : arena.copy(row.borrowedBytes(1)))
        }
    }

    package static func == (left: Row, right: Row) -> Bool {
        left.columns == right.columns && left.extra == right.extra
    }

    /// All its values as a JSON object, sorted by name. `members` gives the ids of each to-many that is printed.
    package func json(members: (Property) throws -> [Bytes]) throws -> Bytes {
        guard let entity else { return extra ?? "{}" }
        var fields = try extra?.jsonFields() ?? []
        for property in entity.properties {
            if !property.isMany {
                fields.append(
                    Field(name: property.shownName, value: property.columnType.json(of: columns[property.slot])))
            } else if property.isPrintedList {
                fields.append(
                    Field(name: property.shownName, value: Bytes(jsonArray: try members(property).map(\.jsonString))))
            }
        }
        if extra != nil || entity.parent != nil { fields.sort { $0.name < $1.name } }
        return Bytes(jsonObject: fields)
    }
}

extension Snapshot {
    /// The visible object with this id, which may be of a descendant of the entity that the key names.
    package func row(_ shown: ObjectKey) throws -> Row? {
        guard let named = model?.entity(named: shown.entity) else {
            guard let number = try entities.existingNumber(of: shown.entity) else { return nil }
            return try connection[
                "SELECT tm_id, tm_extra FROM tm_objects WHERE tm_entity = ? AND tm_id = ? AND tm_visible"
            ]
            .first([.integer(number), .text(shown.id)]) { Row($0, layout: nil, entityName: shown.entity) }
        }
        let id = named.canonicalID(shown.id)
        for id in id == shown.id ? [id] : [shown.id, id] {
            for entity in named.family.count > 1 && !named.isAbstract ? [named] + named.family : named.family {
                let layout = layout(of: entity)
                let row = try connection[layout.rowByID].first([.text(id)]) {
                    Row($0, layout: layout, entityName: entity.shownName)
                }
                if let row { return row }
            }
        }
        return nil
    }

    package func json(of row: Row) throws -> Bytes {
        try row.json { try members(of: row.key, by: $0).map(\.id) }
    }

    /// What an object shows, as a JSON object, or nil if it is not visible.
    package func values(of id: ObjectID) throws -> Bytes? { try row(id.shown).map(json) }

    /// Visits the visible objects that travel under exactly this entity name, in the order of their ids.
    package func scanRows(originallyNamed name: Bytes, _ visit: (Row) throws -> Void) throws {
        let layout = model?.concreteEntity(originallyNamed: name).map(layout)
        let sql =
            layout.map { "SELECT \($0.rowColumns.joined(separator: ", ")) FROM \($0.name) ORDER BY \($0.id)" }
            ?? "SELECT tm_id, tm_extra FROM tm_objects WHERE tm_entity = ? AND tm_visible ORDER BY tm_id"
        try connection[sql].scan(layout == nil ? [.integer(try entities.existingNumber(of: name) ?? 0)] : []) { row in
            try visit(Row(row, layout: layout, entityName: layout?.entity.shownName ?? name))
            return true
        }
    }
}
