import TidemarkBase
import TidemarkModel
import TidemarkOS
import TidemarkStore

/// An object's identity and attribute values.
extension ManagedObject {
    var key: PresentKey { identity?.key ?? begin().key }
    var entity: Entity? { identity == nil ? begin().entity : identity?.entity }

    /// Whether the store, or the parent context, has never had it.
    var isNew: Bool {
        if isInserted { return true }
        return objectContext == nil && edits != nil && !hasEditedValues
    }

    /// Whether its id can still change, because it is new and takes its id from key attributes.
    var hasDraftKey: Bool {
        guard let entity, !entity.key.isEmpty else { return false }
        return isNew
    }

    /// Whether it is new and a key attribute has no value, so that it has no real id yet.
    var lacksKey: Bool {
        let hasChosenID = edits?.hasChosenID ?? false
        guard isInserted, !hasChosenID, let entity else { return false }
        return entity.key.contains { columns[$0.slot].isNull }
    }

    /// Whether its context has inserted another object under its key.
    var isReplaced: Bool {
        guard let draft = objectContext?.tracker.drafts.object(with: key) else { return false }
        return draft !== self && !draft.wasDeleted
    }

    /// Whether it was inserted and then deleted, so that a save leaves no trace of it.
    final var isDeletedUnsaved: Bool { wasDeleted && isInserted }

    /// Whether it is a saved object whose values were edited, as opposed to only its to-manys.
    final var hasEditedValues: Bool { edits?.original != nil }

    final var hasEditedMembers: Bool {
        guard let edits else { return false }
        return !edits.lists.isEmpty
    }

    func isKeyAttribute(named name: Bytes) -> Bool { entity?.property(named: name)?.isKey ?? false }

    func property(_ slot: Int) -> Property {
        guard let entity else { preconditionFailure("\(type(of: self)) is not in its context's model.") }
        return entity.properties[slot]
    }

    /// The declaration of the wrapper at a key path, if that has been looked up before and this is no probe. It is not generic, which spares
    /// every read of a property the search for type metadata.
    @usableFromInline
    final func knownDeclaration(at path: AnyKeyPath) -> Unmanaged<Declaration>? {
        probe == nil ? keyPaths?.declaration(at: path) : nil
    }

    /// The declaration of the wrapper at a key path. This is the slow way, for the first lookup.
    @usableFromInline
    func declaration<Owner: ManagedObject, Wrapper: DeclaringWrapper>(at path: KeyPath<Owner, Wrapper>) -> Declaration {
        let info = classInfo ?? ClassInfo.of(type(of: self))
        adopt(info)
        return info.declaration(at: path)
    }

    final func adopt(_ info: ClassInfo) {
        classInfo = info
        keyPaths = info.keyPaths
    }

    /// Gives a new object of a class its entity, its defaults and an id.
    @discardableResult
    func begin(in model: Model? = nil, environment: Environment = .system) -> Identity {
        precondition(type(of: self) != ManagedObject.self, "Make an untyped object with Context.insert(_ id:).")
        let info = classInfo ?? ClassInfo.of(type(of: self))
        let name = info.entityName
        var model = model
        if model?.entity(named: name) == nil {
            do { model = try info.standaloneModel() } catch { preconditionFailure("\(error)") }
        }
        let key = PresentKey(entity: name, id: environment.newUUID())
        let identity = Identity(key: key, entity: model?.entity(named: name), model: model)
        adopt(info)
        start(as: identity, hasChosenID: false)

        return self.identity ?? identity
    }

    /// Makes this a new object with nothing set but its key. Without a chosen id, only a key that is meant to be made up
    /// is filled in.
    func start(as identity: Identity, hasChosenID: Bool) {
        self.identity = identity
        edits = Edits()
        edits?.hasChosenID = hasChosenID
        freshness = .current
        extra = nil
        columns = identity.entity?.defaultColumns ?? ColumnValues()
        defer { setInitialValues(sparingKey: hasChosenID) }

        guard let entity = identity.entity, let first = entity.key.first else { return }
        let takesKeyFromID = hasChosenID || first.type == .uuid || first.name == "id"
        guard takesKeyFromID else { return }
        if entity.takesAnyID {
            columns[first.slot] = .text(identity.key.id)
            return
        }
        for (attribute, value) in zip(entity.key, entity.keyValues(of: identity.key.id) ?? []) {
            columns[attribute.slot] = value.column
        }
    }

