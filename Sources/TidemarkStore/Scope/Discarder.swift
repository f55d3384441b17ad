import TidemarkBase
import TidemarkMerge
import TidemarkRoles

/// Gives up an object's unsent changes.
///
/// A store does not keep the values that a pending write has replaced. So a discarded change is no longer sent, and goes on
/// showing until the next sync has fetched the hub's state of its object.
package struct Discarder {
    private static let batchSize: Int = 1000

    private let transaction: Transaction
    private let snapshot: Snapshot

    init(in transaction: Transaction) {
        self.transaction = transaction
        snapshot = transaction.snapshot
    }

    /// Throws if the object has no unsent change.
    package func discard(_ id: ObjectID) throws {
        guard try snapshot.hasSynced() else {
            throw TidemarkError(.usage, "This store has no hub whose version it could go back to. Sync it first.")
        }
        let hadRefusals = try snapshot.hasRefusals()
        let key = snapshot.key(of: id)
        let hadCells = try discard(key)
        let hadFiles = try UnsentFiles(in: snapshot)?.giveUp(filesOf: key) ?? false
        if hadFiles { try finishGivingUpFiles() }
        guard hadCells || hadFiles else {
            throw TidemarkError(.notFound, "\(id) has no unsent change. See 'tidemark pending'.")
        }
        if hadRefusals { try unblockIfNothingIsRefused() }
    }

    /// Discards every change that the hub has refused, and returns of how many objects. What is only sent again after a
    /// restore stays, since it may be the last copy of another device's write.
    package func discardRefused() throws -> Int {
        var count = try UnsentFiles(in: snapshot)?.giveUpRefused() ?? 0
        if count > 0 { try finishGivingUpFiles() }
        for kind: PushRefusal.Kind in [.forbidden, .other] {
            while case let keys = try snapshot.refusedKeys(of: kind, limit: Self.batchSize), !keys.isEmpty {
                for key in keys {
                    if try discard(key) { count += 1 }
                    try transaction.refusals.forget(key)
                }
            }
        }
        if count > 0 { try unblockIfNothingIsRefused() }
        return count
    }

    private func finishGivingUpFiles() throws {
        transaction.files.hasChanged = true
        try transaction.scope.finishFiles()
    }

    /// The status would otherwise name the discarded objects until the next sync, which finds any other cause again.
    private func unblockIfNothingIsRefused() throws {
        guard try snapshot.refusalCount(of: .forbidden) + snapshot.refusalCount(of: .other) == 0 else { return }
        try transaction.replicator.updateSyncRecord { record in
            guard let problem = record.problem, problem.isBlocking else { return }
            record.problem = nil
        }
    }

    private func discard(_ key: ObjectKey) throws -> Bool {
        guard var object = try snapshot.load(key), object.state.hasPendingCells else { return false }
        let unsent = object.state.pendingPart
        try transaction.conflicts.forgetLosses(to: unsent, of: key)
        // A later add to the same total would send the discarded ones after all.
        if unsent.cells.contains(where: \.isTotal) { try transaction.writer.retire() }
        for index in object.state.cells.indices { object.state.cells[index].pending = nil }
        try transaction.rows.update(object, changesVisibleValues: false)
        let receipt = try receiptOfDiscarded(in: key).merged(with: unsent.receipt)
        try snapshot.connection["REPLACE INTO tm_discarded VALUES (?, ?, ?)"]
            .run(snapshot.columns(of: key) + [.blob(receipt.encoded)])
        return true
    }

    private func receiptOfDiscarded(in key: ObjectKey) throws -> ObjectState {
        let sql = "SELECT receipt FROM tm_discarded WHERE entity = ? AND id = ?"
        let encoded = try snapshot.connection[sql].first(snapshot.columns(of: key)) { $0.bytes(0) }
        guard let encoded else { return ObjectState() }
        guard let receipt = try? ObjectState(decoding: encoded) else {
            throw snapshot.connection.damaged("the discarded cells of \(key) do not parse")
        }
        return receipt
    }

    /// Makes cells pending again that were discarded while their push was on its way, and that the hub has taken. They must meet
    /// what they have overwritten there, or it would not be listed.
    package func resume(_ taken: PendingObject) throws {
        guard try snapshot.showsDiscardedChanges(of: taken.key), var object = try snapshot.load(taken.key) else {
            return
        }
        let sent = try ObjectState(decoding: taken.encodedCells)
        for (index, cell) in object.state.cells.enumerated() where cell.pending == nil {
            if let same = sent[cell.name], same.isSameWrite(as: cell) { object.state.cells[index].resetPending() }
        }
        try transaction.rows.update(object, changesVisibleValues: false)
    }

    /// Puts what the hub has in place of an object's discarded cells. `hub` is nil if it shows nothing of the object.
    ///
    /// What has become pending since the discard stays, be it by a write or by a restore of the hub.
    package func replace(_ key: ObjectKey, with hub: ObjectState?) throws {
        let discarded = try receiptOfDiscarded(in: key)
        try snapshot.connection["DELETE FROM tm_discarded WHERE entity = ? AND id = ?"].run(snapshot.columns(of: key))
        guard let loaded = try snapshot.load(key) else { return try take(hub, of: key) }
        var object = loaded
        var kept = ObjectState(
            cells: object.state.cells.filter { $0.isUnsent || $0.pending != nil && !discarded.isReceipt(for: $0) })
        let hubHasObject = (hub?.existence ?? .unknown) != .unknown
        if !hubHasObject, kept.cells.contains(where: \.isUnsent) {
            // Whoever has edited it since wants it to exist, so all of it is sent after all.
            for index in object.state.cells.indices { object.state.cells[index].resetPending() }
            try transaction.rows.update(object, changesVisibleValues: false)
            return try take(hub, of: key)
        }
        // A write over a discarded value has not seen the hub's.
        for (index, cell) in kept.cells.enumerated() where cell.isUnsent {
            if cell.pending?.replacedStamp != hub?[cell.name]?.stamp { kept.cells[index].resetPending() }
        }
        object.state = kept
        let merge = ObjectPull(
            of: object, incoming: hub ?? ObjectState(), from: .onlyHub, clock: transaction.clock,
            rights: transaction.scopeAtStart.rights, sealer: snapshot.sealer)
        guard !merge.merged.cells.isEmpty else { return try Evictor(in: transaction).evict(loaded) }
        for write in merge.lost { try transaction.conflicts.record(write, of: key) }
        object.state = merge.merged
        try transaction.rows.update(object)
        try take(hub, of: key)
    }

    private func take(_ hub: ObjectState?, of key: ObjectKey) throws {
        guard let hub else { return }
        try transaction.replicator.merge(hub, into: key)
        try transaction.scope.noteShown(key, hub)
    }
}

extension Snapshot {
    /// Whether an object still shows discarded changes. Nothing of it may be pushed until it has been replaced.
    package func showsDiscardedChanges(of key: ObjectKey) throws -> Bool {
        guard let entity = try entities.existingNumber(of: key.entity) else { return false }
        let sql = "SELECT 1 FROM tm_discarded WHERE entity = ? AND id = ?"
        return try connection.integer(sql, [.integer(entity), .text(key.id)]) == 1
    }

    /// Some of the objects whose discarded changes still show.
    package func discardedKeys(limit: Int) throws -> [ObjectKey] {
        guard knowsScopes else { return [] }
        return try keys(selectedBy: "SELECT entity, id FROM tm_discarded LIMIT ?", [.integer(limit)])
    }
}
