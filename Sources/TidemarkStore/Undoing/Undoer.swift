import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Reverses changes from a hub's history as new local writes. `docs/edits.md` says what it leaves alone.
///
/// It writes cells and runs no delete rule, since whatever a rule did is among the changes too. As after a merge, a check
/// that then breaks is listed, so one object cannot keep the others from coming back.
package final class Undoer {
    /// The objects of which anything was reversed.
    package private(set) var revertedCount: Int = 0
    /// The objects of which anything was left alone.
    package private(set) var skippedCount: Int = 0
    package let changes: StagedChanges

    private let transaction: Transaction
    private let snapshot: Snapshot
    private let obstacles: LinkObstacles
    private let onSkip: (ObjectID, _ reason: String) throws -> Void
    /// The created objects that go unless something else refers to them.
    private var linkedCreates: Set<ObjectKey> = []

    package init(in transaction: Transaction, onSkip: @escaping (ObjectID, _ reason: String) throws -> Void) throws {
        self.transaction = transaction
        self.onSkip = onSkip
        snapshot = transaction.snapshot
        changes = try StagedChanges(on: snapshot.connection)
        obstacles = LinkObstacles(snapshot: snapshot, clock: transaction.clock, changes: changes)
    }

    /// Reverses all of `changes`. `onProgress` is given the share that is done, from 0 to 1.
    package func run(onProgress: (Double) -> Void) throws {
        let total = try changes.count()
        var done = 0
        var current: (object: StoredObject, reversal: Reversal)?
        try changes.forEach { key, written, replaced in
            if current?.object.key != key {
                if let current { try write(current.reversal, to: current.object) }
                let object = try snapshot.load(key) ?? StoredObject(key: key)
                current = (object, Reversal(of: object.state))
            }
            current?.reversal.reverse(written, replacing: replaced)
            done += 1
            if done.isMultiple(of: 1000) { onProgress(Double(done) / Double(total)) }
        }
        if let current { try write(current.reversal, to: current.object) }
        try deleteLinkedCreates()
        try changes.drop()
    }

    private func write(_ reversal: Reversal, to object: StoredObject) throws {
        let earlier = reversal.state
        let existence = object.state.existence
        if earlier.existence == .live, existence == .deleted,
            let parent = try obstacles.deletedParent(of: object, with: earlier)
        {
            try skip(object, because: "it needs \(snapshot.objectID(of: parent)), which has been deleted since.")
        } else if earlier.existence == .live, existence == .live || existence == .deleted {
            try writeValues(of: earlier, from: reversal, to: object)
        } else if existence != .live {
            let reason = existence == .erased ? "it was erased, and cannot come back." : "it has been deleted since."
            if reversal.reversedCreate == nil { try skip(object, because: reason) }
        } else if reversal.wasEditedSinceCreate {
            try skip(object, because: "it has been edited since it was created.")
        } else if object.relationships.isEmpty {
            try delete(object)
        } else {
            linkedCreates.insert(object.key.detached())
        }
    }

    // MARK: Values

    private func writeValues(of earlier: ObjectState, from reversal: Reversal, to loaded: StoredObject) throws {
        var fields: [Field] = []
        let sealer = snapshot.sealer
        let present = sealer.shown(loaded.state, of: loaded.key)
        var leftAlone = reversal.leftAlone.filter { name, value in
            sealer.shown(value ?? defaultValue(of: name, in: loaded), in: name, of: loaded.key) != present[name]?.value
        }.map(\.key)
        for name in reversal.changedNames.sorted() {
            let wanted = value(of: name, in: earlier, of: loaded)
            guard sealer.shown(wanted, in: name, of: loaded.key) != value(of: name, in: present, of: loaded) else {
                continue
            }
            let field = Field(name: name, value: try sealer.valueToWriteAgain(wanted, in: name, of: loaded))
            if try obstacles.standInTheWay(of: field, in: loaded) {
                leftAlone.append(name)
            } else {
                fields.append(field)
            }
        }
        if !leftAlone.isEmpty { try skip(loaded, because: reason(forLeaving: leftAlone, of: loaded)) }

        fields = try sealer.sealing(fields, of: loaded)
        var object = loaded
        if object.state.existence == .deleted { try revive(&object, marking: reversal.setAgain) }
        if !fields.isEmpty { object.write(fields, at: try transaction.clock.stamp(over: object), havingSeen: earlier) }
        guard !fields.isEmpty || loaded.state.existence == .deleted else { return }
        try transaction.rows.update(object)
        revertedCount += 1
    }

    /// A value that someone has set again gets a stamp of its own. With the revival's, a second undo would take it for the
    /// write that it equals.
    private func revive(_ object: inout StoredObject, marking setAgain: Set<Bytes>) throws {
        let revival = try transaction.clock.stamp(justAbove: object)
        object.state.revive(at: revival)
        let cells = object.state.cells.filter { $0.stamp == revival && setAgain.contains($0.name) }
        guard !cells.isEmpty else { return }
        let fields = cells.map { Field(name: $0.name, value: $0.value) }
        object.state.write(fields, at: try transaction.clock.stamp(justAbove: object))
    }

    /// What a state shows under the name of a cell.
    private func value(of name: Bytes, in state: ObjectState, of object: StoredObject) -> Bytes {
        guard let attribute = object.entity?.property(originallyNamed: name), attribute.type != nil else {
            // Without a model, only a counter's totals say what its default is.
            let start = Counter(name, in: object.state).start?.json
            return Counter(name, in: state).value(from: state[name]?.value) ?? start ?? .null
        }
        // A key shows the id, whatever its cell says.
        return attribute.isKey ? .null : state.json(of: attribute) ?? attribute.defaultValue.json
    }

    private func defaultValue(of name: Bytes, in object: StoredObject) -> Bytes {
        object.entity?.property(originallyNamed: name)?.defaultValue.json ?? .null
    }

    private func reason(forLeaving names: [Bytes], of object: StoredObject) -> String {
        let properties = Set(names.filter { !Cell(name: $0, value: "").isMark }.map(CellName.property))
        guard !properties.isEmpty else { return "it has been deleted or created again since." }
        let quoted = properties.map { (object.entity?.property(originallyNamed: $0)?.presentName ?? $0).quoted }
            .sorted()
        let others = quoted.count > 5 ? " and \((quoted.count - 5).grouped) more" : ""
        let verb = quoted.count == 1 ? "has" : "have"
        return "\(quoted.prefix(5).joined(separator: ", "))\(others) \(verb) changed since."
    }

    // MARK: Creates

    /// An object that stays keeps the created objects that it refers to in turn.
    private func deleteLinkedCreates() throws {
        guard !linkedCreates.isEmpty else { return }
        try transaction.settle()
        var waiting = linkedCreates.sorted(by: >)
        while let key = waiting.popLast() {
            guard linkedCreates.contains(key), let referrer = try referrerThatStays(of: key),
                let object = try snapshot.load(key)
            else { continue }
            linkedCreates.remove(key)
            try skip(object, because: "\(snapshot.objectID(of: referrer)) refers to it.")
            for relationship in object.relationships where relationship.holdsLinks {
                waiting += try snapshot.related(to: object, by: relationship)
            }
        }
        for key in linkedCreates.sorted() {
            if let object = try snapshot.load(key) { try delete(object) }
        }
    }

    private func referrerThatStays(of key: ObjectKey) throws -> ObjectKey? {
        for relationship in snapshot.relationships(of: key) where relationship.inverse.holdsLinks {
            var found: ObjectKey?
            _ = try snapshot.hasSource(of: relationship.inverse, to: key.id, .visible) { source in
                if !linkedCreates.contains(source) { found = source }
                return found != nil
            }
            if let found { return found }
        }
        return nil
    }

    private func delete(_ loaded: StoredObject) throws {
        var object = loaded
        object.state.mark(CellName.deleted, at: try transaction.clock.stamp(over: object))
        try transaction.rows.update(object)
        revertedCount += 1
    }

    private func skip(_ object: StoredObject, because reason: String) throws {
        skippedCount += 1
        try onSkip(object.objectID, reason)
    }
}
