/// What one side of the protocol can do beyond release 1. Every request and reply states its sender's.
///
/// They travel as one number, so they cost a few bytes however many there are. A side that states none is release 1.
/// A bit that a reader does not know means nothing to it. To add one, take the next bit, add it to `current`, and list
/// it in `docs/protocol.md`. A bit never changes its meaning.
package struct Capabilities: OptionSet, Hashable, Sendable {
    package let rawValue: Int

    package init(rawValue: Int) { self.rawValue = rawValue }

    /// It reads, or writes, the outcomes of a push as codes with messages.
    package static let outcomes: Capabilities = Capabilities(rawValue: 1)
    /// A replica releases the displaced versions that it has dealt with, and a hub then forgets them.
    package static let releases: Capabilities = Capabilities(rawValue: 2)

    /// A replica keeps to its rights and its scope, and a hub tells it of them. A pull from the start also brings the
    /// published model first.
    package static let roles: Capabilities = Capabilities(rawValue: 4)

    /// A replica reads companion cells, and a hub takes them. A hub leaves them out for any other replica.
    package static let companions: Capabilities = Capabilities(rawValue: 8)

    /// A hub names its identity, and pulls only some ranges if it is asked to.
    package static let meetings: Capabilities = Capabilities(rawValue: 16)

    /// Everything that this build can do.
    package static let current: Capabilities = [.outcomes, .releases, .roles, .companions, .meetings]
}