    /// An initial value is written only where the model's default is something else.
    private func setInitialValues(sparingKey: Bool) {
        for declaration in classInfo?.declarations ?? [] {
            let slot = declaration.slot
            guard let value = declaration.initialColumn(), value != columns[slot] else { continue }
            let isKey = property(slot).isKey
            if isKey, sparingKey { continue }
            edits?.note(slot: slot)
            columns[slot] = value
            if isKey { followKey() }
        }
    }

    // MARK: Reading

    /// The value at a slot. Every read of an attribute comes through here.
    @inline(__always)
    func column(_ slot: Int) -> SQLValue {
        let isReady = isPassive && freshness == .current && slot < columns.count
        return isReady ? columns[slot] : columnOnceCurrent(slot)
    }

    private func columnOnceCurrent(_ slot: Int) -> SQLValue {
        if identity == nil { begin() }
        willRead(slot: slot)
        if freshness != .current { deferringErrors(load) }
        return slot < columns.count ? columns[slot] : .null
    }

    /// A property accessor cannot throw, so the context keeps the error for its next fetch or save.
    @discardableResult
    func deferringErrors<Result>(_ body: () throws -> Result?) -> Result? {
        do {
            return try body()
        } catch {
            objectContext?.tracker.deferredError = error
            registry?.departed?.deferredError = error
            return nil
        }
    }

    /// Notes that the program was given a stand-in for a stored value that does not decode.
    func noteUndecoded(_ column: SQLValue, at slot: Int) {
        var values = undecodedValues ?? [:]
        values[slot] = column
        undecodedValues = values
    }

    /// Reads its values if they are not current.
    func load() throws {
        if identity == nil { begin() }
        guard freshness != .current else { return }
        guard let context = registry?.readingContext() else { return }
        take(try context.source.row(key))
    }

    /// Takes on what the source has now, keeping its own edits. Nil means that the source has it no longer.
    func take(_ row: Row?) {
        let wasFault = freshness == .fault
        freshness = .current
        guard let row else {
            if columns.isEmpty { columns = entity?.defaultColumns ?? ColumnValues() }
            return setDeleted(true)
        }
        if row.entity !== identity?.entity {
            // Its edits are by slot, so it keeps the old model until they are saved.
            guard edits == nil || wasFault else { return }
            identity = Identity(key: key, entity: row.entity, model: objectContext?.model)
            related = nil
        }
        if wasFault, !wasDeleted {
            // Nobody has seen its values, so there is no change to announce.
            columns = row.columns
            extra = row.extra
            return
        }
        let oldColumns = exchange(&columns, with: row.columns)
        let oldExtra = exchange(&extra, with: row.extra)
        let isBeingDeleted = objectContext?.tracker.isDeleting(self) ?? false
        if !isBeingDeleted { setDeleted(false) }
        guard !wasFault, oldColumns.count == columns.count else { return }
        if let edits { reapply(edits, from: oldColumns) }
        for slot in columns.indices where columns[slot] != oldColumns[slot] { didChange(slot: slot) }
        if extra != oldExtra { didChange(slot: Self.undeclaredSlot) }
    }

    /// Puts the edited values back, over those that were just read from the source.
    private func reapply(_ edits: Edits, from oldColumns: ColumnValues) {
        if var original = edits.original {
            // What has been merged in has been seen, and is no conflict.
            for slot in columns.indices where !edits.slots.contains(slot) {
                original.columns[slot] = columns[slot]
            }
            if edits.undeclared.isEmpty { original.extra = extra }
            edits.original = original
        }
        for slot in edits.slots { columns[slot] = oldColumns[slot] }
        for (slot, amount) in edits.adds {
            // A sum that has come to overflow fails the save.
            columns[slot] = (try? column(after: Addition(amount, to: property(slot)))) ?? oldColumns[slot]
        }
    }

