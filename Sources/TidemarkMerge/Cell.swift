import TidemarkBase

/// One value of an object, with the stamp of its write. Cells are what is stored and replicated; whatever an object
/// shows is derived from them. `docs/merging.md` has the rules.
package struct Cell: Equatable, Sendable {

    /// A property's name, a member's name (see `CellName`), a `Companion`'s or a mark.
    package var name: Bytes
    /// Canonical JSON. A mark's is empty.
    package var value: Bytes
    package var stamp: Stamp
    /// It is nil once the hub has acknowledged this cell.
    package var pending: Pending?

    package init(name: Bytes, value: Bytes, stamp: Stamp = .lowest, pending: Pending? = nil) {
        self.name = name
        self.value = value
        self.stamp = stamp
        self.pending = pending
    }

    /// The merge rule: the greater stamp wins; on equal stamps null, then the greater bytes.
    package func beats(_ other: Cell) -> Bool {
        if stamp != other.stamp { return stamp > other.stamp }
        if value.isNull != other.value.isNull { return value.isNull }
        return value > other.value
    }

    /// Whether both have the same stamp and value, whatever is pending on either.
    package func isSameWrite(as other: Cell) -> Bool { stamp == other.stamp && value == other.value }

    /// Whether this cell records a create, a delete or a floor, and so holds no value.
    package var isMark: Bool { name.count == 1 && (0xFC...0xFE).contains(name[0]) }
}

/// The cell names that are not properties. They use bytes that UTF-8 never does, so no property can collide with them.
package enum CellName {
    /// The marks. An object exists when it was created no earlier than it was deleted; both merge by maximum, which
    /// together is one last-writer-wins flag that also remembers whether there was a create above the floor.
    package static let created: Bytes = Bytes(constant: 0xFC)
    package static let deleted: Bytes = Bytes(constant: 0xFD)
    package static let floor: Bytes = Bytes(constant: 0xFE)

    /// It stands between the property and the id in a member's name.
    static let separator: UInt8 = 0xFF

    /// The cell that says whether, and where, the object `id` is in the to-many `property`.
    package static func member(_ id: Bytes, of property: Bytes) -> Bytes {
        Bytes(Array(property) + [separator] + id)
    }

    /// The property that a cell belongs to, be it the property's own, a member's or a companion.
    package static func property(of name: Bytes) -> Bytes { name.slice(0..<(name.offset(of: separator) ?? name.count)) }

    /// The two parts of a member's name, or nil for any other name.
    package static func splitMember(_ name: Bytes) -> (property: Bytes, id: Bytes)? {
        guard let offset = name.offset(of: separator), Companion(named: name) == nil else { return nil }
        return (name.slice(0..<offset), name.slice(from: offset + 1))
    }
}
