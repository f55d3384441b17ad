import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Pairs a new, plain object with the partner that it claims in a one-to-one, without loading either.
///
/// That is only a shorter way to the same rows. So it takes a partner only if no rule has anything to decide: the partner is plain,
/// it claims nothing in that relationship, nothing else claims it, and no check depends on whom it is paired with.
struct PartnerPatcher {
    let rows: RowWriter

    private var snapshot: Snapshot { rows.snapshot }

    /// The entity of the link's target, if that is a partner which can be taken this way.
    func entity(ofFreeTargetOf link: Link) throws -> Entity? {
        let side = link.relationship.inverse
        guard let entity = try entity(ofTargetOf: link), !entity.hasSealedAttributes, !entity.isInUniqueList(side)
        else {
            return nil
        }
        let key = ObjectKey(entity: entity.originalName, id: link.target)
        let table = snapshot.table(of: entity)
        let claimsNothing = try table.find(key) { row in
            var object = StoredObject(key: key)
            // A row that does not parse is left to the usual way, which explains the damage.
            guard row.isNull(table.column(of: side)), let clock = try? Self.clock(of: row, into: &object) else {
                return false
            }
            return object.visibility == .plain && !clock.innerCells.contains { $0.name == side.originalName }
        }
        guard claimsNothing == true, try !snapshot.links.hasRow(for: link), try !rows.checker.hasEntries(for: key)
        else {
            return nil
        }
        return entity
    }

    /// Indexes the link of a claimant that has been inserted, and has its free target show the claimant.
    func pair(_ claimant: ObjectKey, by link: Link, withTargetIn entity: Entity) throws {
        let side = link.relationship.inverse
        let table = snapshot.table(of: entity)
        let key = ObjectKey(entity: entity.originalName, id: link.target)
        let found = try table.find(key) { row in
            var patch = RowPatcher.Patch(object: StoredObject(key: key, entity: entity))
            let clock = try Self.clock(of: row, into: &patch.object)
            patch.clockTail = clock.tail(onceFilling: side.originalName, maskBit: table.maskBit(of: side))
            patch.settings = [(side, side.columnType.value(.text(claimant.id)))]
            if !row.isNull(StoredColumn.pending) { patch.object.pendingSince = row.integer(StoredColumn.pending) }
            if !row.isNull(StoredColumn.unsent) { patch.unsent = row.bytes(StoredColumn.unsent) }
            return patch
        }
        guard let patch = found else { throw snapshot.connection.damaged("the row of \(key) has gone") }
        try rows.update(partner: patch)
        try snapshot.links.insertRow(for: link, of: claimant, as: .plain)
    }

    private func entity(ofTargetOf link: Link) throws -> Entity? {
        let family = link.relationship.target.family
        if family.count == 1 { return family[0] }
        let name = try snapshot.links.target(of: link)?.key.entity
        return family.first { $0.originalName == name }
    }

    /// The clock borrows from the row.
    private static func clock(of row: SQLRow, into object: inout StoredObject) throws(MalformedData) -> PackedClock {
        object.change = row.integer(StoredColumn.change)
        return try PackedClock(row.borrowedBytes(StoredColumn.clock), into: &object)
    }
}
