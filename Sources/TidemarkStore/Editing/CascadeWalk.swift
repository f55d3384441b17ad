import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Finds all that a delete cascades to, depth first. The objects that wait for their turn lie in a temporary table, since one
/// parent may have any number of children.
final class CascadeWalk {
    private let snapshot: Snapshot
    private let reached: KeyTable
    /// How many lists of children have been pushed. The latest list is popped first, from its greatest key down.
    private var lists: Int = 0
    private var waitingCount: Int = 0

    init(in snapshot: Snapshot, filling reached: KeyTable) {
        self.snapshot = snapshot
        self.reached = reached
    }

    /// Adds the visible ones of these objects to the table, each followed by all that cascades from it.
    func walk(from keys: [ObjectKey]) throws {
        for key in keys.reversed() {
            try visit(key)
            while let child = try pop() { try visit(child) }
        }
    }

    private func visit(_ key: ObjectKey) throws {
        guard let object = try snapshot.load(key), object.visibility.isVisible, try reached.insert(key) else { return }
        for relationship in object.relationships where relationship.spec.onDelete == .cascade {
            lists += 1
            if relationship.isOneToOne {
                try snapshot.partner(of: object, by: relationship).map(push)
            } else {
                try snapshot.scanLinked(to: object, by: relationship, .visible, push)
            }
        }
    }

    private func push(_ key: ObjectKey) throws {
        let connection = snapshot.connection
        if waitingCount == 0 {
            let columns = "list, entity, id, PRIMARY KEY(list, entity, id)"
            try connection["CREATE TEMP TABLE IF NOT EXISTS tm_children(\(columns)) WITHOUT ROWID"].run()
            // A walk that ended in an error has left its rows.
            try connection["DELETE FROM temp.tm_children"].run()
        }
        let sql = "INSERT OR IGNORE INTO temp.tm_children VALUES (?, ?, ?)"
        waitingCount += try connection[sql].run([.integer(lists), .text(key.entity), .text(key.id)])
    }

    private func pop() throws -> ObjectKey? {
        guard waitingCount > 0 else { return nil }
        let selection = "SELECT list, entity, id FROM temp.tm_children ORDER BY list DESC, entity DESC, id DESC LIMIT 1"
        let last = try snapshot.connection[selection].first { row in
            (list: row.integer(0), key: ObjectKey(entity: row.bytes(1), id: row.bytes(2)))
        }
        guard let (list, key) = last else { return nil }
        let deletion = "DELETE FROM temp.tm_children WHERE list = ? AND entity = ? AND id = ?"
        waitingCount -= try snapshot.connection[deletion].run([.integer(list), .text(key.entity), .text(key.id)])
        return key
    }
}
