import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkService

/// The routes of the sync protocol, and who may use them.
///
/// A request's token is checked before its body is read. Each refusal is a `HubProblem`, with a code.
struct SyncRoutes: Sendable {
    let longPolls: LongPollRegistry
    let contacts: ContactLog
    private let hub: Hub
    private let database: StorageGuard
    private let writeProbe: WriteProbe
    private let requiresTokens: Bool
    // The pools are separate, so that neither pushes that wait for their turn nor passes over a whole space hold up a
    // pull. One space never takes all the writers.
    private let tokenCheckers: WorkerPool = WorkerPool(name: "tidemark.hub.tokens", width: 2)
    private let readers: WorkerPool = WorkerPool(name: "tidemark.hub.read", width: 3)
    private let writers: WorkerPool = WorkerPool(name: "tidemark.hub.write", width: 6, widthOfGroup: 2)
    private let verifiers: WorkerPool = WorkerPool(name: "tidemark.hub.digest", width: 1)
    /// For the pushes that are being merged, as they are once inflated.
    private let requestMemory: MemoryBudget = MemoryBudget(mebibytes: 24)

    init(hub: Hub, database: StorageGuard, writeProbe: WriteProbe, requiresTokens: Bool) {
        self.database = database
        self.writeProbe = writeProbe
        self.requiresTokens = requiresTokens
        self.hub = hub
        longPolls = LongPollRegistry(hub: hub, database: database)
        contacts = ContactLog(storage: hub.storage, database: database)
    }

    /// The route for `/v1/spaces/SPACE/OPERATION`, or nil for any other path.
    func route(_ request: HTTPRequest) throws -> HTTPRoute? {
        guard let operation = request.path.last.flatMap(HubRequest.Operation.init(rawValue:)) else { return nil }
        guard let space = try request.postedSpace() else { return nil }
        let ticket = longPolls.ticket
        guard requiresTokens else {
            return route(operation, space: space, grant: nil, ticket: ticket)
        }
        guard let token = request.bearerToken else {
            throw HTTPResponse.unauthorised("This hub needs a token.")
        }
        var deciding = HTTPRoute(decidedOn: tokenCheckers) {
            guard let grant = try database.run({ try hub.storage.grant(for: token) }) else {
                throw try refusal(ofUnknown: token)
            }
            try authorise(grant, operation, space: space)
            return route(operation, space: space, grant: grant, ticket: ticket)
        }
        deciding.owner = WorkerPool.Owner(client: token)
        return deciding
    }

    /// The attempts of a revoked token go on showing in the fleet.
    private func refusal(ofUnknown token: String) throws -> HTTPResponse {
        let revoked = try database.run { try hub.storage.revokedGrant(forHash: Grant.hash(of: token)) }
        guard let revoked else { return .unknownToken }
        let detail = "The token was revoked."
        contacts.note(refusal: detail, of: revoked)
        return .unauthorised(detail, code: .revokedToken)
    }

    /// Throws unless the token allows the request as a whole. `RoleGate` judges the single objects of a push.
    private func authorise(_ grant: Grant, _ operation: HubRequest.Operation, space: String) throws {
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
        if operation == .push, grant.access == .readOnly {
            throw refusal(.readOnlyToken, "The token is read-only, so local writes cannot be sent.")
        }
    }

    /// The route of a request that is allowed. `grant` is nil on a hub that needs no tokens.
    private func route(_ operation: HubRequest.Operation, space: String, grant: Grant?, ticket: Int) -> HTTPRoute {
        let arrival = Environment.system.now()
        let pool = pool(for: operation)
        let bodyLimit = operation == .push ? Wire.bodyBytes : Wire.headerBytes
        var route = HTTPRoute(on: pool, bodyLimit: bodyLimit, spoolFolder: Path.temporaryFolder) { body, responder in
            let requestClaim = MemoryBudget.Claim(on: requestMemory)
            let objectClaim = MemoryBudget.Claim(on: hub.objectMemory)
            defer { extendLifetime((requestClaim, objectClaim)) }
            do {
                let request = try HubRequest(operation, decoding: bytes(of: body, within: requestClaim))
                let answer = try database.run {
                    try hub.answer(request, space: space, grant: grant, memory: objectClaim)
                }
                let reply = answer.reply
                if operation != .history { contacts.note(request, reply, at: arrival, space: space, by: grant) }
                let hasNews = reply.knownPosition != nil || reply.rights != nil || reply.latestNews > request.cursor
                if operation == .wait, !hasNews {
                    let poll = LongPoll(request, answeredBy: answer, grant: grant, responder: responder)
                    longPolls.hold(poll, in: space, ticket: ticket)
                } else {
                    responder.send(HTTPResponse { reply })
                }
            } catch {
                if let refusal = error as? HubRefusal, let grant, operation != .history {
                    contacts.note(refusal: refusal.detail, of: grant)
                }
                let response = HTTPResponse { throw error }
                if operation == .push, response.status >= 500 { writeProbe.notePushFailure() }
                responder.send(response)
            }
        }
        route.owner = WorkerPool.Owner(client: grant?.name ?? "", group: space)
        return route
    }

