/// The sizes past which data is refused, on every path into a store or a hub.
package enum Limits {
    package static let recordBytes: Int = 16 << 20
    package static let nestingLevels: Int = 128
    package static let entityNameBytes: Int = 255
    /// With the entity's name, an id must fit one index entry of any hub's database.
    package static let idBytes: Int = 2048
}
