import Dispatch
import TidemarkBase
import TidemarkMerge
import TidemarkOS
import TidemarkProtocol
import TidemarkRoles
import TidemarkService

/// The long polls that wait for a commit to their space.
///
/// Each is answered once: after a commit that concerns it, when its rights change, or at its deadline. None misses a
/// commit that came while it was being set up. The deadline is needed because libmicrohttpd does not notice
/// a sleeping client leave.
final class LongPollRegistry: Sendable {
    typealias NewsHandler = @Sendable ([LongPoll], _ space: String) -> Void

    private struct State {
        var spaces: [String: [LongPoll]] = [:]
        /// Events are numbered, so that a request can tell whether one came while it was being looked at.
        var events: Int = 0
        /// The number of each space's latest commit event.
        var latestCommit: [String: Int] = [:]
        /// The number of the latest change of access or gap, after which everything is checked again.
        var latestRecheck: Int = 0
        /// Whether a look for passed deadlines is scheduled.
        var isSweeping: Bool = false
        /// The spaces for which a look at what concerns their roles is scheduled. One look serves many commits.
        var scheduledSpaces: Set<String> = []
    }

    private let hub: Hub
    private let database: StorageGuard
    private let newsHandler: Locked<NewsHandler?> = Locked(nil)
    private let queue: DispatchQueue = DispatchQueue(label: "tidemark.waiting")
    private let state: Locked<State> = Locked(State())

    init(hub: Hub, database: StorageGuard) {
        self.hub = hub
        self.database = database
        hub.storage.observe { [weak self] in self?.take($0) }
    }

    /// From now on hands over the polls that want a page, once there is one. The handler must not block.
    func handNews(to handler: @escaping NewsHandler) { newsHandler.with { $0 = handler } }

    /// The number of the latest event. Take it for a poll before reading its token and its space.
    var ticket: Int { state.with(\.events) }

    /// How many long polls are waiting.
    var count: Int { state.with { $0.spaces.values.reduce(0) { $0 + $1.count } } }

    /// Keeps requests until there is something to tell them.
    func hold(_ polls: [LongPoll], in space: String) {
        guard let deadline = polls.map(\.deadline).min(), let ticket = polls.map(\.ticket).min() else { return }
        var missedCommit = false
        var missedRecheck = false
        var wasSweeping = false
        state.with { state in
            for var poll in polls {
                poll.ticket = state.events
                state.spaces[space, default: []].append(poll)
            }
            missedCommit = state.latestCommit[space, default: 0] > ticket
            missedRecheck = state.latestRecheck > ticket
            wasSweeping = exchange(&state.isSweeping, with: true)
        }
        if !wasSweeping { sweepLater() }
        if missedRecheck { recheckAccess() }
        if missedCommit || missedRecheck || deadline <= monotonicSeconds() { answerDue(in: space) }
    }

    /// Answers a request. If it is a push, the poll that it names is set aside meanwhile, so that the device is not woken
    /// by its own commit.
    func sparingPoll(of push: HubRequest, in space: String, by grant: Grant?, _ answer: () throws -> Hub.Answer)
        rethrows -> Hub.Answer
    {
        guard push.operation == .push, let number = push.poll else { return try answer() }
        var spared = remove(from: space) { $0.number == number && $0.grant?.hash == grant?.hash }
        defer { hold(spared, in: space) }
        let answered = try answer()
        for index in spared.indices { spared[index].move(past: push, answeredBy: answered.reply) }
        return answered
    }

    /// Tells every waiting device that the hub is stopping.
    func dismissAll() { send(HTTPServer.stopping, to: remove { _ in true }) }

    private func take(_ event: HubEvent) {
        state.with { state in
            state.events += 1
            if case .commit(let space, _) = event {
                state.latestCommit[space] = state.events
            } else {
                state.latestRecheck = state.events
            }
        }
        switch event {
        case .commit(let space, let head):
            let due = remove(from: space) { $0.terms == nil && $0.cursor < head.position }
            newsHandler.current?(due.filter(\.question.wantsPage), space)
            answer(due.filter { !$0.question.wantsPage }, head: head)
            answerRolesSoon(in: space)
        case .accessChanged:
            recheckAccess()
        case .gap:
            recheckAccess()
            let spaces = state.with { Array($0.spaces.keys) }
            for space in spaces { answerDue(in: space) }
        }
    }

    // MARK: News

    private func answerRolesSoon(in space: String) {
        let isNeeded = state.with { state in
            let hasRoles = state.spaces[space, default: []].contains { $0.terms != nil }
            return hasRoles && state.scheduledSpaces.insert(space).inserted
        }
        guard isNeeded else { return }
        queue.async { [self] in
            state.with { _ = $0.scheduledSpaces.remove(space) }
            answerDue(in: space)
        }
    }

