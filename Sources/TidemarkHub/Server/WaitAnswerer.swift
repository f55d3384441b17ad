import Dispatch
import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkRoles
import TidemarkService

/// Answers the waits that have just arrived or been woken, or leaves them with the `LongPollRegistry`.
///
/// In a fleet most devices ask the same question, so waits are taken in batches, and those that are alike share one read
/// and one encoded reply. After a large batch it lets the next one gather for a moment. Its devices then end at one head,
/// and ask the same question again.
final class WaitAnswerer: Sendable {
    /// Waits with equal keys get equal answers.
    private struct Key: Hashable {
        let space: String
        let question: LongPoll.Question
        let isReadOnly: Bool
        /// A role's scope is its token's own.
        let tokenOfRole: Bytes?
    }

    private struct State {
        var waiting: [Key: [LongPoll]] = [:]
        var count: Int = 0
        var isScheduled: Bool = false
        var nextBatchAt: Double = 0
    }

    private static let pauseSecondsForEachWait: Double = 0.0005
    private static let maxPauseSeconds: Double = 0.1

    let registry: LongPollRegistry
    private let hub: Hub
    private let database: StorageGuard
    private let contacts: ContactLog
    private let pool: WorkerPool = WorkerPool(name: "tidemark.hub.news", width: 2)
    private let queue: DispatchQueue = DispatchQueue(label: "tidemark.batching")
    private let state: Locked<State> = Locked(State())

    init(hub: Hub, database: StorageGuard, contacts: ContactLog) {
        self.hub = hub
        self.database = database
        self.contacts = contacts
        registry = LongPollRegistry(hub: hub, database: database)
        registry.handNews { [weak self] polls, space in self?.add(polls, in: space) }
    }

    /// Takes waits into the next batch, and returns at once.
    func add(_ polls: [LongPoll], in space: String) {
        guard !polls.isEmpty else { return }
        let delay = state.with { state -> Double? in
            for poll in polls { state.waiting[Self.key(of: poll, in: space), default: []].append(poll) }
            state.count += polls.count
            if exchange(&state.isScheduled, with: true) { return nil }
            return max(state.nextBatchAt - monotonicSeconds(), 0)
        }
        if let delay { queue.asyncAfter(deadline: .now() + delay, execute: startBatch) }
    }

    private static func key(of poll: LongPoll, in space: String) -> Key {
        Key(
            space: space, question: poll.question, isReadOnly: poll.grant?.rightsWithoutRole.isReadOnly ?? false,
            tokenOfRole: poll.grant?.assignment == nil ? nil : poll.grant?.hash)
    }

    @Sendable private func startBatch() {
        let batch = state.with { state in
            let pause = min(Double(state.count - 1) * Self.pauseSecondsForEachWait, Self.maxPauseSeconds)
            return exchange(&state, with: State(nextBatchAt: monotonicSeconds() + pause)).waiting
        }
        for (key, polls) in batch {
            pool.run(for: WorkerPool.Owner(client: key.space)) { [self] in
                do {
                    try answer(polls, asking: key.question, in: key.space)
                } catch {
                    refuse(polls, because: error)
                }
            }
        }
    }

    private func answer(_ polls: [LongPoll], asking question: LongPoll.Question, in space: String) throws {
        let memory = MemoryBudget.Claim(on: hub.objectMemory)
        defer { extendLifetime(memory) }
        let request = question.request
        let answer = try database.run { try hub.answer(request, space: space, grant: polls[0].grant, memory: memory) }
        var reply = answer.reply
        for poll in polls { note(poll, request, answeredBy: reply, in: space) }
        let hasNews = reply.knownPosition != nil || reply.rights != nil || reply.latestNews > question.cursor
        guard hasNews else {
            registry.hold(polls.map { $0.waiting(after: answer) }, in: space)
            return
        }
        if question.hasMoved, reply.through != nil { reply.after = question.checkpoints.first }
        let response = HTTPResponse { reply }
        // A device whose token has changed gets no values. It pulls, and then meets the refusal or its new rights.
        let outdated = try reply.through == nil ? [] : hashesOfChangedTokens(among: polls)
        for poll in polls {
            let isOutdated = poll.grant.map { outdated.contains($0.hash) } ?? false
            poll.responder.send(isOutdated ? HTTPResponse { reply.withoutPage } : response)
        }
    }

    private func refuse(_ polls: [LongPoll], because error: any Error) {
        let response = HTTPResponse { throw error }
        for poll in polls {
            if let refusal = error as? HubRefusal, let grant = poll.grant {
                contacts.note(refusal: refusal.detail, of: grant)
            }
            poll.responder.send(response)
        }
    }

    /// Tells the fleet's status of a wait that has just arrived, and of each page.
    private func note(_ poll: LongPoll, _ question: HubRequest, answeredBy reply: HubReply, in space: String) {
        guard let (report, arrival) = poll.unnoted else {
            if reply.through != nil { contacts.notePage(at: reply.time, space: space) }
            return
        }
        var request = question
        request.report = report
        contacts.note(request, reply, at: arrival, space: space, by: poll.grant)
    }

    /// Reads the tokens of the polls that have been held. It runs after the page was read, so a token never gets what was
    /// committed after its revocation.
    private func hashesOfChangedTokens(among polls: [LongPoll]) throws -> Set<Bytes> {
        let held = polls.filter { $0.unnoted == nil }.compactMap(\.grant)
        let now = Environment.system.now()
        let changed = try database.run {
            try held.filter { try $0.hasExpired(at: now) || hub.storage.grant(forHash: $0.hash) != $0 }
        }
        return Set(changed.map(\.hash))
    }
}
