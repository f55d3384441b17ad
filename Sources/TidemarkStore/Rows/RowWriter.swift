import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Writes every row of an object, whether it comes alone or in bulk.
///
/// It gives each row the store's next change number, and keeps in step all that hangs on rows: the counts of visible objects,
/// the ages of tombstones, the indexes of files and words, and the cache of link targets. It refuses a local write that is too large to sync, and shows
/// each to `Permissions`. It tells the graph tracker and the checker of each write, and they queue whatever else that may affect.
final class RowWriter {
    let snapshot: Snapshot
    let clock: WriteClock
    let tombstoneAges: TombstoneAges
    let files: FileIndex
    let search: SearchIndex
    let duplicates: DuplicateFinder
    let permissions: Permissions
    let refusals: Refusals
    let checker: ConstraintChecker
    /// Called when an object's row gets a new number.
    var onRenumbering: ((_ old: Int, _ new: Int) -> Void)?
    /// Whether the last object was new. New and known objects come in long runs, so this guess saves most lookups.
    var expectsNew: Bool = false
    /// Whether a floor has dropped stored values, which must then leave the write-ahead log too.
    private(set) var hasErased: Bool = false
    /// Whether any cell has changed, as opposed to what is derived from cells or pending of them.
    private(set) var hasChangedCells: Bool = false

    private let origin: Transaction.Origin
    private let tracker: GraphTracker
    private let authorName: String?
    private var cachedAuthor: Int?
    private var hasWrittenCompanions: Bool = false
    private var lookalikes: Lookalikes = Lookalikes()
    /// By the number in `tm_entities`, how many more objects show than before.
    private var countChanges: [Int: Int] = [:]
    /// By the model's number of an entity, whether `tm_objects` has rows of it.
    private var hasInvisibleRows: [Int: Bool] = [:]

    init(
        origin: Transaction.Origin, snapshot: Snapshot, clock: WriteClock, author: String?, tracker: GraphTracker,
        checker: ConstraintChecker, permissions: Permissions, refusals: Refusals
    ) {
        self.permissions = permissions
        self.refusals = refusals
        self.origin = origin
        self.snapshot = snapshot
        self.clock = clock
        self.tracker = tracker
        self.checker = checker
        authorName = author
        files = FileIndex(in: snapshot, now: clock.now)
        search = SearchIndex(in: snapshot)
        duplicates = DuplicateFinder(in: snapshot)
        tombstoneAges = TombstoneAges(in: snapshot, now: clock.now)
    }

    var hasWritten: Bool { snapshot.lastChange != clock.startingChange }

    /// The number that stands for this transaction's author in a row, or 0 if it has none.
    func author() throws -> Int {
        if let cachedAuthor { return cachedAuthor }
        let number = try authorName.map { try snapshot.authors.number(of: Bytes($0)) } ?? 0
        cachedAuthor = number
        return number
    }

    // MARK: One object

    /// Writes a new object and returns nil, unless the store has something under its key. Then it returns that.
    func insertOrLoad(_ fresh: StoredObject) throws -> StoredObject? {
        let visibility = try provisionalVisibility(of: fresh)
        if expectsNew, try insertWouldFindAnyRow(of: fresh, as: visibility) {
            if try write(fresh, as: visibility) { return nil }
            expectsNew = false
            return try snapshot.load(fresh.key, of: fresh.entity)
        }
        let existing = try snapshot.load(fresh.key, of: fresh.entity)
        expectsNew = existing == nil
        if existing == nil { try write(fresh, as: visibility) }
        return existing
    }

    /// The object under a key, if the guess is that there is one and there is.
    func loadIfExpected(_ key: ObjectKey, of entity: Entity?) throws -> StoredObject? {
        guard !expectsNew else { return nil }
        let existing = try snapshot.load(key, of: entity)
        expectsNew = existing == nil
        return existing
    }