    func setDeleted(_ isDeleted: Bool) {
        guard wasDeleted != isDeleted else { return }
        wasDeleted = isDeleted
        objectContext?.memberCaches.noteChange()
        didChange(slot: Self.existenceSlot)
    }

    /// Its columns and saved undeclared properties, without reading anything.
    var rowAsItIs: Row { Row(key: key, entity: entity, columns: columns, extra: extra) }

    /// What it shows, with its edits.
    func row() throws -> Row {
        try load()
        var row = rowAsItIs
        let contextHasChanges = objectContext?.hasChanges ?? false
        if edits != nil || contextHasChanges {
            for toOne in entity?.columns ?? [] where toOne.isToOne {
                row.columns[toOne.slot] = shownColumn(of: toOne)
            }
        }
        if let undeclared = edits?.undeclared, !undeclared.isEmpty {
            let kept = try (extra?.jsonFields() ?? []).filter { undeclared[$0.name] == nil }
            let edited = undeclared.map { Field(name: $0.key, value: $0.value) }
            row.extra = Bytes(jsonObject: (kept + edited).sorted { $0.name < $1.name })
        }
        return row
    }

    // MARK: Editing

    /// Its edits, which the context now knows of. An edit of its values first notes what they were.
    func editing(values: Bool = true) -> Edits {
        if identity == nil { begin() }
        objectContext?.mergeIfDue()
        if values, freshness != .current { deferringErrors(load) }
        let edits = edits ?? Edits()
        let isFirstEdit = self.edits == nil
        self.edits = edits
        guard let context = objectContext else { return edits }
        if isFirstEdit { context.tracker.track(self) }
        context.tracker.willEdit()
        if values, edits.original == nil, !isInserted, freshness != .fault {
            edits.original = rowAsItIs
        }
        context.notifier.note([values ? .object(key) : .members(key)])
        return edits
    }

    /// Edits the value at a slot. It leaves the inverse of a to-one to the caller.
    func setColumn(_ slot: Int, to value: SQLValue) {
        if isInserted, let save = objectContext?.backgroundSave, property(slot).isKey, save.isSaving(self) {
            save.settle()
        }
        editing().note(slot: slot)
        guard slot < columns.count else { return }
        objectContext?.undoHistory?.willSet(slot, of: self, to: value)
        columns[slot] = value
        didChange(slot: slot)
        objectContext?.notifier.noteChange(of: self)
        if property(slot).isKey { followKey() }
    }

    /// The id of a new object is that of its key attributes, once they all have values.
    private func followKey() {
        guard let entity, isNew else { return }
        let isKeyIncomplete = entity.key.contains { columns[$0.slot].isNull }
        if isKeyIncomplete { return }
        let old = key
        // The registry of a context that has gone would go on holding it under the old key.
        if objectContext == nil { leaveContext() }
        identity?.key.id = idFromKeyAttributes(of: entity)
        draftKey?.storage.with { $0 = key }
        objectContext?.editor.didRekey(self, from: old)
    }

    private func idFromKeyAttributes(of entity: Entity) -> Bytes {
        if let attribute = entity.idAttribute, let id = columns[attribute.slot].text { return id }
        return entity.id(ofKey: entity.key.map { $0.columnType.value(columns[$0.slot]) })
    }

    /// Records a value that cannot be taken. Saves fail with `reason` until the property is set again.
    func setInvalid(_ slot: Int, value: Bytes = .null, _ reason: String) {
        editing().invalid[slot] = (value, reason)
        if slot < columns.count { objectContext?.undoHistory?.willSet(slot, of: self, to: columns[slot]) }
    }

    /// Forgets its edits and what it has read, and reads again when it is next asked.
    func discardEdits() {
        let editedLists = edits.map { Array($0.lists.keys) } ?? []
        edits = nil
        forgetRelated()
        for slot in editedLists { didChangeRelated(slot: slot) }
        if freshness == .current { freshness = .stale }
    }

    /// Drops the members that it has cached, and the objects that it has prefetched.
    func forgetRelated() {
        let slots = related.map { Array($0.members.keys) } ?? []
        related = nil
        if !slots.isEmpty { objectContext?.memberCaches.noteChange() }
        for slot in slots { didChangeRelated(slot: slot) }
    }
}
