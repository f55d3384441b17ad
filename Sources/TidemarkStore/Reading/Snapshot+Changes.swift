import TidemarkCore
import TidemarkSQLite

/// What happened to an object, as someone sees it who last looked at an earlier change.
public enum ChangeKind: String, Sendable {
    case insert, update, delete
}

/// An object's latest change, as someone sees it who last looked at an earlier one.
package struct FeedEntry {
    package let kind: ChangeKind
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
    /// What a cursor belongs to. A restored backup has another, since its change numbers name other changes.
    package func historyID() throws -> UInt64 {
        UInt64(truncatingIfNeeded: try connection.integer("SELECT history FROM tm_state"))
    }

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

extension Snapshot {
    /// The next changes of these entities, or of all, as the JSON that watchers get, each with the cursor after it. A
    /// page is about 64 KiB, or one object.
    package func events(after cursor: inout FeedCursor, of entities: [String]) throws -> (
        events: [(json: Bytes, cursor: FeedCursor)], isLevel: Bool
    ) {
        let wanted = Set(entities.flatMap { model?.entity(named: Bytes($0))?.family.map(\.name) ?? [$0] })
        var (events, bytes, known) = ([(json: Bytes, cursor: FeedCursor)](), 0, cursor.known)
        for entry in try changes(after: &cursor, limit: 200) where entities.isEmpty || wanted.contains(entry.id.entity)
        {
            if bytes >= 1 << 16, let last = events.last {
                cursor = last.cursor
                return (events, false)
            }
            let event: JSONValue = [
                "change": JSONValue(entry.kind.rawValue), "entity": JSONValue(entry.id.entity),
                "id": JSONValue(entry.id.id),
                "values": JSONValue(canonical: try (entry.kind == .delete ? nil : values(of: entry.id)) ?? .null),
            ]
            if entry.change == lastChange { known = lastChange }
            events.append((event.json, FeedCursor(known: known, read: entry.change)))
            bytes += event.json.count
        }
        return (events, cursor.read >= lastChange)
    }
}
