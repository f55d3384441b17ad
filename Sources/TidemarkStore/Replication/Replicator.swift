import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkRoles
import TidemarkSQLite

/// The store's side of sync: it merges what a hub sends, and keeps track of which cells the hub has.
///
/// A merge writes no repair and refuses nothing. What it discards unseen goes on the conflict list in the same transaction.
package final class Replicator {
    /// A page is sorted already, so its batches can be small.
    private static let maxBatchBytes: Int = 1 << 20

    /// Whether a pull has brought a write under this store's own replica id that the store did not have.
    package private(set) var metOwnUnknownWrite: Bool = false
    /// Whether the status has changed without a write to any object.
    var hasChanged: Bool = false

    let snapshot: Snapshot
    let rows: RowWriter
    private let conflicts: ConflictLog
    private let writer: WriterIdentity

    init(rows: RowWriter, conflicts: ConflictLog, writer: WriterIdentity) {
        self.writer = writer
        self.rows = rows
        self.conflicts = conflicts
        snapshot = rows.snapshot
    }

    // MARK: Pulling

    /// How a state from the main hub is merged.
    var mainSource: PullSource { snapshot.roams && rows.permissions.rights.isUnrestricted ? .mainHub : .onlyHub }

    /// Merges a page of encoded states, which is sorted by key. Returns how many of them brought something new.
    ///
    /// - Parameter outbox: That of the side hub which the page comes from, if it does.
    package func merge(
        all states: [(key: ObjectKey, encoded: Bytes)], recordingConflicts: Bool, updating outbox: Outbox? = nil
    )
        throws -> Int
    {
        var shapes = RowShapes(model: snapshot.model, author: try rows.author(), stamp: nil)
        var newCount = states.count
        var start = 0
        while start < states.count {
            let batch = try makeBatch(of: states[start...], shapes: &shapes, areCarried: outbox != nil)
            try BatchInserter(rows: rows).write(batch, in: Array(0..<batch.count)) { index in
                let (key, encoded) = states[start + index]
                let isNew = try merge(
                    ObjectState(decoding: encoded), into: key, recordingConflicts: recordingConflicts, updating: outbox)
                if !isNew { newCount -= 1 }
            }
            start += batch.count
        }
        return newCount
    }

    /// Merges the hub's state of an object, and returns whether that brought anything new.
    @discardableResult
    package func merge(
        _ incoming: ObjectState, into key: ObjectKey, recordingConflicts: Bool = true, updating outbox: Outbox? = nil
    ) throws -> Bool {
        let entity = snapshot.model?.concreteEntity(originallyNamed: key.entity)
        let fresh = outbox == nil ? incoming : ObjectState().carrying(incoming)
        let existing = try rows.insertOrLoad(StoredObject(key: key, entity: entity, state: fresh))
        // A store with a role forgets what it evicts, its own writes included.
        if !rows.permissions.rights.hasRole { noteOwnWrites(in: incoming, unknownTo: existing) }
        let sharedAdds = try writer.meet(incoming, local: existing?.state ?? ObjectState())
        guard var object = existing else { return true }

        let before = object.state
        let merge = ObjectPull(
            of: object, incoming: incoming, from: outbox == nil ? mainSource : .sideHub, clock: rows.clock,
            rights: rows.permissions.rights, sealer: snapshot.sealer)
        object.state = merge.merged
        object.state.giveUpNeedlessCells(to: incoming, of: key, under: rows.permissions.rights)
        let takenBack = ObjectSize.takeBackPendingCells(of: &object.state, toFitWith: incoming)
        try conflicts.forgetErased(in: object)
        for write in merge.lost + sharedAdds where recordingConflicts { try conflicts.record(write, of: key) }
        for write in takenBack {
            let explanation =
                "with what other devices have added, the object would be too large to sync. "
                + "Make room in it first."
            try conflicts.record(write, of: key, explanation: explanation)
        }
        let differsFromHub = outbox != nil && !object.state.hasSameWrites(as: incoming)
        guard object.state != before else {
            try outbox?.note(key, differsFromHub: differsFromHub)
            return false
        }

        try listOverwrittenDefaults(of: object)
        let cells = object.state.cells.lazy.filter { !$0.isRecordOfSeenWrites }
        let cellsBefore = before.cells.lazy.filter { !$0.isRecordOfSeenWrites }
        let hasSameValues = cells.elementsEqual(cellsBefore) { $0.name == $1.name && $0.value == $1.value }
        try rows.update(object, changesVisibleValues: !hasSameValues)
        try outbox?.note(key, differsFromHub: differsFromHub)
        return !hasSameValues || !cells.elementsEqual(cellsBefore) { $0.stamp == $1.stamp }
    }

    /// Takes states from the start of `states` until the batch is full. Those that can go in as ready-made rows get one.
    private func makeBatch(
        of states: ArraySlice<(key: ObjectKey, encoded: Bytes)>, shapes: inout RowShapes, areCarried: Bool
    ) throws
        -> RowBatch
    {
        let batch = RowBatch()
        var values: [Bytes] = []
        for (key, encoded) in states {
            guard batch.bytes < Self.maxBatchBytes else { break }
            var reader = ByteReader(encoded.unsafelyBorrowed)
            let state = try EncodedState(from: &reader)
            try state.readValues(into: &values)
            // A state with this replica's own stamp goes the usual way, which notices that the store is a copy.
            if try !state.hasStamp(of: snapshot.replica),
                let shape = shapes.shape(of: key.entity, encodedNames: state.names),
                batch.append(
                    shape, id: key.id.unsafelyBorrowed, values: values, stamps: state.stamps,
                    pendingSince: areCarried ? rows.clock.now.unixSeconds : nil, isCarried: areCarried)
            {
                continue
            }
            batch.appendPlaceholder(for: key)
        }
        return batch
    }

    private func noteOwnWrites(in incoming: ObjectState, unknownTo existing: StoredObject?) {
        if let existing, existing.isTraceOfEviction { return }
        let local = existing?.state ?? ObjectState()
        for cell in incoming.cells where cell.stamp.replica == snapshot.replica {
            // A floor, and a null that a delete rule wrote, borrow the stamp of another write.
            guard cell.name != CellName.floor, !cell.value.isNull else { continue }
            let latestKnown = max(local[cell.name]?.stamp ?? .lowest, local.floor ?? .lowest)
            if cell.stamp > latestKnown, !SeenWrites(recordOf: local).includes(cell.stamp) { metOwnUnknownWrite = true }
        }
    }

    /// Writing a row derives its columns anew. A value that another program has put in a column without a cell would then
    /// go without a trace, so it is listed.
    private func listOverwrittenDefaults(of object: StoredObject) throws {
        guard let entity = object.entity, !object.columns.isEmpty, object.state.existence == .live,
            object.state.floor == object.stateBefore.floor
        else { return }
        for attribute in entity.columns where attribute.type != nil && !attribute.isKey {
            let derived = attribute.defaultValue.column
            guard object.columns[attribute.slot] != derived, object.stateBefore.json(of: attribute) == nil else {
                continue
            }
            try conflicts.recordForeignValue(in: attribute, of: object, replacedBy: derived)
        }
    }

    // MARK: Pushing

    /// Clears the cells that the hub took, where they are still the ones that were sent.
    package func acknowledge(_ sent: [PendingObject]) throws {
        let tables = snapshot.tables
        var rest = sent[...]
        while let first = rest.first?.cursor {
            // A row that still has its number has not been written since it was read, and numbers mostly come in runs.
            let length = zip(rest, first.change...).prefix { object, change in
                object.cursor.table == first.table && object.cursor.change == change
            }.count
            var clearedCount = 0
            if tables.indices.contains(first.table), !rest.prefix(length).contains(where: \.isPartial) {
                let changes = first.change...first.change + length - 1
                clearedCount = try tables[first.table].clearPending(changes: changes)
            }
            if clearedCount > 0 { try rows.files.followAcknowledged(rest.prefix(length).lazy.map(\.key)) }
            if clearedCount != length {
                for object in rest.prefix(length) {
                    try acknowledge(ObjectState(decoding: object.encodedCells), of: object.key)
                }
            }
            rest = rest.dropFirst(length)
        }
        if try rows.refusals.hasAny() {
            for object in sent { try rows.refusals.forget(object.key) }
        }
        hasChanged = true
    }

    /// Clears the cells of one object that the hub took, where they are still the ones that were sent.
    package func acknowledge(_ taken: ObjectState, of key: ObjectKey) throws {
        guard var object = try snapshot.load(key), object.state.hasPendingCells else { return }
        object.state.acknowledge(taken)
        try rows.update(object, changesVisibleValues: false)
    }

    /// Clears the objects that a comparison by digests has found on the main hub: those outside the ranges that differ, unless
    /// they have been written since `change`.
    ///
    /// - Parameter evenIfUnsent: If false, it clears only what is sent again. A write of this store's own may have been forced
    ///   into the hub, and must then stay pending until it has met what it overwrote.
    package func acknowledgeAll(except differs: (ObjectKey) -> Bool, through change: Int, evenIfUnsent: Bool) throws {
        let selection =
            "tm_pending IS NOT NULL AND tm_change <= \(change)" + (evenIfUnsent ? "" : " AND tm_unsent = x'03'")
        let hasRefusals = try rows.refusals.hasAny()
        for table in snapshot.tables {
            var runs: [ClosedRange<Int>] = []
            try table.scanKeys(where: selection) { key, change in
                guard !differs(key) else { return }
                if hasRefusals { try rows.refusals.forget(key) }
                let start = runs.last?.upperBound == change - 1 ? runs.removeLast().lowerBound : change
                runs.append(start...change)
            }
            for run in runs { _ = try table.clearPending(changes: run) }
        }
        try rows.files.followAllAcknowledged()
        hasChanged = true
    }

    /// Makes every cell pending, for a hub that may lack any of them.
    package func markAllPending() throws {
        for table in snapshot.tables {
            try table.markAllPending(since: rows.clock.now.unixSeconds, through: snapshot.lastChange)
        }
        // The trace of an eviction has nothing to send.
        let sql = """
            UPDATE tm_objects SET tm_pending = NULL, tm_unsent = NULL
            WHERE (tm_entity, tm_id) IN (SELECT entity, id FROM tm_traces)
            """
        try snapshot.connection[sql].run()
        try rows.files.followAllPending()
    }

    /// Gives the store a new replica id for its later writes. Nothing depends on that, but it tells copies apart in the
    /// conflict list.
    package func renameReplica(to id: UInt64) throws {
        try snapshot.connection["UPDATE tm_state SET replica = ?"].run([SQLValue(bits: id)])
    }

    /// Drops the pending companions that hold no add, for a hub that cannot take them.
    package func dropCompanionsWithoutAdds() throws {
        for table in snapshot.tables {
            try table.forEach(where: "tm_pending IS NOT NULL", through: snapshot.lastChange) { loaded in
                var object = loaded
                object.state.cells.removeAll { $0.pending != nil && $0.isCompanion && !$0.holdsAdds }
                if object.state != loaded.state { try rows.update(object, changesVisibleValues: false) }
            }
        }
    }
}

extension Snapshot {
    /// Whether the store has ever had a companion cell.
    package func mayHaveCompanions() throws -> Bool {
        try connection.integer("SELECT guarded_change IS NOT NULL FROM tm_state") == 1
    }

    /// Whether a hub has ever answered this store.
    func hasSynced() throws -> Bool { try connection.integer("SELECT hub IS NOT NULL FROM tm_sync") == 1 }
}
