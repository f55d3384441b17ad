import TidemarkBase
import TidemarkMerge
import TidemarkOS
import TidemarkProtocol
import TidemarkService

/// A request that waits until there is something to tell its device.
struct LongPoll {
    /// All that the answer to a wait depends on, apart from its token.
    struct Question: Hashable {
        var cursor: Int
        var checkpoints: [Checkpoint]
        var scope: ScopeClaim
        let capabilities: Capabilities
        let asksForIdentity: Bool
        let wantsPage: Bool
        /// Whether the device's own pushes have moved the cursor and the checkpoint.
        var hasMoved: Bool = false

        var request: HubRequest {
            var request = HubRequest(.wait, cursor: cursor, checkpoints: checkpoints)
            request.capabilities = capabilities
            request.scope = scope
            request.asksForIdentity = asksForIdentity
            request.poll = wantsPage ? 0 : nil
            return request
        }
    }

    private(set) var question: Question
    /// The number by which the device's pushes name it.
    let number: Int?
    let deadline: Double
    /// Nil on a hub that asks for no tokens.
    let grant: Grant?
    let responder: HTTPResponder
    /// What the device said about itself and when that arrived, until the fleet's status has it.
    private(set) var unnoted: (report: HubRequest.Report?, arrival: Instant)?
    /// The registry's event up to which it has missed nothing.
    var ticket: Int
    /// For a role, the terms under which a commit concerns it.
    private(set) var terms: Set<Term>?
    /// For a role, the position up to which nothing past its cursor concerns it.
    var checkedThrough: Int = 0

    var cursor: Int { question.cursor }

    init(_ request: HubRequest, at arrival: Instant, ticket: Int, grant: Grant?, responder: HTTPResponder) {
        question = Question(
            cursor: request.cursor, checkpoints: request.checkpoints, scope: request.scope,
            capabilities: request.capabilities, asksForIdentity: request.asksForIdentity,
            wantsPage: request.poll != nil)
        number = request.poll
        deadline = monotonicSeconds() + Double(request.waitSeconds)
        unnoted = (request.report, arrival)
        self.ticket = ticket
        self.grant = grant
        self.responder = responder
    }

    /// The same poll, to be held because this answer has no news.
    func waiting(after answer: Hub.Answer) -> LongPoll {
        var poll = self
        poll.unnoted = nil
        poll.terms = answer.terms
        poll.checkedThrough = answer.reply.head.position
        return poll
    }

    /// Moves it past a push of its own device, if that leaves the device caught up.
    mutating func move(past push: HubRequest, answeredBy reply: HubReply) {
        guard reply.previousHead == push.cursor, reply.outcomes.entries.isEmpty else { return }
        guard push.scope.rightsVersion == question.scope.rightsVersion, reply.head.position > cursor else { return }
        question.cursor = reply.head.position
        question.checkpoints = [reply.head]
        question.scope.asOf = reply.asOf
        question.hasMoved = true
        checkedThrough = reply.head.position
    }
}

/// What a space has that some long polls may be waiting for, as of one commit.
struct SpaceNews {
    let head: Checkpoint
    /// The position after which the roles' terms were looked for.
    private let start: Int
    private var latestByTerm: [Term: Int] = [:]
    /// The terms that were looked up one by one, if not all were looked for.
    private var lookedOnlyFor: Set<Term>?

    init(in space: any SpaceReader, for polls: [LongPoll]) throws {
        head = space.head
        let scoped = polls.filter { $0.terms != nil }
        start = scoped.map(\.checkedThrough).min() ?? .max
        guard start < head.position else { return }
        let index = ScopeIndex(tables: space.tables)
        if let latest = try index.latestPositions(after: start) {
            latestByTerm = latest
            return
        }
        for term in Set(scoped.compactMap(\.terms).joined()) {
            latestByTerm[term] = try index.latestPosition(of: [term])
        }
        lookedOnlyFor = Set(latestByTerm.keys)
    }

    /// Whether this says all that a role's poll has not been checked for. One that came meanwhile may reach back further.
    func covers(_ poll: LongPoll) -> Bool {
        guard let terms = poll.terms, poll.checkedThrough >= start else { return false }
        return lookedOnlyFor.map(terms.isSubset) ?? true
    }

    func concerns(_ poll: LongPoll) -> Bool {
        guard let latest = latestInScope(of: poll) else { return poll.cursor != head.position }
        // A head that has gone back is that of a restored hub.
        return latest > poll.cursor || head.position < poll.cursor
    }

    /// For a role, the latest position that concerns it, or its cursor if that is later.
    func latestInScope(of poll: LongPoll) -> Int? {
        poll.terms?.reduce(poll.cursor) { max($0, latestByTerm[$1] ?? 0) }
    }
}
