import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// An object as the values of its row.
///
/// Each cell goes to exactly one of three homes: a typed column, if that reproduces it to the byte; the row's JSON, if it is an
/// undeclared property; or else the packed clock. So a model never changes a replicated value. `docs/formats.md` has the layout.
struct EncodedRow {
    /// In the table's order, from the id on, without the last two of `tm_objects`.
    private(set) var values: [SQLValue] = []
    /// Whether a column is of another type than its cell, or breaks a check.
    private(set) var hasFaults: Bool = false

    /// The keys that some of its sealed values need, and that this process lacks.
    private(set) var missingKeys: [UInt32] = []

    /// `shownTarget` says which id each to-one's column shows.
    init(_ object: StoredObject, sealer: Sealer, shownTarget: (Property) throws -> Bytes?) rethrows {
        let cells = object.state.cells
        values.reserveCapacity(8 + (object.entity?.columns.count ?? 0))
        values.append(contentsOf: [.text(object.key.id), .null, .null, .null, .null])
        if let since = object.pendingSince {
            values[RowValue.pending] = .integer(since)
            values[RowValue.unsent] = UnsentCells.pack(cells).map(SQLValue.blob) ?? .null
        }
        guard let entity = object.entity, object.visibility.isVisible else {
            finish(object, mask: [], loose: LooseCells(cells))
            return
        }
        var mask = [UInt8](repeating: 0, count: (entity.columns.count + 7) / 8)
        var inner: [Cell] = []
        var undeclared: [Cell] = []
        func setAside(_ cell: Cell) {
            if Self.isUndeclared(cell, in: entity) { undeclared.append(cell) } else { inner.append(cell) }
        }
        let hasTotals = cells.contains(where: \.isTotal)
        // Cells and columns are both sorted by original name, so one pass pairs them.
        var next = 0
        for (number, property) in entity.columns.enumerated() {
            while next < cells.count, cells[next].name < property.originalName {
                setAside(cells[next])
                next += 1
            }
            let hasCell = next < cells.count && cells[next].name == property.originalName
            let json = hasCell ? cells[next].value : nil
            if property.isSealed, let json, !json.isNull {
                values.append(column(ofSealed: property, cell: json, in: object, sealer: sealer))
                inner.append(cells[next])
                next += 1
                continue
            }
            let summed = hasTotals && property.type != nil ? object.state.json(of: property) : json
            let shown = try shownValue(of: property, cell: summed, in: object, as: entity, shownTarget: shownTarget)
            if property !== entity.idAttribute { values.append(shown.column) }
            hasFaults = hasFaults || property.failure(of: shown.column, in: object.objectID) != nil
            guard hasCell else { continue }
            if json == shown.json { mask.setBit(number) } else { inner.append(cells[next]) }
            next += 1
        }
        cells[next...].forEach(setAside)
        var loose = LooseCells(undeclared)
        loose.inner = loose.inner.isEmpty ? inner : loose.inner + inner
        finish(object, mask: mask, loose: loose)
    }

    var hasUndeclaredProperties: Bool { !values[RowValue.extra].isNull }

    /// A name that the model uses for something else cannot also show as an undeclared property.
    private static func isUndeclared(_ cell: Cell, in entity: Entity) -> Bool {
        guard !cell.isMark else { return false }
        let name = CellName.property(of: cell.name)
        return entity.property(originallyNamed: name) == nil && entity.property(named: name) == nil
    }

    /// What a column shows, given its cell's JSON with any adds, if it has either.
    @inline(__always)
    private mutating func shownValue(
        of property: Property, cell json: Bytes?, in object: StoredObject, as entity: Entity,
        shownTarget: (Property) throws -> Bytes?
    ) rethrows -> AttributeType.Value {
        if property === entity.idAttribute { return AttributeType.string.value(.text(object.key.id)) }
        if property.isKey {
            guard let index = entity.key.firstIndex(where: { $0 === property }) else { return .null }
            return entity.keyValues(of: object.key.id)?[index] ?? .null
        }
        if property.type == nil {
            let target = try shownTarget(property)
            if let json, let own = AttributeType.string.read(json), own.column.text == target { return own }
            return AttributeType.string.value(target.map(SQLValue.text) ?? .null)
        }
        guard let json else { return property.defaultValue }
        if let value = property.reading(json) { return value }
        hasFaults = true
        return property.defaultValue
    }

    private mutating func column(
        ofSealed attribute: Property, cell json: Bytes, in object: StoredObject, sealer: Sealer
    ) -> SQLValue {
        var plain = json
        switch sealer.content(of: json, in: attribute.originalName, of: object.key) {
        case .locked(let keyID):
            if !missingKeys.contains(keyID) { missingKeys.append(keyID) }
            // A process with the key may have opened this very value.
            let isUnchanged = !object.columns.isEmpty && object.stateBefore[attribute.originalName]?.value == json
            return isUnchanged ? object.columns[attribute.slot] : .null
        case .broken:
            hasFaults = true
            return .null
        case .unsealed:
            hasFaults = true
        case .opened(let value, _):
            plain = value
        }
        let column = attribute.reading(plain)?.column
        hasFaults = hasFaults || !(column.map(attribute.accepts) ?? false)
        return column ?? attribute.defaultValue.column
    }

    private mutating func finish(_ object: StoredObject, mask: [UInt8], loose: LooseCells) {
        values[RowValue.clock] = .blob(PackedClock.pack(object, columnMask: mask, innerCells: loose.inner))
        values[RowValue.extra] = loose.json.map(SQLValue.text) ?? .null
    }
}
