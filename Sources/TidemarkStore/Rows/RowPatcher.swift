import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Sets attributes in a stored row without turning its other columns into cells and back.
///
/// That is only a shorter way to the same row. So it takes an object only if the usual way would do nothing more with it: it is
/// plain, the new values break no check and concern no other object, and nothing is sealed or refers to a file.
package struct RowPatcher {
    /// A new value of one property.
    package typealias Setting = (property: Property, value: AttributeType.Value)

    package enum Outcome {
        case unchanged
        case updated
        /// Nothing was written, and the object must go the usual way.
        case declined
    }

    /// A row as it will be.
    struct Patch {
        var object: StoredObject
        var mask: [UInt8]
        var changed: [Setting] = []
    }

    private let rows: RowWriter
    private let checker: ConstraintChecker

    init(in transaction: Transaction) {
        rows = transaction.rows
        checker = transaction.checker
    }

    /// Sets what `settings` returns, which is sorted by original name, or nil to decline. It is called once if the object shows, and can ask for
    /// the values that its columns have.
    package func patch(
        _ id: Bytes, of entity: Entity, settings: (_ column: (Property) -> SQLValue) throws -> [Setting]?
    ) throws -> Outcome {
        let table = rows.snapshot.table(of: entity)
        let key = ObjectKey(entity: entity.originalName, id: id)
        let found = try table.find(key) { row -> Patch? in
            let wanted = try settings { $0 === entity.idAttribute ? .text(id) : row.value(table.column(of: $0)) }
            guard let wanted, allows(wanted, in: entity), Self.isSimple(row, of: entity, in: table) else { return nil }
            return try patch(of: row, key: key, entity: entity, setting: wanted, in: table)
        }
        guard let patch = found ?? nil, try !checker.hasEntries(for: key) else { return .declined }
        guard !patch.changed.isEmpty else { return .unchanged }
        try rows.update(patch)
        return .updated
    }

    private func allows(_ settings: [Setting], in entity: Entity) -> Bool {
        guard rows.permissions.rights.isUnrestricted, !entity.hasSealedAttributes else { return false }
        return settings.allSatisfy { property, value in
            let isOwnAffair = property.type != nil && !property.isKey && !property.isInUniqueList(of: entity)
            let isSmall = value.json.count <= Self.maxBytes / settings.count
            return isOwnAffair && isSmall && !value.json.mayReferToFile && property.accepts(value.column)
        }
    }

    /// A row and its new values may each have this much. However it is escaped, the object is then small enough to sync.
    private static let maxBytes: Int = 1 << 20

    private static func isSimple(_ row: SQLRow, of entity: Entity, in table: ObjectTable) -> Bool {
        guard row.isNull(StoredColumn.extra), row.bytesOfTextsAndBlobs <= maxBytes else { return false }
        return !entity.columns.contains {
            $0.columnType.holdsJSON && row.borrowedBytes(table.column(of: $0)).mayReferToFile
        }
    }

    /// The cells of the columns that stay get no values, since a write looks only at their names and stamps.
    private func patch(of row: SQLRow, key: ObjectKey, entity: Entity, setting wanted: [Setting], in table: ObjectTable)
        throws -> Patch?
    {
        var object = StoredObject(key: key, entity: entity)
        object.change = row.integer(StoredColumn.change)
        // A row that does not parse is left to the usual way, which explains the damage.
        guard let clock = try? PackedClock(row.borrowedBytes(StoredColumn.clock), into: &object),
            object.visibility == .plain,
            clock.hasOnlyMarksInside, clock.columnMask.count == (entity.columns.count + 7) / 8
        else { return nil }
        var patch = Patch(object: object, mask: [UInt8](clock.columnMask))
        var cells: [Cell] = []
        cells.reserveCapacity(entity.columns.count + clock.innerCells.count + 1)
        var next = 0
        for (number, property) in entity.columns.enumerated() {
            let hasCell = clock.columnMask.hasBit(number)
            var json: Bytes = ""
            if next < wanted.count, wanted[next].property === property {
                if hasCell { json = property.columnType.json(of: row.value(table.column(of: property))) }
                if json != wanted[next].value.json { patch.changed.append(wanted[next]) }
                patch.mask.setBit(number)
                next += 1
            }
            if hasCell { cells.append(Cell(name: property.originalName.unsafelyBorrowed, value: json)) }
        }
        guard !patch.changed.isEmpty else { return patch }
        for cell in clock.innerCells { cells.append(Cell(name: cell.name.detached(), value: cell.value.detached())) }
        do {
            try clock.stamp(&cells)
            try table.readPending(of: row, into: &cells, since: &patch.object.pendingSince)
        } catch {
            return nil
        }
        patch.object.state = ObjectState(cells: exchange(&cells, with: []))
        patch.object.stateBefore = patch.object.state
        let fields = patch.changed.map { Field(name: $0.property.originalName.unsafelyBorrowed, value: $0.value.json) }
        patch.object.write(fields, at: try rows.clock.stamp(over: patch.object))
        return patch
    }
}

extension Property {
    fileprivate func isInUniqueList(of entity: Entity) -> Bool {
        entity.unique.contains { $0.properties.contains { $0 === self } }
    }
}
