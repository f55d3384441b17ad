import TidemarkBase
import TidemarkSQLite

/// What happened to an object, as someone sees it who last looked at an earlier change.
public enum ChangeKind: String, Sendable {
    case insert, update, delete
}

/// An object's latest change, as someone sees it who last looked at an earlier one.
package struct FeedEntry {
    package let kind: ChangeKind
    package let isEvicted: Bool
    package let id: ObjectID
    package let change: Int
    /// Who the history names for the change.
    package let author: String?
}

/// How far a reader has come in the change feed.
package struct FeedCursor: Equatable, Sendable {
    /// The change up to which the reader knows everything. Kinds are relative to it.
    package private(set) var known: Int
    /// The last row read while catching up.
    package private(set) var read: Int

    /// The cursor of a reader that is caught up with this change.
    package init(after change: Int) { self.init(known: change, read: change) }

    package init(known: Int, read: Int) {
        self.known = known
        self.read = read
    }
}

extension Snapshot {
    /// What a cursor belongs to. A restored backup has another, since its change numbers name other changes.
    package func historyID() throws -> UInt64 {
        UInt64(truncatingIfNeeded: try connection.integer("SELECT history FROM tm_state"))
    }

    /// Reads up to `limit` rows of the feed in commit order. It has caught up when `cursor.read` is `lastChange`.
    package func changes(after cursor: inout FeedCursor, limit: Int) throws -> [FeedEntry] {
        let page = try feedPage(after: cursor.read, limit: limit)
        let known = cursor.known
        let isCaughtUp = page.end == lastChange
        cursor = FeedCursor(known: isCaughtUp ? lastChange : known, read: page.end)
        return try page.rows.compactMap { row in
            guard let kind = row.kind(since: known) else { return nil }
            let id = try objectID(inFeedRow: row)
            let author = row.author == 0 ? nil : try authors.name(of: row.author).string
            return FeedEntry(kind: kind, isEvicted: row.isEvicted, id: id, change: row.change, author: author)
        }
    }
}
