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
        try KeyTable.lend(named: "tm_erasing", on: snapshot.connection) { erasing in
            try transaction.deleter.delete(keys) { deleted in
                try deleted.forEach { try erasing.insert($0) }
            }
            // An erased object cannot be held, so a delete that something forbids must be refused first.
            try transaction.settle()
            for key in keys { try erasing.insert(key) }
            try addInvisibleCascade(to: erasing)
            var erasedCount = 0
            try erasing.forEach { if try eraseDeleted($0) { erasedCount += 1 } }
            return erasedCount
        }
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

    /// Adds what cascaded from an earlier delete of these objects, or is hidden by one.
    private func addInvisibleCascade(to keys: KeyTable) throws {
        try keys.forEach { key in
            guard let object = try snapshot.load(key) else { return }
            for relationship in object.relationships where relationship.spec.onDelete == .cascade {
                try snapshot.scanLinked(to: object, by: relationship, .invisible) { try keys.insert($0) }
            }
        }
    }

    /// Erases a deleted or hidden object with its conflicts and files. Returns whether it had cells left to erase.
    private func eraseDeleted(_ key: ObjectKey) throws -> Bool {
        guard var object = try snapshot.load(key), object.visibility != .unborn else { return false }
        if object.state.existence == .live {
            object.state.mark(CellName.deleted, at: try transaction.clock.stamp(over: object))
        }
        let hasCells = object.state.hasCellsAboveFloor
        if hasCells { try erase(object) }
        try transaction.conflicts.forgetAll(of: key)
        try transaction.rows.files.noteErasure(of: key)
        return hasCells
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
