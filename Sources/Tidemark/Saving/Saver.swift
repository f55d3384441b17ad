import TidemarkBase
import TidemarkStore

/// One write by a context: a save, or a bulk operation that commits by itself.
///
/// A save has five steps. The classes' hooks run. `ObjectValidator` runs the checks that the store cannot make. `SavePlan`
/// applies the merge policy. `ChangeWriter` writes the plan to the store, or `ChangeAbsorber` to the
/// parent context. Only then are the edits cleared, so a save that throws keeps every one.
struct Saver {
    private let context: Context
    private let tracker: ChangeTracker

    init(for context: Context) {
        self.context = context
        tracker = context.tracker
    }

    /// Writes every change to the parent context, or else to the store.
    func save() throws {
        context.backgroundSave?.settle()
        guard let failures = try prepare() else { return }
        if let parent = context.parent {
            guard failures.isEmpty else { throw TidemarkError(failures: failures) }
            try save(to: parent)
        } else {
            try saveToStore(refusing: failures)
        }
        Reverter(for: context).clearChanges(markSaved)
    }

    /// Does all that needs the program's own objects. Returns what forbids the save, or nil if there is nothing to save.
    func prepare() throws -> [ValidationFailure]? {
        try tracker.requireSoundEdits()
        guard tracker.hasChanges else { return nil }
        try requireWritable()
        try context.undoHistory?.willSave()
        try runHooks()
        return validationFailures()
    }

    /// Commits every change, and leaves the edits as they are.
    func saveToStore(refusing failures: [ValidationFailure], onLock: () throws -> Void = {}) throws {
        try commit(.local, author: nil) { transaction in
            try onLock()
            try write(refusing: failures, in: transaction)
        }
    }

    /// Writes every change in a transaction that is already open, and leaves the edits as they are.
    func writeChanges(in transaction: Transaction) throws {
        try tracker.requireSoundEdits()
        try write(refusing: validationFailures(), in: transaction)
    }

    /// Commits what `body` writes straight to the store. The context's objects are read again after.
    func writeInBulk<Result>(
        _ origin: Transaction.Origin, author fallback: String?, _ body: (Transaction) throws -> Result
    ) throws -> Result {
        context.backgroundSave?.settle()
        // Inside a session that commits nothing, and the operation must see what was edited before it.
        if context.source.session != nil { try save() }
        defer {
            if context.merger == nil || context.source.isPinned { context.resolver.markAllStale() }
        }
        return try commit(origin, author: fallback) { transaction in
            try transaction.snapshot.cancellably { try body(transaction) }
        }
    }

    /// Deletes and erases objects, rewrites the store's file, and returns how many were erased.
    func erase(_ ids: [ObjectID], if precondition: Precondition? = nil) throws -> Int {
        guard context.source.session == nil else {
            throw TidemarkError(
                .usage, "Erasing rewrites the store's file. Do it in performBackgroundTask, and not in write.")
        }
        let erasedCount = try writeInBulk(.local, author: nil) { transaction in
            let snapshot = transaction.snapshot
            let keys = try ids.map { id in
                try precondition?.check(id, in: snapshot)
                // The id may name an ancestor of the object's entity.
                let exactID = try snapshot.row(id.key).map { ObjectID($0.key) } ?? id
                let key = snapshot.key(of: exactID)
                guard try snapshot.load(key) != nil else {
                    throw TidemarkError(.notFound, "There is no \(id), deleted or not.")
                }
                return key
            }
            return try transaction.eraser.deleteAndErase(keys)
        }
        try context.store.rewriteFile()
        return erasedCount
    }

    private func requireWritable() throws {
        let parentIsReadOnly = context.parent?.isReadOnly ?? false
        guard context.isReadOnly || parentIsReadOnly else { return }
        throw TidemarkError(
            .usage,
            "This context, or its parent, is read-only. "
                + "Write in the container's write, or on a background context, or clear isReadOnly.")
    }

    /// Calls each hook once, also those of the objects that an earlier hook has changed.
    private func runHooks() throws {
        guard context.source.classes?.hasSaveHooks == true else { return }
        context.undoHistory?.isInHook = true
        defer { context.undoHistory?.isInHook = false }
        var called: Set<ManagedObject> = []
        var position = 0
        while position < tracker.changed.count {
            let object = tracker.changed[position]
            position += 1
            guard let hooked = object as? any SelfUpdating, !object.wasDeleted else { continue }
            if called.insert(object).inserted { try hooked.willSave() }
        }
        try tracker.requireSoundEdits()
    }

    private func validationFailures() -> [ValidationFailure] {
        let validator = ObjectValidator(tracker: tracker, savesToStore: context.parent == nil)
        return tracker.changed.flatMap(validator.failures)
    }

    private func save(to parent: Context) throws {
        let plan = try SavePlan(of: tracker, policy: context.mergePolicy, against: context.source.row)
        try ChangeAbsorber(parent: parent).absorb(plan.changes)
        parent.tracker.lateEdits += tracker.lateEdits + plan.lateEdits
    }

    private func commit<Result>(
        _ origin: Transaction.Origin, author fallback: String?, _ body: (Transaction) throws -> Result
    ) throws -> Result {
        try requireWritable()
        return try context.source.write(origin, author: context.author ?? fallback, body)
    }

    /// The changes are written even if there are failures, so that the error lists the store's too.
    private func write(refusing failures: [ValidationFailure], in transaction: Transaction) throws {
        for failure in failures { transaction.checker.refuse(failure) }
        let plan = try SavePlan(
            of: tracker, policy: context.mergePolicy, against: transaction.snapshot.row)
        let writer = ChangeWriter(transaction: transaction)
        try writer.write(plan.changes)
        try writer.listAsConflicts(plan.lateEdits, andThoseOfChildren: tracker.lateEdits)
    }

    /// Turns the objects that were just written into saved ones, without edits.
    func markSaved(_ objects: [ManagedObject]) {
        let registry = context.registry
        let areFirstObjects = registry.isEmpty
        for object in objects {
            let wasCreated = object.isInserted && !object.wasDeleted
            if wasCreated, areFirstObjects {
                registry.addUnindexed(object)
            } else if wasCreated {
                // An instance that was read before stands for the same object from here on.
                registry[object.key]?.discardEdits()
                registry.add(object, as: object.key)
            }
            object.isInserted = false
            object.discardEdits()
            if object.wasDeleted { object.freshness = .current }
        }
        // A delete rule may have changed any object that leads to one that went.
        let hasDeletes = objects.contains(where: \.wasDeleted)
        let hasAliases = !areFirstObjects && !registry.aliases.isEmpty
        if hasDeletes || hasAliases { context.resolver.markAllStale() }
    }
}
