import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// The pending cells of one object, as read for a push.
package struct PendingObject {
    package let key: ObjectKey
    package let encodedCells: Bytes
    /// Where it lay. Passing this to `scanPending` goes on after it.
    package let cursor: PendingCursor
    /// Whether any of its cells is only sent again, and so may be another device's write.
    package let isCarried: Bool
    /// Whether some of its pending cells are left out.
    var isPartial: Bool = false

    /// What protocol 1 can carry of it, or nil if that is nothing.
    package func withoutCompanions() throws -> PendingObject? {
        guard let plain = try EncodedState.withoutCompanions(encodedCells) else { return nil }
        return PendingObject(
            key: key, encodedCells: plain, cursor: cursor, isCarried: isCarried, isPartial: plain != encodedCells)
    }

    /// The change number of its row.
    package var change: Int { cursor.change }
}

/// A point in the walk over pending objects: table by table, oldest first.
package struct PendingCursor: Comparable, Sendable {
    var table: Int = 0
    var since: Int = .min
    var change: Int = 0

    package init() {}

    package static func < (left: PendingCursor, right: PendingCursor) -> Bool {
        (left.table, left.since, left.change) < (right.table, right.since, right.change)
    }
}

extension Snapshot {
    /// Visits the pending objects after `cursor` that last changed by `lastChange`, while `visit` returns true.
    package func scanPending(
        after cursor: PendingCursor, through lastChange: Int, _ visit: (PendingObject) throws -> Bool
    ) throws {
        var reached = cursor
        var goesOn = true
        // One range for the rest of the current second and one for later ones, since a row value would not seek.
        let ranges = ["tm_pending = ?1 AND tm_change > ?2", "tm_pending > ?1 AND ?2 = ?2"]
        for table in tables.dropFirst(cursor.table) {
            let values: [SQLValue] = [.integer(reached.since), .integer(reached.change), .integer(lastChange)]
            for range in ranges where goesOn {
                try table.scanPending("WHERE \(range) AND +tm_change <= ?3 ORDER BY tm_pending, tm_change", values) {
                    key, encoded, since, change, isCarried in
                    reached.since = since
                    reached.change = change
                    goesOn = try visit(
                        PendingObject(key: key, encodedCells: encoded, cursor: reached, isCarried: isCarried))
                    return goesOn
                }
            }
            reached.table = reached.table + 1
            reached.since = .min
        }
    }

    /// How many objects are pending, and since when the oldest is.
    package func pendingSummary() throws -> (count: Int, oldest: Instant?) {
        var count = 0
        var oldest = Int.max
        for table in tables {
            let sql = "SELECT count(*), min(tm_pending) FROM \(table.sqlName) WHERE tm_pending IS NOT NULL"
            _ = try connection[sql].first { row in
                count += row.integer(0)
                if !row.isNull(1) { oldest = min(oldest, row.integer(1)) }
            }
        }
        let (microseconds, overflow) = oldest.multipliedReportingOverflow(by: 1_000_000)
        return (count, overflow ? nil : Instant(microseconds: microseconds))
    }

    /// Whether any object is pending. It reads one entry of each table's partial index.
    package func hasPending() throws -> Bool {
        try tables.contains { table in
            try connection.integer("SELECT 1 FROM \(table.sqlName) WHERE tm_pending IS NOT NULL LIMIT 1") == 1
        }
    }

    /// The pending cells of one object.
    package func pendingCells(of key: ObjectKey) throws -> ObjectState {
        try load(key)?.state.pendingPart ?? ObjectState()
    }

    /// Whether any object that changed after `change` is pending. It reads no more than what changed.
    package func hasPending(after change: Int) throws -> Bool {
        try tables.contains { table in
            let sql = "SELECT 1 FROM \(table.sqlName) WHERE tm_change > ? AND +tm_pending IS NOT NULL"
            return try connection.integer(sql, [.integer(change)]) == 1
        }
    }
}
