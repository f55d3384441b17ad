import TidemarkBase

/// Says which objects of a reply to a role are something else than a current state. Each list has their indexes, from 0.
package struct ScopeNotes: Equatable, Sendable {
    /// Receipts of objects that no longer match the role, each with the object's floor.
    package var left: [Int] = []
    /// Receipts of objects that match, and are too old.
    package var aged: [Int] = []
    /// Receipts of the cells that the hub took of a pushed object, when it refused others.
    package var taken: [Int] = []
    /// The states of pushed objects that no pull would have brought. The next push of each must name its position.
    package var unpulled: [PlacedVersion] = []

    package init() {}

    init(from header: Header) throws(Wire.Fault) {
        left = try header.list("left", \.natural)
        aged = try header.list("aged", \.natural)
        taken = try header.list("taken", \.natural)
        unpulled = try header.list("unpulled", PlacedVersion.init(json:))
    }

    func write(to header: inout HeaderWriter) {
        header.add("left", numbers: left)
        header.add("aged", numbers: aged)
        header.add("taken", numbers: taken)
        header.add("unpulled", list: unpulled.map(\.json))
    }
}
