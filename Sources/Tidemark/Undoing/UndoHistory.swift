import TidemarkBase
import TidemarkModel
import TidemarkOS

/// A context's steps of undo and redo, and where one step ends and the next begins.
///
/// Undoing a step is a series of edits like any other, and the step that records those is what `redo` takes back.
final class UndoHistory {
    /// Steps with the newest last. The oldest go when they hold too much, but never the newest.
    private struct Stack {
        private static let maxBytes: Int = 64 << 20

        private var steps: [(recorder: UndoRecorder, bytes: Int)] = []
        private var bytes: Int = 0

        var last: UndoStep? { steps.last?.recorder.step }

        mutating func push(_ recorder: UndoRecorder) throws {
            try recorder.finish()
            let size = recorder.step.bytes
            steps.append((recorder, size))
            bytes += size
            while bytes > Self.maxBytes, steps.count > 1 { bytes -= steps.removeFirst().bytes }
        }

        mutating func pop() { bytes -= steps.popLast()?.bytes ?? 0 }
    }

    /// What the classes' hooks edit belongs to no step.
    var isInHook: Bool = false
    private unowned let context: Context
    private let relatives: RelativeFinder
    private var done: Stack = Stack()
    private var undone: Stack = Stack()
    /// Nil between steps.
    private var recorder: UndoRecorder?
    /// How many calls of `grouping` are open.
    private var depth: Int = 0
    /// The steps name properties by their slots in this model.
    private var model: Model?

    init(of context: Context) {
        context.tracker.uncheckedLists.checkAll()
        self.context = context
        relatives = RelativeFinder(in: context)
        model = context.model
    }

    var canUndo: Bool { model == context.model && (recorder != nil || done.last != nil) }
    var canRedo: Bool { model == context.model && undone.last != nil }

    func grouping<Result>(_ body: () throws -> Result) rethrows -> Result {
        endStep()
        depth += 1
        defer {
            depth -= 1
            endStep()
        }
        return try body()
    }

    func undo() throws { try reverseLastStep(of: \.done, recordingIn: \.undone) }
    func redo() throws { try reverseLastStep(of: \.undone, recordingIn: \.done) }

    func removeAll() {
        done = Stack()
        undone = Stack()
        recorder = nil
        model = context.model
    }

    /// Ends the open step, and notes what the source has that the save will replace or delete, since the steps may not know it.
    func willSave() throws {
        endStep()
        try context.source.readingOneCommit {
            try catchUpWithDeletes()
            for object in context.tracker.changed where object.isInserted {
                let replacesDeleted = context.registry[object.key].map(context.tracker.isDeleting) ?? false
                if !replacesDeleted { object.edits?.insertion?.replaced = try context.source.row(object.key) }
            }
        }
    }

    /// What another writer has put under a deleted object goes with it, and so becomes a part of the same step.
    private func catchUpWithDeletes() throws {
        let open = recorder
        defer { recorder = open }
        for object in context.tracker.changed where !object.isInserted && context.tracker.isDeleting(object) {
            guard let deleter = object.edits?.deleter else { continue }
            recorder = deleter
            try deleter.catchUp(withDeleted: object, in: context).forEach(context.delete)
        }
    }

    // MARK: Edits

    func willSet(_ slot: Int, of object: ManagedObject, to value: SQLValue) {
        if isInHook {
            object.valuesSetByHook = (object.valuesSetByHook ?? [:]).merging([slot: value]) { $1 }
        } else if !object.property(slot).isToOne {
            openRecorder()?.willSet(slot, of: object, to: value)
        }
    }

    func willSet(undeclared name: Bytes, of object: ManagedObject, to json: Bytes) throws {
        try openRecorder()?.willSet(undeclared: name, of: object, to: json)
    }

    func willAdd(_ addition: Addition, to object: ManagedObject, making sum: SQLValue) {
        if isInHook { willSet(addition.counter.slot, of: object, to: sum) }
        openRecorder()?.willAdd(addition, to: object, making: sum)
    }

    func willLink(_ toOne: Property, of object: ManagedObject, to target: ManagedObject?) {
        object.deferringErrors { try openRecorder()?.willLink(toOne, of: object, to: target) }
        if let target { relatives.noteLink(from: object, to: target, by: toOne) }
    }

    func willReorder(_ toMany: Property, of owner: ManagedObject) {
        owner.deferringErrors { try openRecorder()?.willReorder(toMany, of: owner) }
    }

    func willSetMembership(of member: ManagedObject, in toMany: Property, of owner: ManagedObject, to isMember: Bool) {
        owner.deferringErrors { try openRecorder()?.willSetMembership(of: member, in: toMany, of: owner, to: isMember) }
        relatives.noteLink(from: owner, to: member, by: toMany)
    }

    func didInsert(_ object: ManagedObject) {
        openRecorder()?.didInsert(object)
        relatives.noteLinks(of: object)
    }

    func willDelete(_ object: ManagedObject) throws { try openRecorder()?.willDelete(object) }

    // MARK: Steps

    private func openRecorder() -> UndoRecorder? {
        if isInHook { return nil }
        if let recorder { return recorder }
        if model != context.model { removeAll() }
        undone = Stack()
        recorder = UndoRecorder(finding: relatives)
        return recorder
    }

    private func endStep() {
        guard depth == 0 else { return }
        context.tracker.uncheckedLists.checkAll()
        if !context.hasChanges { relatives.forgetUnsavedLinks() }
        do {
            if let ended = recorder.take() { try done.push(ended) }
        } catch {
            // The earlier steps cannot be undone across a gap.
            removeAll()
            context.tracker.deferredError = error
        }
    }

    private func reverseLastStep(
        of source: ReferenceWritableKeyPath<UndoHistory, Stack>,
        recordingIn destination: ReferenceWritableKeyPath<UndoHistory, Stack>
    ) throws {
        guard depth == 0, !isInHook else {
            throw TidemarkError(
                .usage, "Nothing can be undone inside undoable or willSave. Wait until that has returned.")
        }
        context.backgroundSave?.settle()
        context.mergeIfDue()
        endStep()
        try context.tracker.throwDeferredError()
        if model != context.model { removeAll() }
        guard let step = self[keyPath: source].last else { return }
        let reversal = try StepReversal(of: step, in: context, finding: relatives)
        let recorder = UndoRecorder(finding: relatives)
        self.recorder = recorder
        try reversal.apply()
        self[keyPath: source].pop()
        try self[keyPath: destination].push(recorder)
        self.recorder = nil
        try reversal.dropNeedlessEdits()
    }
}
