import Dispatch
import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkService
import TidemarkStore

/// One client's server-sent events.
///
/// While the client keeps up, its events come from the live view. One that falls behind reads its backlog from the store,
/// and gets each object's latest change. Either way the stream keeps only its cursor and the piece that is being sent.
final class ChangeStream: Sendable {
    private struct State {
        var feed: ChangeFeed
        var owesHeartbeat: Bool = false
        var hasGreeted: Bool = false
        var subscription: LiveView.Subscription?
    }

    private static let secondsToFirstHeartbeat: Double = 2
    /// A sleeping connection is found closed only by writing to it.
    private static let secondsBetweenHeartbeats: Double = 10
    private static let endOfEvent: Bytes = Bytes(Array(EventRenderer.jsonAfterValues) + "\n\n".utf8)

    private let streams: ChangeStreams
    /// What every event's id begins with, so that an id of another store is refused.
    private let history: String
    private let entities: [String]
    private let state: Locked<State>

    init(among streams: ChangeStreams, history: String, feed: ChangeFeed, entities: [String]) {
        self.streams = streams
        self.history = history
        self.entities = entities
        state = Locked(State(feed: feed))
    }

    deinit { streams.noteClosed() }

    /// The response's body, which keeps this stream alive.
    func start(on pool: WorkerPool) -> HTTPStream {
        let body = HTTPStream(on: pool) { try self.nextPiece() }
        let subscription = streams.view.subscribe(to: entities) { [weak body] in body?.wake() }
        state.with { $0.subscription = subscription }
        scheduleHeartbeat(of: body, afterSeconds: Self.secondsToFirstHeartbeat)
        return body
    }

    private func scheduleHeartbeat(of body: HTTPStream, afterSeconds seconds: Double) {
        DispatchQueue.global().asyncAfter(deadline: .now() + seconds) { [weak self, weak body] in
            guard let self, let body else { return }
            state.with { $0.owesHeartbeat = true }
            body.wake()
            scheduleHeartbeat(of: body, afterSeconds: Self.secondsBetweenHeartbeats)
        }
    }

    /// The parts to send next. It returns none to be called again at once, and nil to sleep until it is woken.
    private func nextPiece() throws -> [HeldBytes]? {
        let hasGreeted = state.with { exchange(&$0.hasGreeted, with: true) }
        guard hasGreeted else { return [try hold(": connected\n\n")] }

        let owesHeartbeat = state.with { exchange(&$0.owesHeartbeat, with: false) }
        // A heartbeat looks at the store itself, so that a stream ends if the store can no longer be read.
        let tail = owesHeartbeat ? nil : streams.view.tail
        var feed = state.with(\.feed)
        let page = try readPage(of: &feed, preferring: tail)
        state.with { $0.feed = feed }

        guard page.parts.isEmpty else { return page.parts }
        // A heartbeat carries the id too, so that a client which has had no event yet can resume.
        if owesHeartbeat { return [try hold(Bytes(idLine(feed.cursor) + "\n"))] }
        return page.isCaughtUp ? nil : []
    }

    /// The text of a page of events. A large event ends the page, and its values are a part of their own.
    private func readPage(
        of feed: inout ChangeFeed, preferring tail: FeedTail?
    ) throws -> (parts: [HeldBytes], isCaughtUp: Bool) {
        var text: [UInt8] = []
        var largeValues: HeldBytes?
        let isCaughtUp = try feed.readPage(preferring: tail) { renderer in
            let event = renderer.event
            text.append(contentsOf: (idLine(event.cursor) + "data: ").utf8)
            text.append(bytes: renderer.jsonBeforeValues)
            largeValues = renderer.isUnmatched ? nil : streams.largeEvents.values(of: event)
            guard largeValues == nil else { return false }

            let values = try renderer.values()
            guard values.count <= ChangeFeed.pageBytes else {
                let held = try hold(values)
                streams.largeEvents.share(held, of: event)
                largeValues = held
                return false
            }
            text.append(bytes: values)
            text.append(bytes: Self.endOfEvent)
            return text.count < ChangeFeed.pageBytes
        }
        guard !text.isEmpty else { return ([], isCaughtUp) }
        var parts = [try hold(Bytes(text))]
        if let largeValues { parts += [largeValues, try hold(Self.endOfEvent)] }
        return (parts, isCaughtUp)
    }

    private func idLine(_ cursor: FeedCursor) -> String {
        "id: \(history)-\(cursor.known)-\(cursor.read)\n"
    }

    /// Counts bytes against the memory that all slow clients share, or moves them to a scratch file.
    private func hold(_ bytes: Bytes) throws -> HeldBytes {
        try SpooledBody.holding(bytes, folder: streams.spoolFolder)
    }
}
