import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// An object's row, as far as it tells what happened to the object and when.
struct FeedRow: Sendable {
    /// Nil in the table that all entities share, where the entity is stored behind the values.
    let entity: Entity?
    let id: Bytes
    /// The number of the author's name, or 0 if the write had no author.
    let author: Int
    /// The last change that wrote the row, whether or not that altered what the object shows.
    let change: Int
    let isVisible: Bool
    /// The last change that altered what the object shows.
    let shownAt: Int
    /// The last change at which the object appeared or went.
    let flippedAt: Int
    /// Whether the object went because it left the store's scope, as opposed to being deleted.
    let isEvicted: Bool

    /// What happened to the object after the change `known`, or nil if nothing did that shows.
    func kind(since known: Int) -> ChangeKind? {
        guard shownAt > known else { return nil }
        guard isVisible else { return .delete }
        return flippedAt > known ? .insert : .update
    }
}

/// Some rows of the change feed in commit order.
///
/// It reads none of their values, so a large object costs no more than a small one.
struct FeedPage {
    let rows: [FeedRow]
    /// The change up to which no row is left out.
    let end: Int
}

extension FeedPage {
    /// Reads the first `limit` rows past the change `start`, by merging those of every table.
    init(of snapshot: Snapshot, after start: Int, limit: Int) throws {
        var rows: [FeedRow] = []
        var end = snapshot.lastChange
        let declared = (snapshot.model?.entities ?? []).filter { !$0.isAbstract }
        for entity in [nil] + declared where start < end {
            let layout = entity.map(snapshot.layout)
            let idColumn = layout?.id ?? "tm_id"
            let table = layout?.name ?? "tm_objects"
            let sql = """
                SELECT tm_change, \(idColumn), tm_clock FROM \(table)
                WHERE tm_change > ? AND tm_change <= ? ORDER BY tm_change LIMIT ?
                """
            let bounds: [SQLValue] = [.integer(start), .integer(end), .integer(limit)]
            let found = try snapshot.connection[sql].all(bounds) {
                try Self.decode($0, of: entity, on: snapshot.connection)
            }
            guard !found.isEmpty else { continue }
            rows = Array((rows + found).sorted { $0.change < $1.change }.prefix(limit))
            // Once the page is full, the remaining tables matter only up to its last row.
            if rows.count == limit, let last = rows.last { end = last.change }
        }
        self.init(rows: rows, end: end)
    }

    private static func decode(
        _ row: SQLRow, of entity: Entity?, on connection: Connection
    ) throws -> FeedRow {
        var object = StoredObject(key: ObjectKey(entity: "", id: row.bytes(1)))
        object.change = row.integer(0)
        do {
            _ = try PackedClock(row.borrowedBytes(2), into: &object)
        } catch {
            throw connection.damaged("the row of the id \(object.key.id.quoted): \(error.reason)")
        }
        return FeedRow(
            entity: entity, id: object.key.id, author: object.author, change: object.change,
            isVisible: object.visibility.isVisible, shownAt: object.shownAt,
            flippedAt: object.flippedAt,
            isEvicted: object.visibility == .unborn && object.flippedAt == object.change)
    }
}
