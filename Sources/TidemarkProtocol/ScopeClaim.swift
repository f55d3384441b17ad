import TidemarkBase

/// What a replica with restricted rights takes its scope to be. Its cursor means something only under that scope.
///
/// A hub that finds the claim out of date does nothing but send the rights. A claim can only narrow what its sender gets, so
/// a hub need not trust it.
package struct ScopeClaim: Hashable, Sendable {
    /// `Rights.version` of the rights that the replica has. Nil for unrestricted ones.
    package var rightsVersion: String?
    /// The latest time of the hub's clock by which the replica's objects have been aged.
    package var asOf: Instant?
    /// The hub's head when the replica began to pull this scope. It holds no object that was too old already by then.
    package var since: Int

    package init(rightsVersion: String? = nil, asOf: Instant? = nil, since: Int = 0) {
        self.rightsVersion = rightsVersion
        self.asOf = asOf
        self.since = since
    }

    init(from header: Header) throws(Wire.Fault) {
        rightsVersion = try header.optional("rights", \.string)
        asOf = try header.optional("asOf", \.instant)
        since = try header.optional("since", \.natural) ?? 0
    }

    func write(to header: inout HeaderWriter) {
        guard let rightsVersion else { return }
        header.add("rights", JSONValue(rightsVersion))
        header.add("asOf", number: asOf?.microseconds)
        header.add("since", number: since)
    }
}
