extension Context {
    /// Writes every change to the parent context, or to the store in one transaction. If it throws, nothing is written
    /// and the edits stay; for a broken rule, the error's `failures` lists every one.
    public func save() throws {
        try throwDeferredError()
        guard hasChanges else { return }
        try requireWritable()
        let failures = changed.flatMap(ownFailures)
        if let parent {
            guard failures.isEmpty else { throw TidemarkError(failures: failures) }
            try parent.absorb(changes(against: sourceRow))
        } else {
            try commit(author: nil) { transaction in
                failures.forEach(transaction.refuse)
                try Self.write(changes(against: transaction.row), in: transaction)
            }
        }
        let objects = clearChanges()
        let isFirst = registry.isEmpty
        for object in objects {
            if object.isInserted, !object.wasDeleted, isFirst {
                registry.addUnindexed(object)
            } else if object.isInserted, !object.wasDeleted {
                // An instance that was read before stands for the same object now.
                registry[object.key]?.discardEdits()
                registry.add(object, as: object.key)
            }
            object.isInserted = false
            object.discardEdits()
            if object.wasDeleted { object.freshness = .current }
        }
        // A delete rule may have changed any object that leads to one that went.
        if objects.contains(where: \.wasDeleted) || !registry.aliases.isEmpty { markStale() }
        didDiscardEdits(of: objects)
    }

    /// Runs a bulk operation that commits by itself.
    package func write<Result>(author fallback: String? = nil, _ body: (Transaction) throws -> Result) throws -> Result
    {
        defer { if merging == nil { markStale() } }
        return try commit(author: fallback, body)
    }

    private func commit<Result>(author fallback: String?, _ body: (Transaction) throws -> Result) throws -> Result {
        try requireWritable()
        return try store.write(author: author ?? fallback) { transaction in
            try adoptModel(of: transaction)
            return try body(transaction)
        }
    }

    /// Asks each object that a bulk operation has changed, if its class has a check of its own or a type that the model
    /// cannot describe.
    package func runOwnChecks(in transaction: Transaction) throws {
        let asked = classes?.infos.filter {
            $0.type is any SelfValidating.Type || $0.declarations.contains(where: \.isNarrowerThanModel)
        }
        guard let names = asked?.map({ $0.entityName }), !names.isEmpty else { return }
        try transaction.settle()
        var cursor = FeedCursor(after: transaction.startingChange)
        while cursor.read < transaction.lastChange {
            let reader = Context(store: store, classes: classes, model: model, concurrencyKind: .privateQueue)
            reader.activeSnapshot = transaction
            for entry in try transaction.changes(after: &cursor, limit: 1000)
            where entry.kind != .delete && names.contains(entry.id.shown.entity) {
                let object = reader.fault(entry.id.shown)
                for declaration in object.classInfo?.declarations ?? []
                where declaration.isNarrowerThanModel && !declaration.canRead(object.column(declaration.slot)) {
                    let value = try object.value(forKey: declaration.name)
                    transaction.refuse(
                        ValidationFailure(
                            .type, entry.id, property: declaration.name, value: value.json,
                            "\(value.description.excerpt) is no value of its Swift type."))
                }
                Self.customFailure(of: object).map(transaction.refuse)
            }
            try reader.throwDeferredError()
        }
    }

    /// What a class gives a new object's attribute, as JSON.
    package func initialValue(of attribute: Property, in entity: Entity) -> Bytes? {
        classes?.infos[entity.number].declarations[attribute.slot].initialColumn().map(attribute.columnType.json)
    }

    func throwDeferredError() throws {
        if let error = deferredError.take() { throw error }
    }

    private func requireWritable() throws {
        guard isReadOnly || parent?.isReadOnly == true else { return }
        throw TidemarkError(
            .usage, "This context, or its parent, is read-only. Write on a background context, or clear isReadOnly.")
    }

    private func changes(against source: (ObjectKey) throws -> Row?) throws -> [ObjectChange] {
        var conflicts: [ValidationFailure] = []
        let changes = try changed.compactMap { object in
            try object.lacksKey
                ? nil
                : ObjectChange(object, deletes: isDeleting(object), policy: mergePolicy, conflicts: &conflicts) {
                    try source(object.key)
                }
        }
        guard conflicts.isEmpty else { throw TidemarkError(.mergeConflict, failures: conflicts) }
        return changes
    }

    // MARK: Checks that the store cannot make

    private static func customFailure(of object: ManagedObject) -> ValidationFailure? {
        do {
            try (object as? any SelfValidating)?.validate()
            return nil
        } catch {
            return ValidationFailure(.custom, object.objectID, property: nil, String(describing: error))
        }
    }

