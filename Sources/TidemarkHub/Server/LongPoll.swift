import TidemarkBase
import TidemarkMerge
import TidemarkOS
import TidemarkProtocol
import TidemarkService

/// A request that waits until there is something to tell its device.
struct LongPoll {
    let cursor: Int
    let deadline: Double
    /// Nil on a hub that asks for no tokens.
    let grant: Grant?
    /// The version of the rights that the device has.
    let rightsVersion: String?
    /// For a role, the terms under which a commit concerns it.
    let terms: Set<Term>?
    /// For a role, the position up to which nothing past its cursor concerns it.
    var checkedThrough: Int
    let responder: HTTPResponder

    init(_ request: HubRequest, answeredBy answer: Hub.Answer, grant: Grant?, responder: HTTPResponder) {
        cursor = request.cursor
        deadline = monotonicSeconds() + Double(request.waitSeconds)
        self.grant = grant
        rightsVersion = request.scope.rightsVersion
        terms = answer.terms
        checkedThrough = answer.reply.head.position
        self.responder = responder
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
