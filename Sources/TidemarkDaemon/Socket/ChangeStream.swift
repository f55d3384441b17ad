import Dispatch
import Tidemark
import TidemarkOS
import TidemarkService

/// One client's server-sent events. It keeps only a cursor, so a client that falls behind gets each object's latest change.
final class ChangeStream: Sendable {
    private struct State {
        var cursor: FeedCursor
        var owesHeartbeat: Bool = false
        var hasGreeted: Bool = false
        var subscription: Store.Subscription?
    }

    private static let mostStreams: Int = 512
    /// A sleeping connection is found closed only by writing to it.
    private static let heartbeatSeconds: Double = 10
    private static let open: Locked<Int> = Locked(0)

    private let store: Store
    private let history: String
    private let entities: [String]
    private let state: Locked<State>

    static func response(from store: Store, since: String?, entities: [String], on pool: WorkerPool) throws
        -> HTTPResponse
    {
        guard open.current < mostStreams else {
            throw HTTPResponse.problem(
                503, "\(mostStreams) streams are open already. Close some, or try again shortly."
            ).adding("Retry-After", "10")
        }
        let (history, lastChange) = try store.read { (String(try $0.historyID().hexadecimal.suffix(8)), $0.lastChange) }
        let changes = ChangeStream(
            store, history: history, entities: entities,
            cursor: try cursor(since: since, history: history, lastChange: lastChange))
        let stream = HTTPStream(on: pool) { try changes.nextPiece() }
        let subscription = store.subscribe { [weak stream] in stream?.wake() }
        changes.state.with { $0.subscription = subscription }
        changes.beat(stream, afterSeconds: 2)
        return HTTPResponse(type: "text/event-stream", content: .stream(stream)).adding("Cache-Control", "no-store")
    }

    private init(_ store: Store, history: String, entities: [String], cursor: FeedCursor) {
        self.history = history
        (self.store, self.entities, state) = (store, entities, Locked(State(cursor: cursor)))
        Self.open.with { $0 += 1 }
    }

    deinit { Self.open.with { $0 -= 1 } }

    private static func cursor(since id: String?, history: String, lastChange: Int) throws -> FeedCursor {
        guard let id, !id.isEmpty else { return FeedCursor(after: lastChange) }
        guard id != "0" else { return FeedCursor(after: 0) }
        let parts = id.split(separator: "-", omittingEmptySubsequences: false)
        guard parts.count == 3, let known = Int(parts[1]), let read = Int(parts[2]), known <= read else {
            throw HTTPResponse.problem(
                400, "\(id.quoted) is no event's id. Pass the last one that came, or 0 for every object.")
        }
        guard parts[0] == history, read <= lastChange else {
            throw HTTPResponse.problem(
                409, "That event is not of this store, which was restored or is another. Begin again with since=0.")
        }
        return FeedCursor(known: known, read: read)
    }

    private func idLine(_ cursor: FeedCursor) -> [UInt8] {
        Array("id: \(history)-\(cursor.known)-\(cursor.read)\n".utf8)
    }

    private func beat(_ stream: HTTPStream, afterSeconds seconds: Double) {
        DispatchQueue.global().asyncAfter(deadline: .now() + seconds) { [weak self, weak stream] in
            guard let self, let stream else { return }
            state.with { $0.owesHeartbeat = true }
            stream.wake()
            beat(stream, afterSeconds: Self.heartbeatSeconds)
        }
    }

    private func nextPiece() throws -> Bytes? {
        guard state.with({ exchange(&$0.hasGreeted, with: true) }) else { return ": connected\n\n" }
        var cursor = state.with(\.cursor)
        let (events, isLevel) = try store.read { try $0.events(after: &cursor, of: entities) }
        let owesHeartbeat = state.with { state in
            state.cursor = cursor
            return exchange(&state.owesHeartbeat, with: false)
        }
        if events.isEmpty, isLevel, !owesHeartbeat { return nil }
        // A heartbeat carries the id too, so that a client which has had no event yet can resume.
        guard !events.isEmpty else { return owesHeartbeat ? Bytes(idLine(cursor) + [0x0A]) : "" }
        return Bytes(events.flatMap { idLine($0.cursor) + "data: ".utf8 + $0.json + [0x0A, 0x0A] })
    }
}
