import Tidemark
import TidemarkOS
import TidemarkService
import TidemarkStore

/// Opens the change streams of one store, limits how many are open, and has what they share.
final class ChangeStreams: Sendable {
    private static let maxStreams: Int = 512

    let service: ObjectService
    let view: LiveView
    /// Where events wait that are too large for memory.
    let spoolFolder: String?
    let largeEvents: LargeEvents = LargeEvents()
    private let pool: WorkerPool
    private let openCount: Locked<Int> = Locked(0)

    init(service: ObjectService, view: LiveView, pool: WorkerPool, spoolFolder: String?) {
        self.service = service
        self.view = view
        self.pool = pool
        self.spoolFolder = spoolFolder
    }

    /// A response with the events after the one whose id is `since`, or from now on.
    func open(since: String?, entities: [String], where condition: String?) throws -> HTTPResponse {
        let end = try service.endOfFeed()
        let history = String(end.historyID.hexadecimal.suffix(8))
        let cursor = try Self.cursor(since: since, history: history, lastChange: end.lastChange)
        let feed = try service.feed(from: cursor, entities: entities, where: condition)
        try admitOne()
        let stream = ChangeStream(among: self, history: history, feed: feed, entities: entities)
        return HTTPResponse(type: "text/event-stream", content: .stream(stream.start(on: pool)))
            .adding("Cache-Control", "no-store")
            // nginx would otherwise hold events back until its buffer is full.
            .adding("X-Accel-Buffering", "no")
    }

    /// Each stream calls this as it goes.
    func noteClosed() { openCount.with { $0 -= 1 } }

    private func admitOne() throws {
        try openCount.with { count in
            guard count < Self.maxStreams else {
                let reason =
                    "\(Self.maxStreams) streams are open already. Close some, or try again shortly."
                throw HTTPResponse.problem(503, reason).adding("Retry-After", "10")
            }
            count += 1
        }
    }

    /// Reads an event's id, which is the history and the two numbers of a cursor, joined by hyphens.
    private static func cursor(since id: String?, history: String, lastChange: Int) throws -> FeedCursor {
        guard let id, !id.isEmpty else { return FeedCursor(after: lastChange) }
        guard id != "0" else { return FeedCursor(after: 0) }
        let parts = id.split(separator: "-", omittingEmptySubsequences: false)
        guard parts.count == 3, let known = Int(parts[1]), let read = Int(parts[2]), known <= read else {
            let remedy = "Pass the last one that came, or 0 for every object."
            throw HTTPResponse.problem(400, "\(id.quoted) is no event's id. \(remedy)")
        }
        guard parts[0] == history, read <= lastChange else {
            let cause = "That event is not of this store, which was restored or is another."
            throw HTTPResponse.problem(409, "\(cause) Begin again with since=0.")
        }
        return FeedCursor(known: known, read: read)
    }
}
