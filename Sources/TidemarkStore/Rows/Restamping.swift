import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// What setting some attributes does to a row's stamps. That is the same for all rows with one history, whatever their values.
final class Restamping {
    /// All that a row says of its cells, apart from their values.
    struct History: Equatable {
        let clockTail: Bytes
        /// Nil unless the row is pending.
        let unsent: Bytes?
    }

    /// The new clock from its mask on.
    let clockTail: Bytes
    let hasCompanions: Bool
    private let history: History
    private let entity: Entity
    private let slots: [Int]
    /// The cells have no values, but for the marks'.
    private let before: ObjectState
    private var after: ObjectState
    /// For each attribute that is set, where its cell is afterwards, and the cell that it had before.
    private let written: [(index: Int, old: Cell?)]

    /// Nil if the row has cells that its columns do not show, or does not parse.
    init?(
        of row: SQLRow, with history: History, for patch: RowPatcher.Patch, in table: ObjectTable, by clock: WriteClock
    ) throws {
        var object = patch.object
        guard let entity = object.entity, let packed = try? PackedClock(row.bytes(StoredColumn.clock), into: &object),
            packed.hasOnlyMarksInside, packed.columnMask.count == (entity.columns.count + 7) / 8
        else { return nil }
        for (number, property) in entity.columns.enumerated() where packed.columnMask.hasBit(number) {
            object.state.cells.append(Cell(name: property.originalName, value: ""))
        }
        object.state.cells += packed.innerCells
        do {
            try packed.stamp(&object.state.cells)
            try table.readPending(of: row, into: &object.state.cells, since: &object.pendingSince)
        } catch {
            return nil
        }
        let before = object.state
        let names = patch.settings.map(\.property.originalName)
        var after = before
        after.write(names.map { Field(name: $0, value: "") }, at: try clock.stamp(over: object))
        after.recordWrites(replacedIn: before, by: clock.replica)
        var mask = [UInt8](packed.columnMask)
        for setting in patch.settings { mask.setBit(table.maskBit(of: setting.property)) }

        self.history = History(clockTail: history.clockTail.detached(), unsent: history.unsent?.detached())
        self.entity = entity
        self.before = before
        self.after = after
        slots = patch.settings.map(\.property.slot)
        written = names.map { (after.insertionIndex(of: $0), before[$0]) }
        hasCompanions = after.hasCompanions
        clockTail = PackedClock.tail(
            of: after.cells, columnMask: mask, innerCells: after.cells.filter { $0.isMark || $0.isCompanion })
    }

    func fits(_ other: History, of patch: RowPatcher.Patch) -> Bool {
        guard history == other, entity === patch.object.entity, slots.count == patch.settings.count else {
            return false
        }
        return slots.indices.allSatisfy { slots[$0] == patch.settings[$0].property.slot }
    }

    /// The column `tm_unsent` of one row. It remembers the values that were replaced, so it differs from row to row.
    func unsent(setting settings: [RowPatcher.Setting], over replaced: [Bytes]) -> Bytes? {
        for position in written.indices {
            guard var old = written[position].old else { continue }
            let index = written[position].index
            old.value = replaced[position]
            let new = Cell(name: old.name, value: settings[position].value.json, stamp: after.cells[index].stamp)
            after.cells[index].pending = Cell.Pending(writing: new, over: old, in: before)
        }
        return UnsentCells.pack(after.cells)
    }
}
