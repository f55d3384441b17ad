import TidemarkBase

/// Follows the change feed for a watcher, who may stop after any event and resume from its cursor.
///
/// An object is an insert if it appeared after the cursor's `known`, so `known` should follow each event that is sent. But
/// a write moves its row to the end of the feed. If `a` appears at change 1 and is edited at 3, then the event of change 2
/// must leave `known` at 0, or `a` would later count as an update. So the reader looks ahead for such moved rows, and
/// holds `known` back only while one of them is unsent. An object that is sent during that time and then edited is
/// reported as an insert again. No object is ever reported as an update before its insert.
package struct FeedReader: Sendable {
    /// Until the row at `change` has been read, `known` may not pass `maxKnown`.
    private struct Hold {
        var change: Int
        let maxKnown: Int
    }

    /// How much JSON a watcher should gather from one snapshot.
    package static let pageBytes: Int = 64 << 10
    private static let pageRows: Int = 200
    /// Looking ahead soon overtakes a long backlog, and yet keeps each read short.
    private static let lookaheadRows: Int = 4000
    private static let maxHolds: Int = 256

    package private(set) var cursor: FeedCursor
    private let entities: [String]
    /// The change up to which moved rows have been looked for.
    private var lookedAhead: Int
    /// Both of their numbers ascend, so the first is the one that counts.
    private var holds: [Hold] = []

    /// Follows these entities with their descendants, or all if there are none.
    package init(from cursor: FeedCursor, entities: [String]) {
        self.cursor = cursor
        self.entities = entities
        lookedAhead = cursor.read
    }

    /// Visits the next events while `visit` returns true, and returns whether the reader has caught up.
    package mutating func read(
        from snapshot: Snapshot, _ visit: (FeedEvent) throws -> Bool
    ) throws -> Bool {
        try readPage(from: snapshot, visit)
    }

    /// Reads from a tail as from its snapshot. It visits nothing and returns nil if the reader is behind the tail or
    /// ahead of it, or if the tail lacks values that the reader needs.
    package mutating func read(
        from tail: FeedTail, _ visit: (FeedEvent) throws -> Bool
    ) throws -> Bool? {
        let isBehind = cursor.known < tail.start
        let isAhead = max(cursor.read, lookedAhead) > tail.lastChange
        guard !isBehind, !isAhead else { return nil }
        let filter = EntityFilter(entities, in: tail.model)
        guard tail.hasValues(after: cursor, for: filter) else { return nil }
        return try readPage(from: tail, visit)
    }

    private mutating func readPage(
        from source: some FeedSource, _ visit: (FeedEvent) throws -> Bool
    ) throws -> Bool {
        let filter = EntityFilter(entities, in: source.model)
        let page = try source.feedPage(after: cursor.read, limit: Self.pageRows)
        try lookAhead(from: page, in: source, filter: filter)
        for row in page.rows {
            let kind = row.kind(since: cursor.known)
            advance(to: row.change, lastChange: source.lastChange)
            guard let kind else { continue }
            let id = try source.objectID(inFeedRow: row)
            guard filter.includes(id.key.entity) else { continue }
            let version = FeedEvent.Version(change: row.change, modelNumber: source.modelNumber)
            let event = FeedEvent(kind: kind, isEvicted: row.isEvicted, id: id, version: version, cursor: cursor)
            let wantsMore = try visit(event)
            guard wantsMore else { return false }
        }
        advance(to: page.end, lastChange: source.lastChange)
        return cursor.read >= source.lastChange
    }

    /// Adds a hold for each moved row, in the page and beyond it, that has not been looked at yet.
    private mutating func lookAhead(
        from page: FeedPage, in source: some FeedSource, filter: EntityFilter
    ) throws {
        let start = max(lookedAhead, page.end)
        let further = try source.feedPage(after: start, limit: Self.lookaheadRows)
        for row in page.rows + further.rows where row.change > lookedAhead {
            guard row.shownAt > cursor.known else { continue }
            let firstUnknown = row.flippedAt > cursor.known ? row.flippedAt : row.shownAt
            let hasMoved = firstUnknown < row.change
            guard hasMoved else { continue }
            let isWatched =
                try filter.includesAll || filter.includes(source.objectID(inFeedRow: row).key.entity)
            if isWatched { add(Hold(change: row.change, maxKnown: firstUnknown - 1)) }
        }
        lookedAhead = further.end
    }

    /// Appends a hold, in place of the earlier ones that it is at least as strict as.
    private mutating func add(_ hold: Hold) {
        while let last = holds.last, last.maxKnown >= hold.maxKnown { holds.removeLast() }
        if holds.count < Self.maxHolds {
            holds.append(hold)
        } else {
            // The last hold is stricter, so it can stand for this one too.
            holds[holds.count - 1].change = hold.change
        }
    }

    /// Moves the cursor past a row. Its `known` follows as far as the holds allow.
    private mutating func advance(to change: Int, lastChange: Int) {
        while let first = holds.first, first.change <= change { holds.removeFirst() }
        var known = cursor.known
        let hasSeenAllMoves = lookedAhead >= lastChange
        if hasSeenAllMoves {
            let maxKnown = holds.first?.maxKnown ?? change
            known = max(known, min(change, maxKnown))
        }
        cursor = FeedCursor(known: known, read: change)
    }
}
