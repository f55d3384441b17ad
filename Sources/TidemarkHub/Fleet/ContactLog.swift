import Dispatch
import TidemarkBase
import TidemarkOS
import TidemarkProtocol

/// Gathers what devices say about themselves, and writes it off the requests' path: at once on a quiet hub, and every few
/// seconds on a busy one.
final class ContactLog: Sendable {
    private struct State {
        /// The contacts that are not yet written, by their token's hash.
        var contacts: [Bytes: Contact] = [:]
        /// The requests that are not yet written, by space.
        var traffic: [String: Traffic] = [:]
        /// Whether a flush is on its way.
        var isScheduled: Bool = false
        /// Each write moves this on, and while it lies well ahead the writes wait.
        var busyUntil: Double = 0

        mutating func add(_ contact: Contact, of grant: Grant) {
            contacts[grant.hash] = contacts[grant.hash]?.updated(by: contact) ?? contact
        }

        mutating func count(isPush: Bool, at time: Instant, in space: String) {
            var counts = traffic[space] ?? Traffic(space: space, minute: time.unixMinutes, pushes: 0, pulls: 0)
            if isPush { counts.pushes += 1 } else { counts.pulls += 1 }
            traffic[space] = counts
        }
    }

    private static let secondsPerWrite: Double = 0.1
    private static let secondsWhenBusy: Double = 2

    private let storage: any HubStorage
    private let database: StorageGuard
    private let queue: DispatchQueue = DispatchQueue(label: "tidemark.contacts")
    private let state: Locked<State> = Locked(State())

    init(storage: any HubStorage, database: StorageGuard) {
        self.storage = storage
        self.database = database
    }

    /// Notes that a request with this token was refused, and why.
    func note(refusal: String, of grant: Grant) {
        var contact = Contact(time: Environment.system.now())
        contact.refusal = "Refused: " + refusal
        change { $0.add(contact, of: grant) }
    }

    /// Notes an answered request. `grant` is nil on a hub that asks for no tokens.
    func note(_ request: HubRequest, _ reply: HubReply, at arrival: Instant, space: String, by grant: Grant?) {
        var contact = Contact(time: reply.time)
        contact.cursor = Self.cursor(after: request, reply)
        contact.conflicts = request.report?.conflicts
        if let report = request.report {
            contact.clockOffsetSeconds = Int(report.time.seconds(since: arrival).rounded())
        }
        contact.refusal = request.report?.problem.map { "Blocked: " + $0 } ?? ""
        contact.news = Self.news(in: request, reply)
        change { state in
            if let grant { state.add(contact, of: grant) }
            let isPush = request.operation == .push
            if isPush || request.operation == .pull || reply.through != nil {
                state.count(isPush: isPush, at: reply.time, in: space)
            }
        }
    }

    /// Counts the page that ends a long poll as a pull.
    func notePage(at time: Instant, space: String) { change { $0.count(isPush: false, at: time, in: space) } }

    /// Writes what is gathered, unless that takes long.
    func flushSoon() { Worker(name: "tidemark.contacts.last", flush).join(seconds: 0.5) }

    private static func news(in request: HubRequest, _ reply: HubReply) -> DeviceNews {
        let report = request.report
        var news = DeviceNews(profile: report?.profile, refused: report?.refused)
        if let instance = report?.instance { news.sightings = [Sighting(instance: instance, time: reply.time)] }
        let refusals = reply.outcomes.entries.filter { $0.outcome.code != .changed }
        news.refusals = DeviceDetails.latest(
            of: refusals.map { RefusalNote(reason: $0.outcome.reason, objects: $0.indexes.count, time: reply.time) })
        return news
    }

    /// The position that the device has pulled up to once it has taken this reply.
    private static func cursor(after request: HubRequest, _ reply: HubReply) -> Int {
        let hasDiverged = reply.knownPosition != nil
        if hasDiverged || reply.rights != nil { return 0 }
        // A role that has all that concerns it is not behind, wherever its cursor is.
        if reply.latestNews <= request.cursor { return reply.head.position }
        let isCaughtUpAfterPush = reply.previousHead == request.cursor
        if isCaughtUpAfterPush { return reply.head.position }
        return reply.through?.position ?? request.cursor
    }

    /// Changes what is gathered, and makes sure that a flush follows.
    private func change(_ body: (inout State) -> Void) {
        let delay = state.with { state -> Double? in
            body(&state)
            let hasNothingToWrite = state.contacts.isEmpty && state.traffic.isEmpty
            if hasNothingToWrite || state.isScheduled { return nil }
            state.isScheduled = true

            let now = monotonicSeconds()
            state.busyUntil = max(state.busyUntil, now) + Self.secondsPerWrite
            let isBusy = state.busyUntil > now + Self.secondsWhenBusy
            let isOnlyTraffic = state.contacts.isEmpty
            return isBusy || isOnlyTraffic ? Self.secondsWhenBusy : 0
        }
        if let delay { queue.asyncAfter(deadline: .now() + delay, execute: flush) }
    }

    @Sendable private func flush() {
        let (contacts, traffic) = state.with { state in
            state.isScheduled = false
            return (exchange(&state.contacts, with: [:]), exchange(&state.traffic, with: [:]))
        }
        guard !contacts.isEmpty || !traffic.isEmpty else { return }
        let oldest = Environment.system.now().unixMinutes - FleetStatus.chartMinutes
        // The guard logs a failure, and each device says it all again at its next request.
        try? database.run { try storage.record(contacts, Array(traffic.values), oldestMinute: oldest) }
    }
}
