import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Writes the records of one import, where a key may come more than once and is still one object.
///
/// A new object is written at once. A change to one that was there waits until all its repeats have been seen, so that
/// importing the same input again writes nothing even if the repeats differ. Lists wait too, since their members may come later.
package final class BulkWriter {
    /// What the import has done, in objects.
    package struct Tally: Sendable {
        package var inserted: Int = 0
        package var updated: Int = 0
        package var unchanged: Int = 0
        /// All of those, by the original name of their entity.
        package var entities: [Bytes: Int] = [:]
        /// The repeats that gave a property another value.
        package var differingRepeats: Occurrences = Occurrences()
        /// The objects that were taken from one parent and given to another.
        package var moves: Occurrences = Occurrences()
    }

    private let transaction: Transaction
    private let snapshot: Snapshot
    private let editor: ObjectEditor
    private let isSeed: Bool
    private let moves: MoveDetector
    private let postponed: PostponedEdits
    private var tally: Tally = Tally()
    /// Objects of one entity come in long runs, each of which is added to the tally at its end.
    private var latestRun: (entity: Bytes, count: Int) = ("", 0)
    /// The objects that were there before, and that a record has named.
    private var seen: RowSet = RowSet()
    /// The objects that are counted as inserted or updated.
    private var counted: RowSet = RowSet()
    /// The objects whose records were left out.
    private var spared: RowSet = RowSet()
    /// The objects that others wrote while the input was read. Only pruning asks for these.
    private var writtenMeanwhile: RowSet = RowSet()

    /// The transaction's origin must be an import or a seed.
    package init(_ transaction: Transaction) {
        self.transaction = transaction
        snapshot = transaction.snapshot
        editor = transaction.editor
        isSeed = transaction.origin == .seed
        moves = MoveDetector(in: snapshot)
        postponed = PostponedEdits(on: snapshot.connection)
        transaction.rows.onRenumbering = { [weak self] old, new in
            guard let self else { return }
            seen.follow(from: old, to: new)
            spared.follow(from: old, to: new)
            writtenMeanwhile.follow(from: old, to: new)
            counted.follow(from: old, to: new)
            moves.followRow(from: old, to: new)
        }
    }

    // MARK: What the input names

    /// Whether a record with this key has come already.
    package func hasSeen(_ key: ObjectKey) throws -> Bool {
        guard let object = try snapshot.load(key) else { return false }
        return hasSeen(row: object.change)
    }

    /// Counts an object as named by the input, although its record was left out.
    package func spare(_ key: ObjectKey) throws {
        if let object = try snapshot.load(key) { spared.insert(object.change) }
    }

    /// Keeps pruning from what others have written since this change, of which the input could not know. Call it before any write.
    package func spareObjects(writtenAfter start: Int) {
        for change in stride(from: start + 1, through: snapshot.lastChange, by: 1) { writtenMeanwhile.insert(change) }
    }

    /// Whether a record with this key would create an object.
    package func wouldCreate(_ key: ObjectKey) throws -> Bool {
        guard let object = try snapshot.load(key) else { return true }
        return !object.visibility.isVisible
    }

    /// Whether the store fills in this attribute of a new object from its token.
    package func fillsIn(_ attribute: Property, of edit: Edit) -> Bool {
        transaction.rows.permissions.completed(edit.fields, of: edit.key)[attribute.originalName] != nil
    }

    /// How many visible objects that travel under this name the input lacks.
    package func countLacking(of name: Bytes) throws -> Int { try pruner.countLacking(of: name) }

    /// Deletes what the input lacks of these entities. See `Pruner.prune`.
    package func prune(_ names: [Bytes]) throws -> (deleted: Int, listed: Occurrences) { try pruner.prune(names) }

    private var pruner: Pruner {
        Pruner(transaction: transaction) { [self] in hasSeen(row: $0) || writtenMeanwhile.contains($0) }
    }

    private func hasSeen(row change: Int) -> Bool {
        counted.contains(change) || seen.contains(change) || spared.contains(change)
    }

    // MARK: Adding records

    /// Writes a batch in this order. `other` is called for each entry that takes more than its row, and adds that edit.
    package func add(_ batch: RowBatch, in order: [Int], isExported: Bool, other: (_ index: Int) throws -> Void) throws
    {
        let inserter = BatchInserter(rows: transaction.rows)
        try inserter.write(batch, in: order) { changes, entity in
            for change in changes { counted.insert(change) }
            noteInserted(changes.count, of: entity)
        } writeUsually: { index in
            let entry = batch.entries[index]
            guard !inserter.rows.expectsNew, let (change, fields) = try inserter.differences(from: entry),
                !seen.contains(change),
                let shape = entry.shape?.takeUnretainedValue()
            else { return try other(index) }
            if counted.contains(change) { return try fields.isEmpty ? () : other(index) }
            noteSeen(row: change, of: shape.entityName)
            guard !fields.isEmpty else { return }
            let key = ObjectKey(entity: shape.entityName, id: entry.values[RowValue.id].text ?? "")
            try postponed.add(fields, of: key, as: .differences, isExported: isExported)
            if let entity = shape.entity { try snapshot.suspendedIndexes.noteWrites(1, of: entity) }
        }
    }

    /// Adds one record.
    ///
    /// An export says what an object shows, and not what was written: a default, say, or null for a link whose target has
    /// not come. So an exported value is left out where the object shows it already, whatever its cell holds. A row of a
    /// table counts as exported too, since it has a cell for every column.
    package func add(_ edit: Edit, isExported: Bool = false) throws {
        let later = try isSeed ? seedNow(edit) : writeNow(edit, isExported: isExported)
        let lists = edit.lists.map { list in
            Field(name: list.relationship.originalName, value: Bytes(jsonArray: list.added.map(\.jsonString)))
        }
        try postponed.add(
            later.fields + lists, of: edit.key, as: later.isRepeat ? .repeat : .first, isExported: isExported)
    }

    /// Writes the changes that waited.
    package func finish() throws -> Tally {
        if !postponed.isEmpty {
            // A list is compared with what the other side shows, so every other change goes first.
            let hasLists = (snapshot.model?.entities ?? []).flatMap(\.properties).contains(where: \.isMany)
            try postponed.drain(passes: hasLists ? [writeValues, writeLists] : [writeValues])
        }
        endRun(startingOneOf: "")
        tally.moves = moves.occurrences
        return tally
    }

    /// What of a record must wait.
    private struct Remainder {
        var fields: [Field] = []
        var isRepeat: Bool = false
    }

    private func writeNow(_ edit: Edit, isExported: Bool) throws -> Remainder {
        try moves.notePartnersTaken(by: edit)
        let existing = try editor.insertOrLoad(edit) { counted.insert(snapshot.lastChange) }
        guard let object = existing, object.visibility.isVisible else {
            if let existing {
                counted.insert(existing.change)
                try editor.put(edit.fields, on: existing)
            }
            noteInserted(1, of: edit.key.entity)
            return Remainder()
        }
        var differing = try editor.differences(edit.fields, from: object)
        if isExported { differing.removeAll { onlyRepeats($0, of: object) } }
        if counted.contains(object.change) {
            if differing.contains(where: { object.state[$0.name] != nil }) { noteDifferingRepeat(of: object.key) }
            moves.noteParents(changedBy: differing, of: object)
            try editor.put(differing, on: object)
            return Remainder()
        }
        if seen.contains(object.change) { return Remainder(fields: edit.fields, isRepeat: true) }
        noteSeen(row: object.change, of: edit.key.entity)
        return Remainder(fields: differing.isEmpty ? [] : edit.fields)
    }

    /// Whether an exported value says what its object shows. A link that only this import has nulled, by a rule, was there.
    private func onlyRepeats(_ field: Field, of object: StoredObject) -> Bool {
        object.shows(field) && !transaction.rows.clock.hasJustNulledByRule(field.name, of: object)
    }

    private func seedNow(_ edit: Edit) throws -> Remainder {
        guard let object = try snapshot.load(edit.key), object.visibility != .unborn else {
            try transaction.seeder.seed(edit.fields, into: edit.key)
            counted.insert(snapshot.lastChange)
            noteInserted(1, of: edit.key.entity)
            return Remainder()
        }
        if counted.contains(object.change) {
            try transaction.seeder.seed(edit.fields, into: edit.key, replacing: true)
            return Remainder()
        }
        if !seen.contains(object.change) { noteSeen(row: object.change, of: edit.key.entity) }
        return Remainder(fields: edit.fields.filter { object.state[$0.name] == nil })
    }

    /// An object that was there counts as unchanged until a postponed change of it is written.
    private func noteSeen(row change: Int, of entity: Bytes) {
        seen.insert(change)
        tally.unchanged += 1
        count(1, of: entity)
    }

    private func noteInserted(_ objects: Int, of entity: Bytes) {
        tally.inserted += objects
        count(objects, of: entity)
    }

    private func count(_ objects: Int, of entity: Bytes) {
        if latestRun.entity != entity { endRun(startingOneOf: entity) }
        latestRun.count += objects
    }

    private func endRun(startingOneOf entity: Bytes) {
        if latestRun.count > 0 { tally.entities[latestRun.entity, default: 0] += latestRun.count }
        latestRun = (entity.detached(), 0)
    }

    // MARK: Writing what waited

    private func writeValues(of group: PostponedEdits.Group) throws {
        for _ in 0..<group.differingRepeats { noteDifferingRepeat(of: group.key) }
        let fields = sortedFields(of: group).filter { toMany(named: $0.name, of: group.key) == nil }
        guard !fields.isEmpty, try !patch(fields, of: group), let object = try snapshot.load(group.key) else { return }
        if group.differingRepeats == 0,
            try !editor.differences(fields.filter(group.isOnlyInRepeats), from: object).isEmpty
        {
            noteDifferingRepeat(of: group.key)
        }
        let wanted = fields.filter { !group.exportedNames.contains($0.name) || !onlyRepeats($0, of: object) }
        if !isSeed { moves.noteParents(changedBy: wanted, of: object) }
        let outcome = try isSeed ? transaction.seeder.seed(wanted, into: object.key) : editor.put(wanted, on: object)
        if outcome != .unchanged { try countAsUpdated(object, by: group) }
    }

    /// Writes a record that came once in the short way, and returns whether that could be done.
    private func patch(_ fields: [Field], of group: PostponedEdits.Group) throws -> Bool {
        guard group.first == .differences, !group.hasRepeats,
            let entity = snapshot.model?.concreteEntity(originallyNamed: group.key.entity)
        else { return false }
        let settings = fields.compactMap { field -> RowPatcher.Setting? in
            guard let property = entity.property(originallyNamed: field.name) else { return nil }
            return property.reading(field.value).map { (property, $0) }
        }
        guard settings.count == fields.count else { return false }
        let outcome = try transaction.patcher.patch(group.key.id, of: entity) { column in
            settings.filter { property, value in
                let isExportedAttribute = property.type != nil && group.exportedNames.contains(property.originalName)
                return !isExportedAttribute || column(property) != value.column
            }
        }
        switch outcome {
        case .declined: return false
        case .unchanged: return true
        case .updated:
            if !counted.contains(snapshot.lastChange) { countAsUpdated(row: snapshot.lastChange) }
            return true
        }
    }

    private func writeLists(of group: PostponedEdits.Group) throws {
        let lists = try sortedFields(of: group).compactMap { field -> Edit.List? in
            guard let relationship = toMany(named: field.name, of: group.key) else { return nil }
            return Edit.List(relationship, replacingWith: try field.value.jsonElements().compactMap(\.asID))
        }
        guard !lists.isEmpty, let object = try snapshot.load(group.key) else { return }
        var hasChanged = false
        for list in lists {
            let isExported = group.exportedNames.contains(list.relationship.originalName)
            if try write(list, to: group.key, isExported: isExported) { hasChanged = true }
        }
        if hasChanged { try countAsUpdated(object, by: group) }
    }

    /// Returns whether that changed anything.
    private func write(_ list: Edit.List, to key: ObjectKey, isExported: Bool) throws -> Bool {
        let mayMoveMembers = list.relationship.inverse.isToOne && !isSeed
        if isExported || mayMoveMembers, let owner = try snapshot.load(key), owner.visibility.isVisible {
            let shown = try snapshot.related(to: owner, by: list.relationship).map(\.id)
            if isExported, shown == list.added { return false }
            if mayMoveMembers {
                let members = Set(shown)
                if !list.relationship.spec.isOrdered, members == Set(list.added) { return false }
                try moves.noteMembers(takenBy: list, of: key, whichHas: members)
            }
        }
        return try isSeed ? transaction.seeder.seed(list, into: key) : transaction.lists.apply(list, to: key)
    }

    /// - Parameter object: As it was before the write.
    private func countAsUpdated(_ object: StoredObject, by group: PostponedEdits.Group) throws {
        guard !counted.contains(object.change), let current = try snapshot.load(object.key) else { return }
        if group.first == .repeat { noteDifferingRepeat(of: object.key) }
        countAsUpdated(row: current.change)
    }

    private func countAsUpdated(row change: Int) {
        counted.insert(change)
        tally.unchanged -= 1
        tally.updated += 1
    }

    private func sortedFields(of group: PostponedEdits.Group) -> [Field] {
        group.fields.map { Field(name: $0.key, value: $0.value) }.sorted { $0.name < $1.name }
    }

    private func toMany(named name: Bytes, of key: ObjectKey) -> Property? {
        let entity = snapshot.model?.concreteEntity(originallyNamed: key.entity)
        guard let property = entity?.property(originallyNamed: name), property.isMany else { return nil }
        return property
    }

    private func noteDifferingRepeat(of key: ObjectKey) {
        tally.differingRepeats.note(snapshot.objectID(of: key).description)
    }
}

extension StoredObject {
    /// Whether the field is a declared attribute or to-one whose column holds that value.
    fileprivate func shows(_ field: Field) -> Bool {
        guard visibility.isVisible, let property = entity?.property(originallyNamed: field.name), !property.isMany
        else { return false }
        return property.columnType.json(of: columns[property.slot]) == field.value
    }
}
