/// The sizes past which data is refused, on every path into a store or a hub.
@usableFromInline
package enum Limits {
    /// The size of one record of an import, or of one write.
    package static let recordBytes: Int = 16 << 20
    /// An object can outgrow a record, edit by edit. It must still fit a message, and a line of an export.
    package static let objectBytes: Int = 48 << 20
    /// The size of a file, unless the hub has a limit of its own.
    package static let fileBytes: Int = 4 << 30
    /// How deeply arrays and objects may nest in a record.
    package static let nestingLevels: Int = 128
    @inlinable package static var entityNameBytes: Int { 255 }
    /// The properties of one entity. Each is a column, of which SQLite allows a table 2,000.
    package static let declaredProperties: Int = 1000
    /// With the entity's name, an id must fit one index entry of any hub's database.
    @inlinable package static var idBytes: Int { 2048 }
}