    private func ownFailures(of object: ManagedObject) -> [ValidationFailure] {
        guard !object.wasDeleted else {
            // The store never hears of an object that is deleted before its first save.
            return (object.isInserted ? object.entity?.relationships ?? [] : []).compactMap { relationship in
                guard relationship.spec.onDelete == .deny,
                    let user = object.deferringErrors({ try object.relatedObjects(by: relationship).first })
                else { return nil }
                return ValidationFailure(
                    .deny, object.objectID, property: relationship.name,
                    "it cannot be deleted while it has \(user.objectID).")
            }
        }
        var failures = (object.edits?.invalid ?? [:]).sorted { $0.key < $1.key }.map {
            ValidationFailure(.type, object.objectID, property: object.property($0).name, value: $1.value, $1.reason)
        }
        if parent != nil || object.lacksKey {
            let checked = (object.entity?.columns ?? []).filter {
                object.isInserted || object.edits?.slots.contains($0.slot) == true
            }
            failures += checked.compactMap { $0.failure(of: object.columns[$0.slot], in: object.objectID) }
        }
        return failures + (Self.customFailure(of: object).map { [$0] } ?? [])
    }

    // MARK: Writing

    /// Whether a new object takes the key of one that is deleted in the same save.
    private static func replacesAny(_ changes: [ObjectChange]) -> Bool {
        let deleted = Set(changes.filter(\.deletes).map(\.object.key))
        return !deleted.isEmpty && changes.contains { $0.creates && deleted.contains($0.object.key) }
    }

    private static func write(_ changes: [ObjectChange], in transaction: Transaction) throws {
        guard replacesAny(changes) else { return try writeInOrder(changes, in: transaction) }
        // The deletes must go first then, and before them the links that the edits take away.
        let loosened = changes.filter { !$0.creates }.map { change in
            var change = change
            change.fields = change.fields.filter { change.object.entity?.property(named: $0.name)?.isToOne == true }.map
            { Field(name: $0.name, value: .null) }
            for index in change.lists.indices { change.lists[index].added = [] }
            return change
        }
        try writeInOrder(loosened, in: transaction)
        try writeInOrder(changes.filter { !$0.deletes }, in: transaction)
    }

    private static func writeInOrder(_ changes: [ObjectChange], in transaction: Transaction) throws {
        // What others lead to goes first, which spares those a second write.
        for isTarget in [true, false] {
            let written = changes.lazy.filter {
                ($0.object.edits?.targets.isEmpty == true) == isTarget && ($0.creates || !$0.fields.isEmpty)
            }
            try transaction.put(all: written.map { ($0.object.key, $0.fields) }) {
                [model = transaction.model] key, fields in
                try Edit(ObjectID(shown: key), fields: fields, in: model)
            }
        }
        // Orders go last, when every member is there whichever side added it.
        for isOrdered in [false, true] {
            for change in changes {
                for list in change.lists where list.relationship.spec.isOrdered == isOrdered {
                    guard
                        change.object.identity?.model === transaction.model
                            || change.object.identity?.model == transaction.model
                    else {
                        throw TidemarkError(
                            .model,
                            "The store's model changed while \(change.object.objectID) was edited. Roll back and edit again."
                        )
                    }
                    try transaction.apply(list, to: transaction.key(of: change.object.objectID))
                }
            }
        }
        try transaction.delete(changes.filter(\.deletes).map { transaction.key(of: $0.object.objectID) })
    }

    /// Makes a child context's changes this context's own.
    private func absorb(_ changes: [ObjectChange]) throws {
        if Self.replacesAny(changes) {
            try absorb(changes.filter(\.deletes))
            return try absorb(changes.filter { !$0.deletes })
        }
        let objects = try changes.map {
            try $0.creates ? insert(ObjectID(shown: $0.object.key)) : object($0.object.key)
        }
        func setFields(keys: Bool) {
            for (change, object) in zip(changes, objects) {
                object.edits?.hasChosenID = false
                for field in change.fields where (object.entity?.property(named: field.name)?.isKey == true) == keys {
                    object.setValue(JSONValue(canonical: field.value), forKey: field.name.string)
                }
            }
        }
        setFields(keys: false)
        // Keys go last, since the changes name each other by the ids from before.
        defer { setFields(keys: true) }
        for (change, object) in zip(changes, objects) {
            for list in change.lists {
                let toMany = list.relationship
                func members(_ ids: [Bytes]) throws -> [ManagedObject] {
                    try ids.map { try self.object(ObjectKey(entity: toMany.target.shownName, id: $0)) }
                }
                for member in try members(list.removed) { try object.setMembership(of: member, in: toMany, to: false) }
                for member in try members(list.added) { try object.setMembership(of: member, in: toMany, to: true) }
                if toMany.spec.isOrdered {
                    object.setOrder(of: toMany, to: try members(change.object.memberKeys(of: toMany).map(\.id)))
                }
            }
        }
        for (change, object) in zip(changes, objects) where change.deletes { delete(object) }
    }
}

extension ManagedObject {
    /// Whether it is new and a key attribute has no value, so that it has no real id yet.
    fileprivate var lacksKey: Bool {
        isInserted && edits?.hasChosenID != true && entity?.key.contains { columns[$0.slot].isNull } == true
    }
}
