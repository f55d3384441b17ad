import TidemarkBase
import TidemarkMerge
import TidemarkRoles

/// Keeps a store to its scope, from what the hub's replies say. `docs/roles.md` has the rules.
///
/// Whatever the hub shows or acknowledges is given a time at which it leaves, if it has one. What the hub says has left goes
/// at once, and what it does not show in a pull from the start goes at its end. `Evictor` spares whatever has unsent changes.
package struct ScopeKeeper {
    private let transaction: Transaction
    private let snapshot: Snapshot
    private let evictor: Evictor

    init(in transaction: Transaction) {
        self.transaction = transaction
        snapshot = transaction.snapshot
        evictor = Evictor(in: transaction)
    }

    private var rights: Rights { transaction.scopeAtStart.rights }

    // MARK: Starting again

    /// Takes on new rights, and returns whether the store must pull from the start for them.
    package func adopt(_ new: Rights, atHead head: Int) throws -> Bool {
        let startsAgain = rights.hasRole || new.hasRole
        try save(Scope(rights: new, asOf: nil, since: head, isPullingFromStart: new.hasRole))
        try evictor.cancelAll()
        if new.hasRole { try evictor.scheduleAll() }
        try transaction.refusals.retryAll()
        return startsAgain
    }

    /// After a restore, the positions are those of another history. Everything is pending, so nothing can be evicted.
    package func noteRestoredHub() throws {
        var scope = transaction.scopeAtStart
        scope.since = 0
        scope.isPullingFromStart = scope.rights.hasRole
        try save(scope)
        try evictor.cancelAll()
        try transaction.refusals.retryAll()
    }

    // MARK: What the hub says of objects

    /// Notes the hub's current state of an object, which has been merged.
    package func noteShown(_ key: ObjectKey, _ state: @autoclosure () throws -> ObjectState) throws {
        guard needsSchedule(key) else { return }
        guard !rights.includesAll(of: key.entity) else { return try evictor.schedule(key, staying: .always) }
        let stay = rights.stay(of: key, try state())
        if stay == .outside { try dropEditsOfErased(key) }
        try evictor.schedule(key, staying: stay)
    }

    /// Notes that the hub has taken these objects. It had shown each before, so it now has what this store has.
    package func noteTaken(_ keys: some Sequence<ObjectKey>) throws {
        guard rights.hasRole else { return }
        for key in keys where needsSchedule(key) {
            guard let object = try snapshot.load(key) else { continue }
            try evictor.schedule(key, staying: rights.stay(of: key, object.state))
        }
    }

    /// An object that always stays is in the schedule only during a pull from the start.
    private func needsSchedule(_ key: ObjectKey) -> Bool {
        transaction.scopeAtStart.isPullingFromStart || !rights.includesAll(of: key.entity)
    }

    /// Takes the hub's word that an object is outside the scope, with the receipt of what the hub had of it.
    ///
    /// - Parameter hasLeft: Whether it matches no more. Otherwise it is only too old, and a push can still reach it.
    package func noteOutside(_ key: ObjectKey, receipt: ObjectState, hasLeft: Bool) throws {
        guard let found = try snapshot.load(key), !found.isTraceOfEviction else { return }
        var object = found
        let arrived = object.state.cells.indices.filter { receipt.isReceipt(for: object.state.cells[$0]) }
        let hasAllArrived = object.state.pendingPart.cells.allSatisfy(receipt.isReceipt)
        // All seeds have one stamp, so the hub's may have another value. That matters only while the object stays.
        for index in arrived where hasAllArrived || object.state.cells[index].stamp > .lowest {
            object.state.cells[index].pending = nil
        }
        if object.state != object.stateBefore { try transaction.rows.update(object, changesVisibleValues: false) }
        if receipt.floor != nil { try transaction.replicator.merge(receipt.floorOnly, into: key) }
        if hasLeft {
            try listWritesBeaten(by: receipt, of: key)
            try dropEditsOfErased(key)
        }
        try transaction.refusals.retry(key)
        try evictor.evictUnlessPending(key)
    }

    /// A write below a later one of the hub's can never win, and the role can no longer learn what beat it.
    private func listWritesBeaten(by receipt: ObjectState, of key: ObjectKey) throws {
        guard var object = try snapshot.load(key) else { return }
        let explanation = "another device changed it later, and the object has since left this device's scope."
        for (index, cell) in object.state.cells.enumerated() where cell.pending != nil {
            // A total with more adds is stamped anew when it meets the hub's, so it can still win.
            guard let later = receipt[cell.name], later.stamp > cell.stamp, !cell.isTotal else { continue }
            object.state.cells[index].pending = nil
            guard !cell.isMark, !cell.isCompanion, cell.stamp > .lowest else { continue }
            let kept = Cell(name: cell.name, value: .null, stamp: later.stamp)
            let lost = LostWrite(kind: .overwritten, kept: kept, discarded: cell)
            try transaction.conflicts.record(lost, of: key, explanation: explanation)
        }
        if object.state != object.stateBefore { try transaction.rows.update(object, changesVisibleValues: false) }
    }

    /// Edits that have met an erasure are on the conflict list. Nothing is left for a rule to match, so no hub would take them.
    private func dropEditsOfErased(_ key: ObjectKey) throws {
        guard var object = try snapshot.load(key), object.state.existence == .erased else { return }
        guard let floor = object.state[CellName.floor], floor.pending == nil, object.state.hasPendingCells else {
            return
        }
        // What the hub has taken may live on in an object that was created again, and may refer to a file that is unsent.
        object.state.cells.removeAll { $0.pending != nil }
        try transaction.rows.update(object, changesVisibleValues: false)
    }

    // MARK: After each reply

    /// Evicts what is due by the hub's clock, unless the store is still pulling from the start.
    package func finishReply(asOf: Instant?, progress: SyncProgress) throws {
        guard rights.hasRole else { return }
        var scope = transaction.scopeAtStart
        if let asOf, rights.hasRetention { scope.asOf = max(scope.asOf ?? asOf, asOf) }
        if scope.isPullingFromStart, progress.cursor >= scope.since { try completeUnsentObjects() }
        // An object that is written again moves to the head, so only a pull that reaches the head has shown them all.
        if progress.cursor >= progress.head { scope.isPullingFromStart = false }
        if scope != transaction.scopeAtStart { try save(scope) }
        guard !scope.isPullingFromStart else { return }
        try evictor.evictDue(asOf: scope.asOf)
        try evictor.removeOldTraces()
    }

    /// Evicts what had left the scope, and stayed only for a file that has now been sent or given up.
    package func finishFiles() throws {
        guard rights.hasRole, !transaction.scopeAtStart.isPullingFromStart else { return }
        try evictor.evictAfterFiles()
    }

    /// Gives the token's value to the objects that were made before the store knew its role.
    private func completeUnsentObjects() throws {
        for table in snapshot.tables {
            try table.forEach(where: "tm_pending IS NOT NULL", through: snapshot.lastChange) { loaded in
                guard let created = loaded.state[CellName.created], created.isUnsent else { return }
                guard let field = transaction.rows.permissions.missingField(of: loaded.key, in: loaded.state) else {
                    return
                }
                var object = loaded
                object.state.write([field], at: try transaction.clock.stamp(over: object))
                try transaction.rows.update(object)
            }
        }
    }

    private func save(_ scope: Scope) throws {
        let rights: SQLValue = scope.rights.isUnrestricted ? .null : .text(scope.rights.json.json)
        let asOf = scope.asOf.map { SQLValue.integer($0.microseconds) } ?? .null
        try snapshot.connection["UPDATE tm_scope SET rights = ?, as_of = ?, since = ?, from_start = ?"]
            .run([rights, asOf, .integer(scope.since), SQLValue(scope.isPullingFromStart)])
        transaction.replicator.hasChanged = true
    }
}
