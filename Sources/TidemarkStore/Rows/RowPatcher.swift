import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Sets attributes in a stored row without turning its other columns into cells and back.
///
/// That is only a shorter way to the same row. So it takes an object only if the usual way would do nothing more with it: it is
/// plain, the new values break no check and concern no other object, and nothing is sealed, merged or refers to a file.
package final class RowPatcher {
    /// A new value of one property.
    package typealias Setting = (property: Property, value: AttributeType.Value)

    package enum Outcome {
        case unchanged, updated
        /// Nothing was written, and the object must go the usual way.
        case declined
    }

    /// What is to be written of one row.
    struct Patch {
        /// It has the row's present change number, and no cells.
        var object: StoredObject
        var settings: [Setting] = []
        /// The clock from its mask on.
        var clockTail: Bytes = ""
        var unsent: Bytes?
        var hasCompanions: Bool = false
    }

    /// A row and its new values may each have this much. However it is escaped, the object is then small enough to sync.
    private static let maxBytes: Int = 1 << 20
    private static let maxRestampings: Int = 8

    private let rows: RowWriter
    private let checker: ConstraintChecker
    /// The latest first. Rows that were written together have the same stamps, and so share one.
    private var restampings: [Restamping] = []

    init(rows: RowWriter, checker: ConstraintChecker) {
        self.rows = rows
        self.checker = checker
    }

    /// Sets what `settings` returns, which is sorted by original name, or nil to decline. It is called once if the object shows,
    /// and can ask for the values that its columns have.
    package func patch(
        _ id: Bytes, of entity: Entity, settings: (_ column: (Property) -> SQLValue) throws -> [Setting]?
    ) throws -> Outcome {
        let table = rows.snapshot.table(of: entity)
        let key = ObjectKey(entity: entity.originalName, id: id)
        let found = try table.find(key) { row -> Patch? in
            let wanted = try settings { $0 === entity.idAttribute ? .text(id) : row.value(table.column(of: $0)) }
            guard let wanted, allows(wanted, in: entity), Self.isSimple(row, of: entity, in: table) else { return nil }
            return try patch(of: row, as: StoredObject(key: key, entity: entity), setting: wanted, in: table)
        }
        guard let patch = found ?? nil, try !checker.hasEntries(for: key) else { return .declined }
        guard !patch.settings.isEmpty else { return .unchanged }
        try rows.update(patch)
        return .updated
    }

    private func allows(_ settings: [Setting], in entity: Entity) -> Bool {
        guard !entity.hasSealedAttributes, rows.permissions.isUnrestricted else { return false }
        return settings.allSatisfy { property, value in
            let isInUniqueList = entity.isInUniqueList(property)
            let isOwnAffair = property.type != nil && !property.isKey && !isInUniqueList && property.spec.merge == nil
            let isSmall = value.json.count <= Self.maxBytes / settings.count
            return isOwnAffair && isSmall && !value.json.mayReferToFile && property.accepts(value.column)
        }
    }

    private static func isSimple(_ row: SQLRow, of entity: Entity, in table: ObjectTable) -> Bool {
        guard row.isNull(StoredColumn.extra), row.bytesOfTextsAndBlobs <= maxBytes else { return false }
        return !table.propertiesWithJSON.contains { row.borrowedBytes(table.column(of: $0)).mayReferToFile }
    }

    private func patch(of row: SQLRow, as blank: StoredObject, setting wanted: [Setting], in table: ObjectTable) throws
        -> Patch?
    {
        var patch = Patch(object: blank)
        patch.object.change = row.integer(StoredColumn.change)
        // A row that does not parse is left to the usual way, which explains the damage.
        guard
            let (mask, tail) = try? PackedClock.readHead(
                of: row.borrowedBytes(StoredColumn.clock), into: &patch.object),
            patch.object.visibility == .plain
        else { return nil }
        var replaced: [Bytes] = []
        for setting in wanted {
            let hasCell = mask.hasBit(table.maskBit(of: setting.property))
            let column = row.borrowedValue(table.column(of: setting.property))
            if hasCell, column == setting.value.column { continue }
            patch.settings.append(setting)
            replaced.append(setting.property.columnType.json(of: column))
        }
        guard !patch.settings.isEmpty else {
            return PackedClock.maskOfPlainObject(row.borrowedBytes(StoredColumn.clock)).map { _ in patch }
        }

        let isPending = !row.isNull(StoredColumn.pending)
        let history = Restamping.History(
            clockTail: tail, unsent: isPending ? row.borrowedBytes(StoredColumn.unsent) : nil)
        guard let restamping = try restamping(of: row, with: history, for: patch, in: table) else { return nil }
        patch.object.pendingSince = isPending ? row.integer(StoredColumn.pending) : rows.clock.now.unixSeconds
        patch.clockTail = restamping.clockTail
        patch.unsent = restamping.unsent(setting: patch.settings, over: replaced)
        patch.hasCompanions = restamping.hasCompanions
        return patch
    }

    private func restamping(of row: SQLRow, with history: Restamping.History, for patch: Patch, in table: ObjectTable)
        throws
        -> Restamping?
    {
        if let known = restampings.first(where: { $0.fits(history, of: patch) }) { return known }
        guard let made = try Restamping(of: row, with: history, for: patch, in: table, by: rows.clock) else {
            return nil
        }
        restampings = [made] + restampings.prefix(Self.maxRestampings - 1)
        return made
    }
}

extension Entity {
    func isInUniqueList(_ property: Property) -> Bool {
        unique.contains { list in list.properties.contains { $0 === property } }
    }
}
