/// A position in a space's commit order, with the random token of the commit that holds it. A hub that does not know
/// the pair is not the hub that handed it out.
package struct Checkpoint: Hashable, Sendable {
    package var position: Int
    package var token: UInt64

    package init(position: Int, token: UInt64) {
        self.position = position
        self.token = token
    }

    /// Before the first commit. Every hub knows it.
    package static let start: Checkpoint = Checkpoint(position: 0, token: 0)
}