    /// Answers those whose time is up, and those for whom the space has something.
    private func answerDue(in space: String) {
        failingAllOnError {
            let polls = state.with { $0.spaces[space] ?? [] }
            let news = try database.run { try hub.storage.read(space: space) { try SpaceNews(in: $0, for: polls) } }
            let now = monotonicSeconds()
            let due = remove(from: space) { poll in
                if news.concerns(poll) || poll.deadline <= now { return true }
                if news.covers(poll) { poll.checkedThrough = max(poll.checkedThrough, news.head.position) }
                return false
            }
            func getsPage(_ poll: LongPoll) -> Bool { poll.question.wantsPage && news.concerns(poll) }
            newsHandler.current?(due.filter(getsPage), space)
            for (latest, group) in Dictionary(grouping: due.filter { !getsPage($0) }, by: news.latestInScope) {
                answer(group, head: news.head) { $0.latestInScope = latest }
            }
        }
    }

    private func sweepLater() {
        queue.asyncAfter(deadline: .now() + 1) { [weak self] in self?.sweep() }
    }

    /// Answers the long polls whose deadline has passed. It repeats while any are waiting.
    private func sweep() {
        let now = monotonicSeconds()
        var hasPolls = false
        let dueSpaces = state.with { state in
            hasPolls = !state.spaces.isEmpty
            state.isSweeping = hasPolls
            return state.spaces.filter { $0.value.contains { $0.deadline <= now } }.keys
        }
        for space in dueSpaces { answerDue(in: space) }
        if hasPolls { sweepLater() }
    }

    // MARK: Access

    /// Ends the long polls whose token was revoked, and those whose rights have changed.
    private func recheckAccess() {
        // Only those that were here before the list was read can be missing from it for that reason.
        let present = state.with { $0.spaces.mapValues { Set($0.compactMap(\.grant?.hash)) } }
        guard present.values.contains(where: { !$0.isEmpty }) else { return }
        failingAllOnError {
            let grants = Dictionary(try database.run(hub.storage.grants).map { ($0.hash, $0) }) { first, _ in first }
            for (space, hashes) in present {
                let revoked = hashes.subtracting(grants.keys)
                let dismissed = remove(from: space) { poll in poll.grant.map { revoked.contains($0.hash) } ?? false }
                send(.unknownToken, to: dismissed)
                let withRoles = hashes.compactMap { grants[$0] }.filter { $0.assignment != nil }
                if !withRoles.isEmpty { try announceNewRights(of: withRoles, in: space) }
            }
        }
    }

    /// A token can gain a role or change it, and never loses it.
    private func announceNewRights(of grants: [Grant], in name: String) throws {
        let (head, rules) = try database.run {
            try hub.storage.read(space: name) { ($0.head, try hub.rules.rules(of: $0)) }
        }
        var rightsByToken: [Bytes: Rights] = [:]
        for grant in grants {
            rightsByToken[grant.hash] = grant.assignment.flatMap { rules?.rights(of: $0) }
        }
        func rights(of poll: LongPoll) -> Rights? { poll.grant.flatMap { rightsByToken[$0.hash] } }
        let changed = remove(from: name) { poll in
            rights(of: poll).map { $0.version != poll.question.scope.rightsVersion } ?? false
        }
        for poll in changed {
            answer([poll], head: head) { $0.rights = rights(of: poll) }
        }
    }

    // MARK: Answering

    private func failingAllOnError(_ body: () throws -> Void) {
        do {
            try body()
        } catch {
            send(HTTPResponse(error: error), to: remove { _ in true })
        }
    }

    /// Takes the polls that are due out of one space, or out of all, and returns them. `isDue` may change one that stays.
    private func remove(from space: String? = nil, where isDue: (inout LongPoll) -> Bool) -> [LongPoll] {
        state.with { state in
            var due: [LongPoll] = []
            let names = if let space { [space] } else { Array(state.spaces.keys) }
            for name in names {
                guard var polls = state.spaces.removeValue(forKey: name) else { continue }
                var stayingCount = 0
                for index in polls.indices where !isDue(&polls[index]) {
                    polls.swapAt(stayingCount, index)
                    stayingCount += 1
                }
                due += polls[stayingCount...]
                polls.removeSubrange(stayingCount...)
                if !polls.isEmpty { state.spaces[name] = polls }
            }
            return due
        }
    }

    private func answer(_ polls: [LongPoll], head: Checkpoint, adding fill: (inout HubReply) -> Void = { _ in }) {
        guard !polls.isEmpty else { return }
        var reply = HubReply(time: Environment.system.now(), head: head)
        fill(&reply)
        send(HTTPResponse { reply }, to: polls)
    }

    private func send(_ response: HTTPResponse, to polls: [LongPoll]) {
        for poll in polls { poll.responder.send(response) }
    }
}
