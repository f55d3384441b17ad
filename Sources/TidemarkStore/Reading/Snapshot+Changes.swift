import TidemarkCore
import TidemarkSQLite

/// An object's latest change, as someone sees it who last looked at an earlier one.
package struct FeedEntry {
    package enum Kind: String {
        case insert, update, delete
    }

    package let kind: Kind
    package let id: ObjectID
    package let change: Int
    package let author: String?
}

/// A reader's place in the change feed.
package struct FeedCursor: Equatable, Sendable {
    /// The change up to which the reader knew everything when it began to catch up. Kinds are relative to it.
    package private(set) var known: Int
    /// The last row read while catching up.
    package private(set) var read: Int

    package init(after change: Int) { self.init(known: change, read: change) }
    package init(known: Int, read: Int) { (self.known, self.read) = (known, read) }

    fileprivate mutating func advance(to change: Int, isLevel: Bool) {
        read = change
        if isLevel { known = change }
    }
}

extension Snapshot {
    /// Reads up to `limit` rows of the feed in commit order. It has caught up when `cursor.read` is `lastChange`.
    package func changes(after cursor: inout FeedCursor, limit: Int) throws -> [FeedEntry] {
        var rows: [StoredObject] = []
        for table in tables {
            let clauses = "WHERE tm_change > ? ORDER BY tm_change LIMIT ?"
            try table.scan(clauses, [.integer(cursor.read), .integer(limit)]) { object in
                var object = object
                (object.state, object.stateBefore, object.columns) = (ObjectState(), ObjectState(), [])
                rows.append(object)
                return true
            }
            rows = Array(rows.sorted { $0.change < $1.change }.prefix(limit))
        }
        let known = cursor.known
        let reached = rows.count < limit ? lastChange : rows.last?.change ?? lastChange
        cursor.advance(to: reached, isLevel: reached == lastChange)
        return try rows.filter { $0.shownAt > known }.map { object in
            FeedEntry(
                kind: !object.standing.isVisible ? .delete : object.flippedAt > known ? .insert : .update,
                id: object.objectID, change: object.change,
                author: object.author == 0 ? nil : try authors.name(of: object.author).string)
        }
    }
}
