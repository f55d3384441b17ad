import TidemarkBase

extension Cell {
    /// An earlier value that a pending cell keeps, to compare a pulled cell with. It is never sent.
    ///
    /// A text keeps the values that its edits started from. A total keeps the copy that the hub has, and a floor the totals
    /// that it dropped.
    package struct Base: Equatable, Sendable {
        package let name: Bytes
        package let value: Bytes
        package let stamp: Stamp
        /// What that write had seen, as `Ancestry` writes it. It is empty if nothing says.
        package let seen: Bytes
        /// Whether the present hub is known to have had it.
        package let wasOnHub: Bool

        package init(_ cell: Cell, seen: Bytes = "", wasOnHub: Bool = true) {
            name = cell.name
            value = cell.value
            stamp = cell.stamp
            self.seen = seen
            self.wasOnHub = wasOnHub
        }

        /// A cell of a state, with what the state says that it had seen.
        init(_ cell: Cell, in state: ObjectState, wasOnHub: Bool) {
            self.init(cell, seen: state.record(of: cell) ?? "", wasOnHub: wasOnHub)
        }

        var cell: Cell { Cell(name: name, value: value, stamp: stamp) }
    }
}
