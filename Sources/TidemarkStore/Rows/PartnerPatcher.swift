import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Pairs ready-made rows with the partners that they name in one-to-ones, without loading either object.
///
/// That is only a shorter way to the same rows. So it takes a partner only if no rule has anything to decide: the partner is plain,
/// it claims nothing in that relationship, nothing else claims it, and no check depends on whom it is paired with.
struct PartnerPatcher {
    /// A pair that can be written once the claimant's row is in.
    private struct Pair {
        /// The index of the claimant's row in its run.
        let row: Int
        let claimant: ObjectKey
        let link: Link
        /// What is to be written of the partner's row.
        let patch: RowPatcher.Patch
    }

    private let rows: RowWriter
    /// A run is short, so the list is too. It borrows from the run's batch.
    private var planned: [Pair] = []

    init(rows: RowWriter) { self.rows = rows }

    private var snapshot: Snapshot { rows.snapshot }

    /// Forgets the pairs of the previous run.
    mutating func startRun() { planned.removeAll(keepingCapacity: true) }

    /// Plans the pairs of a run's next row. Returns false if the row must go the usual way, which ends the run.
    mutating func planPairs(of values: UnsafeMutableBufferPointer<SQLValue>, like shape: RowShape, asRow row: Int)
        throws
        -> Bool
    {
        for (relationship, index) in shape.links where relationship.isOneToOne {
            guard let partner = values[index].text, let id = values[RowValue.id].text else { continue }
            let link = Link(relationship, to: partner)
            // A second patch of one row would start from what the first replaces.
            guard !planned.contains(where: { $0.link.target == partner && $0.link.leadsToFamily(of: link) }),
                let patch = try patch(ofTargetOf: link, claimedBy: id)
            else { return false }
            let claimant = ObjectKey(entity: shape.entityName, id: id)
            planned.append(Pair(row: row, claimant: claimant, link: link, patch: patch))
        }
        return true
    }

    /// Writes the pairs of the run's first rows, which have just been inserted.
    func writePairs(ofFirstRows count: Int) throws {
        for pair in planned where pair.row < count {
            try snapshot.links.insertRow(for: pair.link, of: pair.claimant, as: .plain)
            try rows.update(partner: pair.patch)
        }
    }

    /// The write after which the link's target shows its claimant, or nil if the target does not qualify.
    private func patch(ofTargetOf link: Link, claimedBy claimant: Bytes) throws -> RowPatcher.Patch? {
        let side = link.relationship.inverse
        guard let entity = try entity(ofTargetOf: link), Self.isOwnAffair(side, of: entity) else { return nil }
        let partner = StoredObject(key: ObjectKey(entity: entity.originalName, id: link.target), entity: entity)
        let table = snapshot.table(of: entity)
        let found = try table.find(partner.key) { Self.patch(of: $0, as: partner, freeIn: side, in: table) }
        guard var patch = found ?? nil, try !snapshot.links.hasRow(for: link),
            try !rows.checker.hasEntries(for: partner.key)
        else { return nil }
        patch.settings = [(side, side.columnType.value(.text(claimant)))]
        return patch
    }

    private func entity(ofTargetOf link: Link) throws -> Entity? {
        let family = link.relationship.target.family
        if family.count == 1 { return family[0] }
        let name = try snapshot.links.target(of: link)?.key.entity
        return family.first { $0.originalName == name }
    }

    private static func isOwnAffair(_ side: Property, of entity: Entity) -> Bool {
        !entity.hasSealedAttributes && !entity.isInUniqueList(side)
    }

    /// All of a patch but its setting, if the row is plain and neither shows nor claims a partner on this side.
    private static func patch(of row: SQLRow, as blank: StoredObject, freeIn side: Property, in table: ObjectTable)
        -> RowPatcher.Patch?
    {
        var patch = RowPatcher.Patch(object: blank)
        patch.object.change = row.integer(StoredColumn.change)
        // A row that does not parse is left to the usual way, which explains the damage.
        guard row.isNull(table.column(of: side)),
            let clock = try? PackedClock(row.borrowedBytes(StoredColumn.clock), into: &patch.object),
            patch.object.visibility == .plain,
            !clock.innerCells.contains(where: { $0.name == side.originalName })
        else { return nil }
        patch.clockTail = clock.tail(onceFilling: side.originalName, maskBit: table.maskBit(of: side))
        if !row.isNull(StoredColumn.pending) { patch.object.pendingSince = row.integer(StoredColumn.pending) }
        if !row.isNull(StoredColumn.unsent) { patch.unsent = row.bytes(StoredColumn.unsent) }
        return patch
    }
}

extension Link {
    fileprivate func leadsToFamily(of other: Link) -> Bool {
        relationship.target.root === other.relationship.target.root
    }
}
