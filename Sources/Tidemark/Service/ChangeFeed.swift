import TidemarkStore

/// One watcher's way through a store's changes, a page at a time.
///
/// It keeps only its cursor and holds no read between pages, so a watcher may stall for any time. One that has fallen
/// behind gets each object's latest change.
package struct ChangeFeed: Sendable {
    /// How much JSON a watcher should gather from one page.
    package static let pageBytes: Int = FeedReader.pageBytes

    private let store: Store
    private var reader: FeedReader
    private var condition: FeedCondition?

    init(of store: Store, from cursor: FeedCursor, entities: [String], condition: FeedCondition?) {
        self.condition = condition
        self.store = store
        reader = FeedReader(from: cursor, entities: entities)
    }

    /// Where the watcher would resume.
    package var cursor: FeedCursor { reader.cursor }

    /// Visits the next events while `visit` returns true, and returns whether the watcher has caught up.
    ///
    /// The events come from `tail` if that has all that the watcher lacks, and otherwise from the store.
    package mutating func readPage(
        preferring tail: FeedTail? = nil, _ visit: (EventRenderer) throws -> Bool
    ) throws -> Bool {
        if let tail, condition == nil {
            let isCaughtUp = try reader.read(from: tail) { event in
                try visit(EventRenderer(event: event, source: .tail(tail)))
            }
            if let isCaughtUp { return isCaughtUp }
        }
        return try store.read { snapshot in
            var judge = condition
            defer { condition = judge }
            let query = try judge?.query(in: snapshot)
            return try reader.read(from: snapshot) { event in
                let verdict = try query.flatMap { try judge?.judge(event, by: $0, in: snapshot) } ?? .report
                return try verdict == .skip
                    || visit(
                        EventRenderer(
                            event: event, source: .store(snapshot), isUnmatched: verdict == .reportAsUnmatched))
            }
        }
    }
}
