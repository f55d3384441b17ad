import TidemarkBase
import TidemarkProtocol
import TidemarkRoles

/// Why a hub does not answer a request at all.
package struct HubRefusal: Error {
    package let code: HubProblem.Code
    package let detail: String

    static func unknownRole(_ role: String) -> HubRefusal {
        HubRefusal(code: .unknownRole, detail: "The token has the role \(role.quoted), which the space's rules lack.")
    }
}

/// Who sent a request, and what the space's rules let them do as of that request's transaction.
struct Caller {
    /// The hub's clock.
    let now: Instant
    /// The name of its token, or nil on a hub that asks for none.
    let name: String?
    /// Nil if the space has none.
    let rules: SpaceRules?
    let rights: Rights
    /// Nil unless the token has a role.
    let viewer: Viewer?

    /// `grant` is nil on a hub that asks for no tokens.
    init(of request: HubRequest, with grant: Grant?, in space: String, rules: SpaceRules?, at now: Instant)
        throws(HubRefusal)
    {
        self.now = now
        name = grant?.name
        self.rules = rules
        let knowsRoles = request.capabilities.contains(.roles)
        guard let grant, let assignment = grant.assignment else {
            rights = knowsRoles ? grant?.rightsWithoutRole ?? .unrestricted : .unrestricted
            viewer = nil
            return
        }
        guard knowsRoles else {
            throw HubRefusal(
                code: .upgradeNeeded,
                detail: "The token has a role, which this device's Tidemark cannot keep to. Upgrade Tidemark on it.")
        }
        guard let resolved = rules?.rights(of: assignment) else { throw .unknownRole(assignment.role) }
        rights = resolved
        viewer = Viewer(resolved, of: grant, asking: request, in: space, at: now)
    }

    /// Whether the device's cursor belongs to the scope that it has now.
    func hasCurrentScope(in request: HubRequest) -> Bool {
        let isAheadOfClock = viewer?.isAheadOfClock ?? false
        return request.scope.rightsVersion == rights.version && !isAheadOfClock
    }
}
