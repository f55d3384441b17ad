import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Erases tombstones by setting their floors. "Erasing" in `docs/merging.md` says what a floor does.
package struct Eraser {
    private let transaction: Transaction
    private let snapshot: Snapshot

    init(in transaction: Transaction) {
        self.transaction = transaction
        snapshot = transaction.snapshot
    }

    /// Deletes these objects by the model's rules, and erases them with all that cascades. One that is deleted already is
    /// only erased. Returns how many were erased.
    @discardableResult
    package func deleteAndErase(_ keys: [ObjectKey]) throws -> Int {
        let deleted = try transaction.deleter.delete(keys)
        // An erased object cannot be held, so a delete that something forbids must be refused first.
        try transaction.settle()
        var erasedCount = 0
        for key in try withInvisibleCascade(deleted + keys).sorted() {
            guard var object = try snapshot.load(key), object.visibility != .unborn else { continue }
            if object.state.existence == .live {
                object.state.mark(CellName.deleted, at: try transaction.clock.stamp(over: object))
            }
            if object.state.hasCellsAboveFloor {
                try erase(object)
                erasedCount += 1
            }
            try transaction.conflicts.forgetAll(of: key)
            try transaction.rows.files.noteErasure(of: key)
        }
        return erasedCount
    }

    /// Erases every tombstone that is not held, and that this store has known as deleted for at least this long.
    ///
    /// A store with a role erases none, since it cannot see what other devices need, and a read-only one could not send that.
    func eraseTombstones(olderThanSeconds retention: Double) throws -> Int {
        guard transaction.scopeAtStart.rights.isUnrestricted else { return 0 }
        var erasedCount = 0
        // Nothing is settled until this is over, so a tombstone is judged as it stood.
        try snapshot.looseTable.forEach(where: "NOT tm_visible", through: snapshot.lastChange) { object in
            guard object.visibility == .deleted, object.state.hasCellsAboveFloor else { return }
            let age = try transaction.rows.tombstoneAges.seconds(of: object.key)
            guard Double(age) >= retention else { return }
            try erase(object)
            erasedCount += 1
        }
        return erasedCount
    }

    /// These objects, with what cascaded from an earlier delete of theirs or is hidden by one.
    private func withInvisibleCascade(_ keys: [ObjectKey]) throws -> Set<ObjectKey> {
        var reached: Set<ObjectKey> = []
        var waiting = keys
        while let key = waiting.popLast() {
            guard reached.insert(key).inserted, let object = try snapshot.load(key) else { continue }
            for relationship in object.relationships where relationship.spec.onDelete == .cascade {
                waiting += try snapshot.linked(to: object, by: relationship, .invisible)
            }
        }
        return reached
    }

    private func erase(_ loaded: StoredObject) throws {
        var object = loaded
        object.state.erase(hasSynced: try snapshot.hasSynced())
        try transaction.conflicts.forgetErased(in: object)
        try transaction.rows.update(object)
    }
}

extension Store {
    /// Erases the tombstones that are older than `days`, collects files, and rewrites the store's own. Returns how many it erased.
    package func compact(olderThanDays days: Double) throws -> Int {
        let erasedCount = try write(.repair, author: "compact") { transaction in
            try transaction.eraser.eraseTombstones(olderThanSeconds: days * 86_400)
        }
        try FileCollector(in: self).collect()
        try rewriteFile()
        return erasedCount
    }

    /// Leaves nothing in the files but what the tables hold, and returns the free space.
    package func rewriteFile() throws {
        try database.alone { try $0.execute("VACUUM") }
        guard try database.emptyLog(waitingSeconds: 10) else {
            throw TidemarkError(
                .store,
                "The values are erased, but a long read keeps them in the write-ahead log. "
                    + "Run 'tidemark compact' once that has ended.")
        }
    }
}
