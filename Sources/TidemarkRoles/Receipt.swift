import TidemarkBase
import TidemarkMerge

/// A *receipt* is an object's cells without their values. It tells a device which of its writes the hub has had.
extension ObjectState {
    /// These cells as a receipt. A null stays one, since a delete rule's null has the stamp of the link that it replaces.
    package var receipt: ObjectState {
        ObjectState(cells: cells.map { Cell(name: $0.name, value: $0.valueInReceipt, stamp: $0.stamp) })
    }

    /// Whether this receipt names that very write.
    package func isReceipt(for cell: Cell) -> Bool {
        guard let named = self[cell.name], named.stamp == cell.stamp else { return false }
        return named.value.isNull || !cell.value.isNull
    }

    /// The floor alone, or no cell if there is none.
    package var floorOnly: ObjectState { ObjectState(cells: cells.filter { $0.name == CellName.floor }) }
}

extension Cell {
    fileprivate var valueInReceipt: Bytes { isMark || value.isNull ? value : "0" }
}
