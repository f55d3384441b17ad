import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkRoles

/// Leave for some devices to register tokens of their own. The hub keeps this in place of the code.
package struct Invitation: Equatable, Sendable {
    package enum State: String, Sendable {
        case live, spent, expired, revoked
    }

    /// The limit on a hub's live invitations.
    static let maxLive: Int = 10_000
    /// How many others it remembers, so that it can say why they no longer work.
    static let maxEnded: Int = 1000
    package static let maxUses: Int = 1_000_000

    /// All that is kept of the secret.
    package let hash: Bytes
    package let space: String
    /// What each of its tokens allows.
    package let access: Access
    package let created: Instant
    package let expires: Instant
    /// How many devices may join with it.
    package let uses: Int
    /// How many have.
    package var used: Int = 0
    package var revoked: Instant?

    /// What people call it. It gives nothing of the secret away.
    package var id: String { hash.prefix(6).hexadecimal }

    package func state(at now: Instant) -> State {
        if revoked != nil { return .revoked }
        if used >= uses { return .spent }
        return expires <= now ? .expired : .live
    }

    /// Why no device can join with it, if none can.
    func refusal(at now: Instant) -> HubRefusal? {
        switch state(at: now) {
        case .live:
            return nil
        case .spent:
            let detail = "The invitation is used up: it was for \(uses.counting("device"))."
            return HubRefusal(code: .spentInvitation, detail: detail)
        case .expired:
            return HubRefusal(code: .expiredInvitation, detail: "The invitation expired at \(expires.rfc3339).")
        case .revoked:
            return HubRefusal(code: .revokedInvitation, detail: "The invitation was revoked.")
        }
    }
}

/// What an operator asks of a new invitation.
package struct InvitationTerms {
    package let hub: String
    package let space: String
    package var access: Access = .readWrite
    package var uses: Int = 1
    /// Nil means a week.
    package var lifetime: Age?
    /// As DER.
    package var certificates: [Bytes] = []

    package init(hub: String, space: String) {
        self.hub = hub
        self.space = space
    }
}

extension HubStorage {
    /// Makes an invitation, and returns it with its code. Only the hash of its secret is kept.
    package func invite(on terms: InvitationTerms) throws -> (invitation: Invitation, code: InvitationCode) {
        guard Wire.isValidSpaceName(terms.space) else {
            throw TidemarkError(.usage, "\(terms.space.quoted): \(Wire.spaceNameRule)")
        }
        if let assignment = terms.access.assignment { try check(assignment, inSpace: terms.space) }
        var secret: [UInt8] = []
        while secret.count < InvitationCode.secretBytes { secret.append(fixed: Environment.system.random()) }
        let now = Environment.system.now().wholeSeconds
        let weekLater = Instant(microseconds: now.microseconds + 7 * 86_400 * 1_000_000)
        let invitation = Invitation(
            hash: InvitationCode.hash(ofSecret: Bytes(secret)), space: terms.space, access: terms.access, created: now,
            expires: terms.lifetime.map(now.adding) ?? weekLater, uses: terms.uses)
        guard try addInvitation(invitation) else {
            throw TidemarkError(
                .invalidData,
                "The hub has \(Invitation.maxLive.grouped) live invitations, which is its limit. "
                    + "Revoke some, or let one serve many devices with --uses.")
        }
        let code = InvitationCode(
            hub: terms.hub, space: terms.space, secret: Bytes(secret), certificates: terms.certificates)
        return (invitation, code)
    }
}
