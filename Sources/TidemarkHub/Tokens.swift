import TidemarkBase
import TidemarkHashing
import TidemarkOS
import TidemarkProtocol
import TidemarkRoles

/// What a token allows, and to whom. The hub keeps this in place of the token.
package struct Grant: Equatable, Sendable {
    /// The name of the token, and so of its device in the fleet's status.
    package let name: String
    /// All that is kept of the token.
    package let hash: Bytes
    /// The space that it is for, or nil for an admin who sees every space.
    package let space: String?
    package var access: Access
    package let created: Instant
    /// When it stops working, if it does.
    package var expires: Instant?
    /// False for a token that release 1 made. Its device is not told that it is read-only, and so accepts local writes.
    let tellsRights: Bool

    package var assignment: Assignment? { access.assignment }

    /// The rights that its device is told of, unless it has a role.
    var rightsWithoutRole: Rights { access == .readOnly && tellsRights ? .readOnly : .unrestricted }

    package func hasExpired(at now: Instant) -> Bool { expires.map { $0 <= now } ?? false }

    /// A token is 256 random bits, so a fast hash without salt is enough.
    static func hash(of token: String) -> Bytes { Bytes(blake2b(Array(token.utf8), length: 32)) }
}

extension HubStorage {
    /// Makes a token and returns it. Only its hash is kept.
    package func issueToken(named name: String, space: String?, access: Access, lifetime: Age? = nil) throws -> String {
        let isValidName = (1...128).contains(name.utf8.count) && name.printable() == name
        guard isValidName else {
            throw TidemarkError(.usage, "A token's name has 1 to 128 bytes and no control characters. Choose another.")
        }
        if let space, !Wire.isValidSpaceName(space) {
            throw TidemarkError(.usage, "\(space.quoted): \(Wire.spaceNameRule)")
        }
        if let assignment = access.assignment { try check(assignment, inSpace: space ?? "") }
        let token = TokenText.random()
        let now = Environment.system.now().wholeSeconds
        let grant = Grant(
            name: name, hash: Grant.hash(of: token), space: space, access: access, created: now,
            expires: lifetime.map(now.adding), tellsRights: true)
        guard try addToken(grant) else {
            throw TidemarkError(
                .invalidData, "There is a token named \(name.quoted). Revoke it first, or choose another name.")
        }
        return token
    }

    /// Returns nil if the token is unknown or revoked.
    func grant(for token: String) throws -> Grant? { try grant(forHash: Grant.hash(of: token)) }
}
