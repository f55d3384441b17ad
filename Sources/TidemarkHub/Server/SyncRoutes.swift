import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkService

/// The routes of the sync protocol for objects.
struct SyncRoutes: Sendable {
    /// What a request asks, as far as its headers tell.
    private struct Call {
        let operation: HubRequest.Operation
        let space: String
        let arrival: Instant
        /// The latest event of the long polls before its token was read.
        let ticket: Int
    }

    /// A body up to this size is read before its token is checked, which saves the request a turn on another thread.
    private static let maxUncheckedBytes: Int = 4096

    private let waits: WaitAnswerer
    private let hub: Hub
    private let database: StorageGuard
    private let writeProbe: WriteProbe
    private let tokens: TokenGate
    private let sweeper: Sweeper
    // The pools are separate, so that neither pushes that wait for their turn nor passes over a whole space hold up a
    // pull. One space never takes all the writers.
    private let readers: WorkerPool = WorkerPool(name: "tidemark.hub.read", width: 3)
    private let waiters: WorkerPool = WorkerPool(name: "tidemark.hub.wait", width: 2)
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
        waits = WaitAnswerer(hub: hub, database: database, contacts: tokens.contacts)
    }

    var longPolls: LongPollRegistry { waits.registry }

    /// The route for `/v1/spaces/SPACE/OPERATION`, or nil for any other path.
    func route(_ request: HTTPRequest) throws -> HTTPRoute? {
        guard let operation = request.path.last.flatMap(HubRequest.Operation.init(rawValue:)) else { return nil }
        guard let space = try request.postedSpace() else { return nil }
        let call = Call(operation: operation, space: space, arrival: Environment.system.now(), ticket: longPolls.ticket)
        let isPush = operation == .push
        let declaredBytes = request.headers["content-length"].flatMap { Int($0) } ?? .max
        if declaredBytes <= Self.maxUncheckedBytes, let token = try tokens.token(of: request) {
            return route(call, client: token, bodyLimit: Self.maxUncheckedBytes) {
                try tokens.grant(for: token, to: space, isPush: isPush)
            }
        }
        return try tokens.route(request, to: space, isPush: isPush) { grant in
            route(call, client: grant?.name ?? "", bodyLimit: isPush ? Wire.bodyBytes : Wire.headerBytes) { grant }
        }
    }

    /// - Parameter authorise: Returns the request's grant, or nil on a hub that needs no tokens.
    private func route(_ call: Call, client: String, bodyLimit: Int, authorise: @escaping @Sendable () throws -> Grant?)
        -> HTTPRoute
    {
        let pool = pool(for: call.operation)
        var route = HTTPRoute(on: pool, bodyLimit: bodyLimit, spoolFolder: Path.temporaryFolder) { body, responder in
            let grant = try authorise()
            do {
                try handle(call, body: body, grant: grant, responder: responder)
            } catch {
                if let refusal = error as? HubRefusal, let grant, call.operation != .history {
                    tokens.contacts.note(refusal: refusal.detail, of: grant)
                }
                let response = HTTPResponse { throw error }
                if call.operation == .push, response.status >= 500 { writeProbe.notePushFailure() }
                responder.send(response)
            }
        }
        route.owner = WorkerPool.Owner(client: client, group: call.space)
        return route
    }

    private func handle(_ call: Call, body: HTTPBody, grant: Grant?, responder: HTTPResponder) throws {
        let requestClaim = MemoryBudget.Claim(on: requestMemory)
        let objectClaim = MemoryBudget.Claim(on: hub.objectMemory)
        defer { extendLifetime((requestClaim, objectClaim)) }
        let request = try HubRequest(call.operation, decoding: bytes(of: body, within: requestClaim))
        let space = call.space
        guard call.operation != .wait else {
            let poll = LongPoll(request, at: call.arrival, ticket: call.ticket, grant: grant, responder: responder)
            return waits.add([poll], in: space)
        }
        let answer = try longPolls.sparingPoll(of: request, in: space, by: grant) {
            try database.run { try hub.answer(request, space: space, grant: grant, memory: objectClaim) }
        }
        if answer.hasErasedFiles { sweeper.sweepFiles(of: space) }
        if call.operation != .history {
            tokens.contacts.note(request, answer.reply, at: call.arrival, space: space, by: grant)
        }
        responder.send(HTTPResponse { answer.reply })
    }

    private func pool(for operation: HubRequest.Operation) -> WorkerPool {
        switch operation {
        case .push: writers
        case .digest, .history: verifiers
        case .pull: readers
        case .wait: waiters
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
