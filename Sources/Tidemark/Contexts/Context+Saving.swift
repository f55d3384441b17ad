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
        if objects.contains(where: \.wasDeleted) || !isFirst && !registry.aliases.isEmpty { markStale() }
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

    // MARK: Writing

    /// Whether a new object takes the key of one that is deleted in the same save.
    static func replacesAny(_ changes: [ObjectChange]) -> Bool {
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
}
