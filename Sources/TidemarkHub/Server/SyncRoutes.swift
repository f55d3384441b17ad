import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkService

/// The routes of the sync protocol for objects.
struct SyncRoutes: Sendable {
    let longPolls: LongPollRegistry
    private let hub: Hub
    private let database: StorageGuard
    private let writeProbe: WriteProbe
    private let tokens: TokenGate
    private let sweeper: Sweeper
    // The pools are separate, so that neither pushes that wait for their turn nor passes over a whole space hold up a
    // pull. One space never takes all the writers.
    private let readers: WorkerPool = WorkerPool(name: "tidemark.hub.read", width: 3)
    private let writers: WorkerPool = WorkerPool(name: "tidemark.hub.write", width: 6, widthOfGroup: 2)
    private let verifiers: WorkerPool = WorkerPool(name: "tidemark.hub.digest", width: 1)
    /// For the pushes that are being merged, as they are once inflated.
    private let requestMemory: MemoryBudget = MemoryBudget(mebibytes: 24)

    init(hub: Hub, database: StorageGuard, writeProbe: WriteProbe, tokens: TokenGate, sweeper: Sweeper) {
        self.database = database
        self.writeProbe = writeProbe
        self.tokens = tokens
        self.sweeper = sweeper
        self.hub = hub
        longPolls = LongPollRegistry(hub: hub, database: database)
    }

    /// The route for `/v1/spaces/SPACE/OPERATION`, or nil for any other path.
    func route(_ request: HTTPRequest) throws -> HTTPRoute? {
        guard let operation = request.path.last.flatMap(HubRequest.Operation.init(rawValue:)) else { return nil }
        guard let space = try request.postedSpace() else { return nil }
        let ticket = longPolls.ticket
        return try tokens.route(request, to: space, isPush: operation == .push) { grant in
            route(operation, space: space, grant: grant, ticket: ticket)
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
                if answer.hasErasedFiles { sweeper.sweepFiles(of: space) }
                let reply = answer.reply
                if operation != .history { tokens.contacts.note(request, reply, at: arrival, space: space, by: grant) }
                let hasNews = reply.knownPosition != nil || reply.rights != nil || reply.latestNews > request.cursor
                if operation == .wait, !hasNews {
                    let poll = LongPoll(request, answeredBy: answer, grant: grant, responder: responder)
                    longPolls.hold(poll, in: space, ticket: ticket)
                } else {
                    responder.send(HTTPResponse { reply })
                }
            } catch {
                if let refusal = error as? HubRefusal, let grant, operation != .history {
                    tokens.contacts.note(refusal: refusal.detail, of: grant)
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
