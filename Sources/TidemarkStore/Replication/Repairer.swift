import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Does the writing of `verify --repair`. It lists each local value that it replaces.
package struct Repairer {
    private let transaction: Transaction
    private let snapshot: Snapshot

    init(in transaction: Transaction) {
        self.transaction = transaction
        snapshot = transaction.snapshot
    }

    /// Makes an object agree with the hub's state of it, which is empty if the hub lacks it.
    ///
    /// Where stamps are equal and values are not, the hub's value is taken. The rest merges, and what the hub lacks becomes
    /// pending.
    package func repair(_ key: ObjectKey, from hub: ObjectState) throws {
        if var object = try snapshot.load(key) {
            for (index, mine) in object.state.cells.enumerated() where mine.pending == nil {
                object.state.cells[index] = try repaired(mine, of: key, from: hub)
            }
            try rebuild(object)
        }
        if !hub.cells.isEmpty { try transaction.replicator.merge(hub, into: key) }
    }

    /// Writes an object's columns again from its cells.
    package func repairColumns(of key: ObjectKey) throws {
        guard let object = try snapshot.load(key) else { return }
        for (property, derived) in try snapshot.wrongColumns(of: object) {
            try transaction.conflicts.recordForeignValue(in: property, of: object, replacedBy: derived)
        }
        try rebuild(object)
    }

    /// Counts the visible objects again, for when another program has removed rows.
    package func recount() throws {
        // The counters' pending differences are saved first, so that nothing is added to the new counts.
        try transaction.finish()
        try snapshot.connection.execute(
            """
            UPDATE tm_entities
            SET visible = (SELECT count(*) FROM tm_objects WHERE tm_entity = number AND tm_visible)
            """)
        for entity in snapshot.model?.entities ?? [] where !entity.isAbstract {
            let table = snapshot.layout(of: entity).name
            let sql = "UPDATE tm_entities SET visible = (SELECT count(*) FROM \(table)) WHERE name = ?"
            try snapshot.connection[sql].run([.text(entity.originalName)])
        }
    }

    private func repaired(_ mine: Cell, of key: ObjectKey, from hub: ObjectState) throws -> Cell {
        var cell = mine
        guard let theirs = hub[mine.name] else {
            cell.pending = .resend
            return cell
        }
        if mine.stamp > theirs.stamp {
            cell.pending = Cell.Pending(replacing: theirs)
            return cell
        }
        guard theirs.value != mine.value else { return cell }
        let isErased = hub.floor.map { mine.stamp <= $0 } ?? false
        if !isErased, !mine.isCompanion {
            let explanation = "it differed from the hub's value, and 'verify --repair' replaced it."
            let lost = LostWrite(kind: .overwritten, kept: theirs, discarded: mine)
            try transaction.conflicts.record(lost, of: key, explanation: explanation)
        }
        return theirs
    }

    /// Writes an object again and derives anew all that follows from it, since what is stored cannot be relied on.
    private func rebuild(_ loaded: StoredObject) throws {
        var object = loaded
        object.stateBefore = ObjectState()
        try transaction.rows.update(object)
        if object.entity != nil { try transaction.queue.add(.check, object.key) }
    }
}