    /// Writes an object that was loaded since the last write to it.
    ///
    /// - Parameters:
    ///   - changesVisibleValues: False if the change feed need not report it.
    ///   - provisional: Its visibility until the graph is settled, if not the one that follows from its cells.
    func update(
        _ object: StoredObject, changesVisibleValues: Bool = true,
        provisionally provisional: StoredObject.Visibility? = nil
    ) throws {
        let visibility = try provisional ?? provisionalVisibility(of: object)
        var recorded = object
        // A pull records what it discards by itself. A role could not always send the record.
        if origin != .pull, permissions.rights.isUnrestricted {
            recorded.state.recordWrites(replacedIn: object.stateBefore, by: clock.replica)
        }
        hasChangedCells = hasChangedCells || !object.state.hasSameWrites(as: object.stateBefore)
        try replace(recorded, as: visibility, changesVisibleValues: changesVisibleValues, isSettled: false)
    }

    /// Writes a plain object of which only some columns have changed.
    func update(_ patch: RowPatcher.Patch) throws {
        var object = patch.object
        try search.noteReplacement(of: object)
        object.change = snapshot.lastChange + 1
        object.shownAt = object.change
        object.author = try author()
        let reserved: [SQLValue] = [
            .integer(object.change), object.pendingSince.map(SQLValue.integer) ?? .null,
            patch.unsent.map(SQLValue.blob) ?? .null,
            .blob(PackedClock.pack(object, tail: patch.clockTail)),
        ]
        try snapshot.table(of: object.entity).update(change: patch.object.change, to: reserved, setting: patch.settings)
        snapshot.lastChange = object.change
        hasChangedCells = true
        hasWrittenCompanions = hasWrittenCompanions || patch.hasCompanions
        onRenumbering?(patch.object.change, object.change)
    }

    /// Gives an object the visibility that the graph's rules have worked out for it.
    func settle(_ object: StoredObject, as visibility: StoredObject.Visibility) throws {
        try replace(object, as: visibility, changesVisibleValues: false, isSettled: true)
    }

    /// Writes an object whose row a migration has taken away. To the feed it stays the object that it was.
    func relocate(_ old: StoredObject, as entity: Entity?, changesVisibleValues: Bool) throws {
        var object = StoredObject(key: old.key, entity: entity, state: old.state)
        object.shownAt = old.shownAt
        object.flippedAt = old.flippedAt
        object.author = old.author
        object.pendingSince = old.pendingSince
        let isInserted = try write(
            object, as: provisionalVisibility(of: object), changesVisibleValues: changesVisibleValues,
            wasVisible: old.visibility.isVisible)
        guard isInserted else { throw snapshot.connection.damaged("\(object.key) has two rows") }
    }

    private func replace(
        _ object: StoredObject, as visibility: StoredObject.Visibility, changesVisibleValues: Bool, isSettled: Bool
    ) throws {
        try search.noteReplacement(of: object)
        try table(for: object.entity, as: object.visibility).remove(change: object.change)
        let isInserted = try write(
            object, as: visibility, changesVisibleValues: changesVisibleValues, isSettled: isSettled)
        guard isInserted else { throw snapshot.connection.damaged("\(object.key) has two rows") }
        if object.state.floor != object.stateBefore.floor { hasErased = true }
    }