    private func pool(for operation: HubRequest.Operation) -> WorkerPool {
        switch operation {
        case .push: writers
        case .digest, .history: verifiers
        case .pull, .wait: readers
        }
    }

    /// Waits until there is memory for a body and for what it inflates to, and returns it.
    private func bytes(of body: HTTPBody, within claim: MemoryBudget.Claim) throws -> Bytes {
        guard case .spooled(let file) = body else {
            claim.raise(toBytes: Wire.inflatedSize(ofBodyStarting: body.bytes) ?? 0)
            return body.bytes
        }
        do {
            let size = file.size ?? 0
            let start = try file.read(upTo: 32, at: 0)
            let inflatedSize = Wire.inflatedSize(ofBodyStarting: start) ?? 0
            claim.raise(toBytes: max(size, inflatedSize))
            return try file.read(upTo: size, at: 0)
        } catch {
            throw error.explained(.store, "The hub cannot read its scratch file", remedy: "Check the hub's TMPDIR.")
        }
    }
}

extension HTTPRequest {
    /// The space in `/v1/spaces/SPACE/OPERATION`, or nil for a path of another form. It throws unless the request is a POST
    /// in this hub's version of the protocol.
    func postedSpace() throws -> String? {
        guard path.count == 4, path[1] == "spaces" else { return nil }
        guard path[0] == "v\(Wire.version)" else { throw HTTPResponse.otherVersion }
        guard method == "POST" else { throw HTTPResponse.notAllowed("POST") }
        guard Wire.isValidSpaceName(path[2]) else { throw HTTPResponse.refusal(.invalidSpaceName, Wire.spaceNameRule) }
        return path[2]
    }
}

extension HTTPResponse {
    static var unknownToken: HTTPResponse {
        unauthorised("This hub does not know the token.", code: .unknownToken)
    }

    static func unauthorised(_ cause: String, code: HubProblem.Code = .tokenNeeded) -> HTTPResponse {
        refusal(code, cause).adding("WWW-Authenticate", "Bearer")
    }

    /// The HTTP form of a reply, or of the failure to make one.
    init(replying reply: () throws -> HubReply) {
        do {
            self = .message(try reply().encoded())
        } catch let fault as Wire.Fault {
            self = .refusal(for: fault)
        } catch let refusal as HubRefusal {
            self = .refusal(refusal.code, refusal.detail)
        } catch {
            self.init(error: error)
        }
    }

    fileprivate static var otherVersion: HTTPResponse {
        let detail = "This hub speaks version \(Wire.version) of the protocol. Upgrade the hub."
        return refusal(.otherVersion, detail)
    }

    static func refusal(_ code: HubProblem.Code, _ detail: String) -> HTTPResponse {
        let problem = HubProblem.encoded(code, detail)
        return json(problem.body, status: problem.status, type: HubProblem.mediaType)
    }

    private static func refusal(for fault: Wire.Fault) -> HTTPResponse {
        switch fault {
        case .foreign:
            return refusal(.malformedMessage, "The body is no Tidemark message.")
        case .otherVersion:
            return otherVersion
        case .tooLarge:
            let detail = "A message may inflate to \(Wire.bodyBytes >> 20) MiB. Send or ask for less."
            return refusal(.messageTooLarge, detail)
        case .malformed(let reason):
            return refusal(.malformedMessage, "The message is malformed: \(reason).")
        }
    }

    /// Many slow devices may each wait for a page, so a large message waits in a scratch file.
    private static func message(_ bytes: Bytes) -> HTTPResponse {
        var body = SpooledBody(folder: nil)
        do {
            try body.append(bytes)
            return body.response(type: Wire.mediaType)
        } catch {
            // With no room for a scratch file, pulls must still work.
            return HTTPResponse(type: Wire.mediaType, body: bytes)
        }
    }
}
