import TidemarkBase

/// The replicated state of one object: its cells, sorted by name, none of them at or below its floor.
///
/// Replicas that have merged the same cells have equal states, in whatever order the cells came. `docs/merging.md`
/// has the rules.
package struct ObjectState: Equatable, Sendable {
    package enum Existence: Sendable {
        /// Neither a create nor a delete has arrived.
        case unknown
        case live
        /// Deleted, with its values kept, so it can be held.
        case deleted
        /// Deleted, with no create above its floor.
        case erased
    }

    package var cells: [Cell]

    package init(cells: [Cell] = []) { self.cells = cells }

    package subscript(name: Bytes) -> Cell? {
        let index = insertionIndex(of: name)
        return index < cells.count && cells[index].name == name ? cells[index] : nil
    }

    /// Puts a cell in place of the one with its name, whatever their stamps.
    package mutating func set(_ cell: Cell) {
        let index = insertionIndex(of: cell.name)
        if self[cell.name] == nil { cells.insert(cell, at: index) } else { cells[index] = cell }
    }

    /// Returns the index of the cell with this name, or where it would go.
    package func insertionIndex(of name: Bytes) -> Int {
        var low = 0
        var high = cells.count
        while low < high {
            let middle = low + (high - low) / 2
            if cells[middle].name < name { low = middle + 1 } else { high = middle }
        }
        return low
    }

    package var existence: Existence {
        // The marks sort last, and `created` first among them. So here there is no delete and no floor.
        if cells.last?.name == CellName.created { return .live }
        let deleted = self[CellName.deleted]
        guard let created = self[CellName.created] else {
            let wasDeleted = deleted != nil || floor != nil
            return wasDeleted ? .erased : .unknown
        }
        if let deleted, deleted.stamp > created.stamp { return .deleted }
        return .live
    }

    /// The stamp at and below which every cell is erased, if the object has ever been erased.
    package var floor: Stamp? { self[CellName.floor]?.stamp }
    package var hasCellsAboveFloor: Bool { cells.contains { $0.name != CellName.floor && !$0.isRecordOfSeenWrites } }
    package var greatestStamp: Stamp { cells.reduce(.lowest) { $1.isRecordOfSeenWrites ? $0 : max($0, $1.stamp) } }
    package var hasPendingCells: Bool { cells.contains { $0.pending != nil } }

    /// The merge that hub and replica share. It is commutative, associative and idempotent.
    package func merged(with other: ObjectState) -> ObjectState {
        merged(with: other) { mine, theirs in theirs.beats(mine) ? theirs : mine }
    }

    /// Joins two states by cell name, with `choose` deciding where both have the cell.
    func merged(with other: ObjectState, choose: (Cell, Cell) -> Cell) -> ObjectState {
        var result = ObjectState()
        result.cells.reserveCapacity(max(cells.count, other.cells.count))
        var next = 0
        for mine in cells {
            while next < other.cells.count, other.cells[next].name < mine.name {
                result.cells.append(other.cells[next])
                next += 1
            }
            if next < other.cells.count, other.cells[next].name == mine.name {
                result.cells.append(choose(mine, other.cells[next]))
                next += 1
            } else {
                result.cells.append(mine)
            }
        }
        result.cells.append(contentsOf: other.cells[next...])
        result.dropErasedCells()
        return result
    }

    /// Removes the cells at or below the floor, and keeps the floor itself.
    package mutating func dropErasedCells() {
        guard let floor else { return }
        cells.removeAll { $0.stamp <= floor && $0.name != CellName.floor }
    }
}