    /// Returns false, and writes nothing, if the table has a row for this key.
    @discardableResult
    private func write(
        _ given: StoredObject, as visibility: StoredObject.Visibility, changesVisibleValues: Bool = true,
        isSettled: Bool = false, wasVisible: Bool? = nil
    ) throws -> Bool {
        if origin.enforcesRules { try Self.checkSize(of: given) }
        var object = given
        object.visibility = visibility
        object.change = snapshot.lastChange + 1
        let appearsOrGoes = visibility.isVisible != wasVisible ?? given.visibility.isVisible
        if appearsOrGoes { object.flippedAt = object.change }
        if appearsOrGoes || changesVisibleValues && visibility.isVisible {
            object.shownAt = object.change
            object.author = try author()
        }
        object.pendingSince = object.state.hasPendingCells ? object.pendingSince ?? clock.now.unixSeconds : nil

        let row = try EncodedRow(object, sealer: snapshot.sealer) { try snapshot.shownTarget(of: object, by: $0) }
        let inserted = try row.values.withUnsafeBufferPointer { values in
            try insertRows(
                [values], of: object.entity, named: object.key.entity, as: visibility,
                wasVisible: given.visibility.isVisible)
        }
        guard inserted == 1 else { return false }
        hasWrittenCompanions = hasWrittenCompanions || object.state.hasCompanions
        if given.change == 0, origin != .migration { hasChangedCells = true }
        if origin.enforcesRules { try permissions.noteWrite(of: given) }
        if given.change != 0 { try noteRewrite(of: given, as: object) }
        try files.follow(object, isNew: given.change == 0)
        if origin != .migration { try tombstoneAges.follow(object) }
        if let entity = object.entity {
            try noteWrite(
                of: object, as: entity, row: row, before: given.visibility, isNew: given.change == 0,
                isSettled: isSettled)
        }
        return true
    }

    private func noteRewrite(of given: StoredObject, as written: StoredObject) throws {
        onRenumbering?(given.change, written.change)
        if given.pendingSince != nil, written.pendingSince == nil { try refusals.forget(given.key) }
        if given.stateBefore.cells.isEmpty, !written.isTraceOfEviction { try forgetTrace(of: given.key) }
    }

    /// Notes that an object's row is no longer the trace of its eviction.
    func forgetTrace(of key: ObjectKey) throws {
        try snapshot.connection["DELETE FROM tm_traces WHERE entity = ? AND id = ?"].run(snapshot.columns(of: key))
    }

    private func noteWrite(
        of object: StoredObject, as entity: Entity, row: EncodedRow, before: StoredObject.Visibility, isNew: Bool,
        isSettled: Bool
    ) throws {
        if !object.visibility.isVisible {
            hasInvisibleRows[entity.number] = true
        } else if !origin.enforcesRules, row.hasUndeclaredProperties {
            try lookalikes.note(in: object, as: entity, on: snapshot.connection)
        }
        if entity.hasSealedAttributes {
            try LockedObjects(snapshot: snapshot).note(row.missingKeys, of: object.key, isNew: isNew)
            if origin.enforcesRules { object.leaks(as: entity).forEach(checker.refuse) }
        }
        if !entity.relationships.isEmpty {
            try tracker.noteWrite(of: object, as: entity, before: before, isNew: isNew, isSettled: isSettled)
        }
        try checker.noteWrite(of: object, as: entity, before: before, hasFaults: row.hasFaults)
    }

    // MARK: Many objects

    /// Inserts new rows that `BulkPolicy` allows, up to the first whose key the store has. Returns how many that were.
    func insertPlainRows(_ rows: [UnsafeBufferPointer<SQLValue>], like shape: RowShape) throws -> Int {
        let count = try insertRows(rows, of: shape.entity, named: shape.entityName, as: .plain, wasVisible: false)
        hasChangedCells = true
        guard let entity = shape.entity else { return count }
        duplicates.noteInserts(count, of: entity)
        if origin == .import { try snapshot.suspendedIndexes.noteWrites(count, of: entity) }
        guard snapshot.links.follows(entity) else { return count }
        for row in rows.prefix(count) {
            let key = ObjectKey(entity: shape.entityName, id: row[RowValue.id].text ?? "")
            snapshot.links.didInsert(key, of: entity)
        }
        return count
    }

    /// Writes the partner that such a row has taken. One that this transaction has put in the feed already keeps its number.
    func update(partner patch: RowPatcher.Patch) throws {
        let partner = patch.object
        if partner.shownAt > clock.startingChange {
            let packed = PackedClock.pack(partner, tail: patch.clockTail)
            try snapshot.table(of: partner.entity).update(
                change: partner.change, clock: packed, setting: patch.settings)
        } else {
            try update(patch)
        }
        guard origin == .import, let entity = partner.entity else { return }
        try snapshot.suspendedIndexes.noteWrites(1, of: entity)
    }

