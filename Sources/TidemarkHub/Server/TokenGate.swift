import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkService

/// Checks the token of a device's request. Each refusal is a `HubProblem`, with a code.
struct TokenGate: Sendable {
    let storage: any HubStorage
    let database: StorageGuard
    let contacts: ContactLog
    let requiresTokens: Bool
    private let checkers: WorkerPool = WorkerPool(name: "tidemark.hub.tokens", width: 2)

    /// The route that checks the token before the body is read, and then goes on to `admit`. That is given nil on a hub that
    /// needs no tokens.
    func route(
        _ request: HTTPRequest, to space: String, isPush: Bool, admit: @escaping @Sendable (Grant?) -> HTTPRoute
    ) throws -> HTTPRoute {
        guard let token = try token(of: request) else { return admit(nil) }
        var deciding = HTTPRoute(decidedOn: checkers) { admit(try grant(for: token, to: space, isPush: isPush)) }
        deciding.owner = WorkerPool.Owner(client: token)
        return deciding
    }

    /// The token that a request must have, or nil on a hub that needs none.
    func token(of request: HTTPRequest) throws -> String? {
        guard requiresTokens else { return nil }
        guard let token = request.bearerToken else { throw HTTPResponse.unauthorised("This hub needs a token.") }
        return token
    }

    /// Reads what a token allows, and throws the refusal unless that includes the request as a whole.
    func grant(for token: String, to space: String, isPush: Bool) throws -> Grant {
        guard let grant = try database.run({ try storage.grant(for: token) }) else {
            throw try refusal(ofUnknown: token)
        }
        try authorise(grant, space: space, isPush: isPush)
        return grant
    }

    /// The attempts of a revoked token go on showing in the fleet.
    private func refusal(ofUnknown token: String) throws -> HTTPResponse {
        let revoked = try database.run { try storage.revokedGrant(forHash: Grant.hash(of: token)) }
        guard let revoked else { return .unknownToken }
        let detail = "The token was revoked."
        contacts.note(refusal: detail, of: revoked)
        return .unauthorised(detail, code: .revokedToken)
    }

    /// `RoleGate` judges the single objects of a push, and `FileGate` single files.
    private func authorise(_ grant: Grant, space: String, isPush: Bool) throws {
        func refusal(_ code: HubProblem.Code, _ detail: String) -> HTTPResponse {
            contacts.note(refusal: detail, of: grant)
            return .refusal(code, detail)
        }
        if grant.hasExpired(at: Environment.system.now()) {
            throw refusal(.expiredToken, "The token has expired.").adding("WWW-Authenticate", "Bearer")
        }
        if grant.access == .admin {
            throw HTTPResponse.refusal(.adminToken, "An admin token sees the fleet, and cannot sync.")
        }
        if grant.space != space {
            let granted = (grant.space ?? "").quoted
            throw refusal(.otherSpace, "The token is for the space \(granted), not \(space.quoted).")
        }
        if isPush, grant.access == .readOnly {
            throw refusal(.readOnlyToken, "The token is read-only, so local writes cannot be sent.")
        }
    }
}
