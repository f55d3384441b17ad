import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkOS

/// Creates objects and sets their attributes and to-ones. Every local write of a value comes through here.
///
/// A local write acts on what its user sees. So editing a held object revives it, and creating a deleted id first makes real
/// what its delete was hiding. "What shows" in `docs/merging.md` has the rules.
package final class ObjectEditor {
    package enum Outcome {
        case inserted, updated, unchanged
    }

    /// Fewer edits than this are not worth a second thread.
    private static let minEditsForBulk: Int = 32
    /// A batch is sorted before it is written, so it pays to be large.
    private static let maxBatchBytes: Int = 12 << 20

    /// The links of this transaction that lead to nothing visible.
    package internal(set) var danglingLinks: Occurrences = Occurrences()

    let origin: Transaction.Origin
    private let rows: RowWriter
    private let snapshot: Snapshot
    private let queue: MaintenanceQueue
    private let checker: ConstraintChecker
    private let conflicts: ConflictLog
    private let cleaner: LinkCleaner
    private let reviver: Reviver

    init(
        origin: Transaction.Origin, rows: RowWriter, queue: MaintenanceQueue, checker: ConstraintChecker,
        conflicts: ConflictLog
    ) {
        self.origin = origin
        self.rows = rows
        self.queue = queue
        self.checker = checker
        self.conflicts = conflicts
        snapshot = rows.snapshot
        cleaner = LinkCleaner(rows: rows)
        reviver = Reviver(rows: rows, queue: queue)
    }

    // MARK: Edits

    /// Creates the object, or sets the given properties of the one that is there. Its lists are left to `ListEditor`.
    @discardableResult
    package func put(_ edit: Edit) throws -> Outcome {
        try edit.checkValues()
        edit.failures.forEach(checker.refuse)
        guard let existing = try insertOrLoad(edit) else { return .inserted }
        return try put(edit.fields, on: existing)
    }

    /// Puts an edit for each item. For many, a second thread makes rows while this one writes.
    package func put<Item: Sendable>(all items: [Item], as makeEdit: @escaping @Sendable (Item) throws -> Edit) throws {
        guard items.count >= Self.minEditsForBulk else { return try items.forEach { try put(makeEdit($0)) } }
        let localShapes = try localShapes()
        try pipeline { emit in
            var shapes = localShapes
            var start = 0
            while start < items.count {
                let batch = RowBatch()
                for item in items[start...] {
                    guard batch.bytes < Self.maxBatchBytes else { break }
                    let edit = try makeEdit(item)
                    try edit.checkValues()
                    shapes.append(edit, to: batch)
                }
                let count = batch.count
                try emit((start, batch, batch.order()))
                start += count
            }
        } consume: { (start: Int, batch: RowBatch, order: [Int]) in
            try BatchInserter(rows: rows).write(batch, in: order) { try put(makeEdit(items[start + $0])) }
        }
    }

    /// Makes the shapes of this transaction's new rows. A seed has none, since its rows differ in their stamps, and
    /// neither has a store with restricted rights, which must judge each.
    package func localShapes() throws -> RowShapes {
        let hasShapes = origin != .seed && rows.permissions.rights.isUnrestricted
        let stamp = hasShapes ? rows.clock.newObjectStamp : nil
        return RowShapes(model: snapshot.model, author: try rows.author(), stamp: stamp)
    }

    /// Creates the object and returns nil if the store has never had it. Otherwise returns what it has, unchanged.
    ///
    /// - Parameter onInsert: Called while the new row is still the store's latest change.
    func insertOrLoad(_ edit: Edit, onInsert: () -> Void = {}) throws -> StoredObject? {
        try edit.key.checkLimits()
        if let existing = try rows.loadIfExpected(edit.key, of: edit.entity) { return existing }
        let fields = rows.permissions.completed(edit.fields, of: edit.key)
        var object = StoredObject(key: edit.key, entity: edit.entity)
        object.state = ObjectState(
            creating: try snapshot.sealer.sealing(fields, of: object), at: rows.clock.newObjectStamp)
        if let existing = try rows.insertOrLoad(object) { return existing }
        onInsert()
        try didCreate(object)
        try didWrite(fields, to: object)
        return nil
    }

    /// Sets properties of an object that was just loaded, and creates it anew if it does not show.
    @discardableResult
    func put(_ fields: [Field], on loaded: StoredObject) throws -> Outcome {
        if loaded.visibility == .hidden {
            // Nobody deleted it, so it keeps its values, and only leaves the parent that hid it.
            try put(fields, on: reviver.revived(loaded))
            try didCreate(loaded)
            return .inserted
        }
        guard loaded.visibility.isVisible else {
            try createAgain(loaded, with: rows.permissions.completed(fields, of: loaded.key))
            return .inserted
        }
        let differing = try differences(fields, from: loaded)
        guard !differing.isEmpty else { return .unchanged }
        try write(differing, to: loaded)
        try didWrite(differing, to: loaded)
        return .updated
    }

    /// The fields that a write would not skip.
    func differences(_ fields: [Field], from object: StoredObject) throws -> [Field] {
        let hasRole = rows.permissions.rights.hasRole
        return try FieldComparison(with: object, in: snapshot, clock: rows.clock, holdsPartOfSpace: hasRole).differing(
            fields)
    }

    /// Writes cells of a visible object, which first revives it if it is only held.
    func write(_ fields: [Field], to loaded: StoredObject) throws {
        var object = try reviver.revived(loaded)
        object.write(try snapshot.sealer.sealing(fields, of: object), at: try rows.clock.stamp(over: object))
        try rows.update(object)
    }

    // MARK: Creating

    /// Creates an object of which the store has a tombstone, or only links that came ahead of it.
    private func createAgain(_ loaded: StoredObject, with fields: [Field]) throws {
        var object = try makeDeleteReal(of: loaded)
        if object.state.existence != .unknown { object.state.erase(hasSynced: try snapshot.hasSynced()) }
        // A link that came ahead of the object must neither hide it nor hold what has been deleted since.
        for toOne in object.relationships where toOne.isToOne && toOne.dependsOnTarget {
            guard let id = object.state.target(of: toOne),
                let visibility = try snapshot.links.visibility(of: id, in: toOne.target)
            else { continue }
            if visibility.isDoomed { object.state.nullify(Link(toOne, to: id)) }
        }
        let stamp = try rows.clock.stamp(over: object)
        object.state.write(try snapshot.sealer.sealing(fields, of: object), at: stamp)
        object.state.mark(CellName.created, at: stamp)
        try conflicts.forgetErased(in: object)
        try rows.update(object)
        try didCreate(object)
        try didWrite(fields, to: object)
    }

    /// Deletes what a tombstone hid, and nulls the links that read as null because of it. Links written in this transaction
    /// stay, since they are meant for the new object.
    private func makeDeleteReal(of object: StoredObject) throws -> StoredObject {
        guard object.visibility != .unborn, !object.relationships.isEmpty else { return object }
        for relationship in object.relationships {
            let rule = relationship.spec.onDelete
            let link = Link(relationship.inverse, to: object.key.id)
            for key in try snapshot.linked(to: object, by: relationship, .any) where key != object.key {
                guard var other = try snapshot.load(key), !wasWrittenHere(link, of: other) else { continue }
                let isHidden = other.visibility == .hidden
                if rule == .cascade, isHidden {
                    other.state.mark(CellName.deleted, at: try rows.clock.stamp(over: other))
                    if try rows.permissions.allow(other) { try rows.update(other) }
                } else if rule != .noAction, other.visibility.isVisible || isHidden {
                    try cleaner.nullify(link, in: key)
                }
            }
        }
        return try snapshot.load(object.key) ?? object
    }

    private func didCreate(_ object: StoredObject) throws {
        guard let entity = object.entity else { return }
        // What its user cannot see must neither hide the new object nor come back because of it.
        for relationship in entity.relationships where relationship.dependsOnTarget {
            let link = Link(relationship.inverse, to: object.key.id)
            for source in try snapshot.sources(of: link.relationship, to: link.target, .invisible) {
                try cleaner.nullify(link, in: source)
            }
        }
        for other in entity.root.family where other !== entity {
            let namesake = ObjectKey(entity: other.originalName, id: object.key.id)
            guard try snapshot.table(of: other).load(namesake) != nil else { continue }
            let reason = "\(other.name) has this id, and a family shares its ids."
            checker.refuse(ValidationFailure(.unique, object.objectID, property: nil, reason))
        }
    }

    // MARK: Links

    private func didWrite(_ fields: [Field], to object: StoredObject) throws {
        for relationship in object.relationships where relationship.isToOne {
            guard let json = fields[relationship.originalName] else { continue }
            if let id = json.asID { try didLink(Link(relationship, to: id)) }
            if relationship.isOneToOne { try cleaner.dropRivalClaims(of: object.key, by: relationship) }
        }
    }

    /// A new link revives a held target if the link is what would keep it. One that leads to nothing visible is looked at
    /// again once all objects have been written.
    func didLink(_ link: Link) throws {
        guard let target = try snapshot.links.target(of: link), target.visibility.isVisible else {
            return try queue.add(
                .doubtfulTarget, ObjectKey(entity: link.relationship.target.originalName, id: link.target))
        }
        guard target.visibility.isDoomed, link.relationship.dependsOnTarget else { return }
        if let object = try snapshot.load(target.key) { _ = try reviver.revived(object) }
    }

    /// Refuses, or counts, this transaction's links to an id that still does not show.
    ///
    /// In an import, a link to a deleted object is nulled, since it would otherwise hide its source or hold its target.
    func resolveLinks(toDoubtfulTarget key: ObjectKey) throws {
        guard let entity = snapshot.model?.entity(originallyNamed: key.entity) else { return }
        let target = try snapshot.resolve(key.id, in: entity)
        if let target, target.visibility.isVisible { return }
        for incoming in entity.relationships.map(\.inverse) where incoming.target === entity {
            let link = Link(incoming, to: key.id)
            let wouldHaveEffect = target != nil && incoming.inverse.spec.onDelete != .noAction
            for source in try snapshot.sources(of: incoming, to: key.id, .visible) {
                guard let object = try snapshot.load(source), wasWrittenHere(link, of: object) else { continue }
                // A role that selects by a link need not hold what the link leads to.
                if target == nil, rows.permissions.selects(by: link, of: source) { continue }
                if let target, !origin.allowsDanglingLinks { try refuseNamesakes(ofHidden: target.key, in: entity) }
                noteMissingTarget(of: link, from: object)
                if origin == .import, wouldHaveEffect { try cleaner.nullify(link, in: source) }
            }
        }
    }

    /// A link that was meant for a visible object leads to a hidden one of its family that has the same id.
    private func refuseNamesakes(ofHidden hidden: ObjectKey, in entity: Entity) throws {
        for other in entity.family where other.originalName != hidden.entity {
            let key = ObjectKey(entity: other.originalName, id: hidden.id)
            guard let namesake = try snapshot.table(of: other).load(key) else { continue }
            let reason =
                "the hidden \(snapshot.objectID(of: hidden)) has this id too, and links to the id lead there. "
                + "Remove it with 'tidemark delete --erase', or choose another id."
            checker.refuse(ValidationFailure(.unique, namesake.objectID, property: nil, reason))
        }
    }

    /// Counts a link that leads to nothing visible, and refuses it unless this is an import.
    func noteMissingTarget(of link: Link, from source: StoredObject) {
        let name = link.relationship.name
        danglingLinks.note("\(source.objectID), \(name): \(link.target.quoted)")
        guard !origin.allowsDanglingLinks else { return }
        let reason = "there is no \(link.relationship.target.objectID(link.target)). Create it first."
        checker.refuse(
            ValidationFailure(.missingTarget, source.objectID, property: name, value: link.target.jsonString, reason))
    }

    func wasWrittenHere(_ link: Link, of object: StoredObject) -> Bool {
        guard rows.clock.hasWritten(object), let cell = object.state.cell(holding: link) else { return false }
        guard origin == .seed else { return rows.clock.mayHaveStamped(cell) }
        return cell.pending != nil && cell.stamp == .lowest
    }
}

extension Edit {
    /// Throws if a value is larger or nested deeper than a record may be.
    func checkValues() throws(TidemarkError) {
        for field in fields {
            let isTooLarge = field.value.count > Limits.recordBytes
            let isNested = field.value.isArray || field.value.isObject
            guard isTooLarge || isNested && !JSONScanner.isCanonical(field.value) else { continue }
            let fault = JSONFault(isTooLarge ? .tooLarge : .tooDeep, at: 0)
            throw TidemarkError(.invalidData, "\(objectID), \(field.name.quoted): \(fault.explanation)")
        }
    }
}