    /// The one place where rows go into a table.
    private func insertRows(
        _ rows: [UnsafeBufferPointer<SQLValue>], of entity: Entity?, named name: Bytes,
        as visibility: StoredObject.Visibility, wasVisible: Bool
    ) throws -> Int {
        let isVisible = visibility.isVisible
        let count = try table(for: entity, as: visibility).insert(
            rows, firstChange: snapshot.lastChange + 1, entity: name, isVisible: isVisible)
        snapshot.lastChange += count
        if isVisible != wasVisible {
            let number = try snapshot.entities.number(of: name)
            countChanges[number, default: 0] += isVisible ? count : -count
        }
        return count
    }

    // MARK: Counters

    /// Writes the latest change number and the counts of visible objects.
    func saveCounters() throws {
        guard hasWritten else { return }
        let addition = try snapshot.connection["UPDATE tm_entities SET visible = visible + ? WHERE number = ?"]
        for (entity, difference) in countChanges { try addition.run([.integer(difference), .integer(entity)]) }
        countChanges = [:]
        let sql = """
            UPDATE tm_state SET last_change = ?1, indexed_change = ?1,
                guarded_change = CASE WHEN ?2 OR guarded_change IS NOT NULL THEN ?1 END
            """
        try snapshot.connection[sql].run([.integer(snapshot.lastChange), SQLValue(hasWrittenCompanions)])
    }

    /// Forgets what it knows by the numbers of the model's entities.
    func modelDidChange() { hasInvisibleRows = [:] }

    /// Whether `tm_objects` may have rows of a declared entity. An insert into the entity's own table would miss those.
    func mayHaveInvisibleRows(_ entity: Entity) throws -> Bool {
        if let known = hasInvisibleRows[entity.number] { return known }
        let number = try snapshot.entities.number(of: entity.originalName)
        let sql = "SELECT 1 FROM tm_objects WHERE tm_entity = ?"
        let hasRows = try snapshot.connection.integer(sql, [.integer(number)]) == 1
        hasInvisibleRows[entity.number] = hasRows
        return hasRows
    }

    // MARK: Deciding

    private func table(for entity: Entity?, as visibility: StoredObject.Visibility) -> ObjectTable {
        snapshot.table(of: visibility.isVisible ? entity : nil)
    }

    private func insertWouldFindAnyRow(of object: StoredObject, as visibility: StoredObject.Visibility) throws -> Bool {
        guard let entity = object.entity else { return true }
        return try visibility.isVisible && !mayHaveInvisibleRows(entity)
    }

    /// The visibility until the graph is settled. Without relationships it is final.
    private func provisionalVisibility(of object: StoredObject) throws -> StoredObject.Visibility {
        let existence = object.state.existence
        guard existence != object.stateBefore.existence else { return object.visibility }
        switch existence {
        case .unknown:
            return .unborn
        case .live:
            // It counts as doomed until what its delete hid has been looked at.
            let mayHaveHiddenOthers = object.visibility.isDoomed && !object.relationships.isEmpty
            return mayHaveHiddenOthers ? .sheltered : .plain
        case .erased:
            return .deleted
        case .deleted:
            // One that will be held must not go and come back, which the feed would report as an insert.
            guard !origin.enforcesRules, object.visibility.isVisible else { return .deleted }
            return try snapshot.hasVisibleSourceThatNeeds(object) ? .held : .deleted
        }
    }

    /// Refuses a write after which no hub would take the object. One that makes it no larger is allowed.
    private static func checkSize(of object: StoredObject) throws {
        let size = ObjectSize(of: object.state)
        guard size.exceedsLimit(comparedWith: ObjectSize(of: object.stateBefore)) else { return }
        let excess =
            size.cells > EncodedState.maxCells
            ? "have more than \(ObjectSize.maxValues.grouped) properties and members"
            : "be larger than \(Limits.objectBytes >> 20) MiB"
        throw TidemarkError(
            .invalidData, "\(object.objectID) would \(excess), and could never sync. Split it into several objects.")
    }
}
