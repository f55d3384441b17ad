/// Local writes. Each leaves its cells pending.
extension ObjectState {
    /// A new object with these fields, which are sorted by name.
    package init(creating fields: [Field], at stamp: Stamp) {
        self.init()
        cells.reserveCapacity(fields.count + 1)
        for field in fields {
            cells.append(Cell(name: field.name, value: field.value, stamp: stamp, pending: Cell.Pending()))
        }
        let created = Cell(name: CellName.created, value: "", stamp: stamp, pending: Cell.Pending())
        cells.insert(created, at: insertionIndex(of: CellName.created))
    }

    /// Writes fields that are sorted by name.
    package mutating func write(_ fields: [Field], at stamp: Stamp) {
        let written = fields.map { Cell(name: $0.name, value: $0.value, stamp: stamp, pending: Cell.Pending()) }
        self = merged(with: ObjectState(cells: written)) { old, new in
            var cell = new
            cell.pending = old.pending ?? Cell.Pending(replacing: old)
            return cell
        }
    }

    package mutating func mark(_ name: Bytes, at stamp: Stamp) {
        write([Field(name: name, value: "")], at: stamp)
    }

    /// Drops every cell, here and wherever the floor arrives.
    package mutating func erase() {
        mark(CellName.floor, at: greatestStamp)
    }

    /// Creates a held tombstone again with the values that it shows. They are stamped just above all that it had: past
    /// any floor that its erasure would set, yet below every edit that is made with it in view.
    package mutating func revive(by replica: UInt64) {
        let shown = cells.filter { cell in
            !cell.isMark
                && CellName.splitMember(cell.name).flatMap { self[$0.property] }.map { cell.stamp >= $0.stamp } != false
        }
        let stamp = Stamp(time: 0, replica: replica).raised(above: greatestStamp)
        write(shown.map { Field(name: $0.name, value: $0.value) }, at: stamp)
        mark(CellName.created, at: stamp)
    }

    /// The cells that the hub has not acknowledged.
    package var pendingPart: ObjectState {
        cells.allSatisfy { $0.pending != nil } ? self : ObjectState(cells: cells.filter { $0.pending != nil })
    }

    /// Clears each pending cell that is still the one that was sent. One that was written since now replaces that.
    package mutating func acknowledge(_ sent: ObjectState) {
        for index in cells.indices where cells[index].pending != nil {
            guard let sent = sent[cells[index].name] else { continue }
            cells[index].pending = sent.isSameWrite(as: cells[index]) ? nil : Cell.Pending(replacing: sent)
        }
    }
}
