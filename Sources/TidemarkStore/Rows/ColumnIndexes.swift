import TidemarkBase

/// Where the columns of a table of objects lie, in the order of its declaration.
enum StoredColumn {
    static let change: Int = 0
    static let id: Int = 1
    static let pending: Int = 2
    static let unsent: Int = 3
    static let clock: Int = 4
    static let extra: Int = 5
    /// In a declared entity's table.
    static let firstTyped: Int = 6
    /// In `tm_objects`.
    static let entity: Int = 6
}

/// The same among the values of a row that is to be inserted, which lack the change number.
enum RowValue {
    static let id: Int = StoredColumn.id - 1
    static let pending: Int = StoredColumn.pending - 1
    static let unsent: Int = StoredColumn.unsent - 1
    static let clock: Int = StoredColumn.clock - 1
    static let extra: Int = StoredColumn.extra - 1
    static let firstTyped: Int = StoredColumn.firstTyped - 1
}

/// A clock's mask has a bit for each of its entity's columns.
extension Bytes {
    func hasBit(_ number: Int) -> Bool { number >> 3 < count && self[number >> 3] >> UInt8(number & 7) & 1 == 1 }
}

extension [UInt8] {
    mutating func setBit(_ number: Int) { self[number >> 3] |= 1 << UInt8(number & 7) }
    mutating func clearBit(_ number: Int) { self[number >> 3] &= ~(1 << UInt8(number & 7)) }
}
