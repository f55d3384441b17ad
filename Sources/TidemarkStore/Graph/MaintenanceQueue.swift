import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// What a transaction must still look at before it commits. It lies in a temporary table, since there may be a task
/// for every object of a large import.
final class MaintenanceQueue {
    /// In the order in which they are done.
    enum Task: Int, CaseIterable {
        /// A new link leads to this id, which did not show when the link was written.
        case doubtfulTarget
        /// Its visibility, or that of objects near it, may be wrong.
        case settle
        /// It appeared, went or arrived, so what links to it may read differently.
        case referrers
        /// The claims on it in a one-to-one changed.
        case pairing
        /// Its to-one columns may be out of date.
        case refresh
        /// A printed to-many of it changed without a write to it.
        case touch
        /// Its entries for held, hidden and broken checks may be out of date.
        case check
        /// It was deleted here, but something may still need it.
        case deleted
    }

    private let connection: Connection
    private var waiting: Set<Task> = []
    private var hasTable: Bool = false

    init(on connection: Connection) { self.connection = connection }

    func add(_ task: Task, _ key: ObjectKey) throws {
        if !hasTable {
            try connection[
                "CREATE TEMP TABLE IF NOT EXISTS tm_tasks(kind, entity, id, PRIMARY KEY(kind, entity, id)) WITHOUT ROWID"
            ].run()
            hasTable = true
        }
        try connection["INSERT OR IGNORE INTO temp.tm_tasks VALUES (?, ?, ?)"].run([
            .integer(task.rawValue), .text(key.entity), .text(key.id),
        ])
        waiting.insert(task)
    }

    func isWaiting(for task: Task) -> Bool { waiting.contains(task) }

    /// Drops a task that other work has done.
    func remove(_ task: Task, _ key: ObjectKey) throws {
        try connection["DELETE FROM temp.tm_tasks WHERE kind = ? AND entity = ? AND id = ?"].run([
            .integer(task.rawValue), .text(key.entity), .text(key.id),
        ])
    }

    /// Removes and returns some objects that wait for the earliest task that any does.
    func next() throws -> (task: Task, keys: [ObjectKey])? {
        while let task = Task.allCases.first(where: waiting.contains) {
            let number = SQLValue.integer(task.rawValue)
            let keys = try connection[
                "SELECT entity, id FROM temp.tm_tasks WHERE kind = ? ORDER BY entity, id LIMIT 2000"
            ]
            .all([number]) { ObjectKey(entity: $0.bytes(0), id: $0.bytes(1)) }
            guard let last = keys.last else {
                waiting.remove(task)
                continue
            }
            try connection["DELETE FROM temp.tm_tasks WHERE kind = ? AND (entity, id) <= (?, ?)"].run([
                number, .text(last.entity), .text(last.id),
            ])
            return (task, keys)
        }
        return nil
    }
}
