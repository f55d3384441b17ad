import TidemarkOS

extension Context {
    /// The objects that a request selects.
    public func fetch<Object>(_ request: FetchRequest<Object>) throws -> [Object] {
        let objects = try objects(matching: prepare(request))
        try prefetch(request.prefetching, of: objects)
        // The request has checked that this is its entity's class.
        var typed: [Object] = []
        typed.reserveCapacity(objects.count)
        for object in objects { typed.append(unsafeDowncast(object, to: Object.self)) }
        return typed
    }

    /// Every object of a class.
    public func fetch<Object: ManagedObject>(_ type: Object.Type) throws -> [Object] {
        try fetch(FetchRequest<Object>())
    }

    /// How many objects a request selects.
    public func count<Object>(_ request: FetchRequest<Object>) throws -> Int {
        let query = try prepare(request)
        return try isAffectedByChanges(query)
            ? objects(matching: query).count : read(for: query) { try $0.count(query) }
    }

    /// How many objects a class has.
    public func count<Object: ManagedObject>(_ type: Object.Type) throws -> Int { try count(FetchRequest<Object>()) }

    /// Deletes the objects that a request selects, at the next save.
    public func deleteAll<Object>(_ request: FetchRequest<Object>) throws { try fetch(request).forEach(delete) }

    /// Deletes every object of a class, at the next save.
    public func deleteAll<Object: ManagedObject>(_ type: Object.Type) throws { try deleteAll(FetchRequest<Object>()) }

    /// Visits what a request selects, `batchSize` objects at a time, in constant memory. No transaction stays open, so
    /// `visit` may edit and save; an object that has gone by its turn is passed over.
    public func enumerate<Object>(_ request: FetchRequest<Object>, _ visit: (Object) throws -> Void) throws {
        let query = try prepare(request)
        guard !isAffectedByChanges(query) else { return try fetch(request).forEach(visit) }
        var spool = Spool(folder: store.spoolFolder)
        do {
            var (batch, count) = ([UInt8](), 0)
            try read(for: query) { snapshot in
                try snapshot.scanKeys(query) { key in
                    batch.append(sized: key.entity)
                    batch.append(sized: key.id)
                    count += 1
                    guard count >= request.batchSize else { return }
                    try spool.append(Bytes(batch))
                    (batch, count) = ([], 0)
                }
            }
            try spool.append(Bytes(batch))
        } catch let error as SystemError {
            throw error.explained(
                .store, "The ids of a large fetch cannot be kept beside the store", remedy: "Check that folder.")
        }
        try spool.forEach { batch in
            var (reader, rows) = (ByteReader(batch), [Row]())
            try read { snapshot in
                while !reader.isAtEnd {
                    try snapshot.row(ObjectKey(entity: reader.sized(), id: reader.sized())).map { rows.append($0) }
                }
            }
            let objects = rows.map(object(for:))
            try prefetch(request.prefetching, of: objects)
            for case let object as Object in objects where !object.wasDeleted { try visit(object) }
            for object in objects { object.related = nil }
        }
    }

    func prepare<Object>(_ request: FetchRequest<Object>) throws -> Query {
        mergeIfDue()
        try throwDeferredError()
        return try request.query(in: self)
    }

    /// SQL answers for the saved objects, and the same condition is asked of the changed ones here.
    func objects(matching query: Query) throws -> [ManagedObject] {
        // Objects with one key are one object.
        let own = changed.filter { Self.isSelected($0, by: query) && drafts.object(with: $0.key) ?? $0 === $0 }
        let isIndirect = changesReachThroughRelationships(query)
        guard isIndirect || !own.isEmpty else { return try sourceObjects(query) }
        var wider = query
        (wider.offset, wider.limit) = (
            0,
            query.limit.flatMap { max($0, query.offset) < 1 << 60 && !isIndirect ? $0 + query.offset + own.count : nil }
        )
        if isIndirect { (wider.condition, wider.sorts) = (.constant(true), []) }
        let saved = try sourceObjects(wider).filter { $0.edits == nil }
        var subjects = try
            ((isIndirect ? [] : saved)
            + ((isIndirect ? saved : []) + own).filter {
                try !$0.wasDeleted && query.condition.holds(for: [ManagedObject.Subject(object: $0)]) && !$0.wasDeleted
            }).map(ManagedObject.Subject.init)
        if query.isOrdered { subjects = try query.sorted(subjects) }
        return subjects.dropFirst(query.offset).prefix(query.limit ?? .max).map(\.object)
    }

    private func sourceObjects(_ query: Query) throws -> [ManagedObject] {
        if let parent {
            parent.mergeIfDue()
            return try parent.objects(matching: query).map { object(for: try $0.row()) }
        }
        // A class's initialiser may use the store, which in memory has only one connection.
        if registry.isEmpty, drafts.isEmpty, query.readsOneTable, store.database.path != nil {
            return try read(for: query) { try firstObjects(matching: query, in: $0) }
        }
        // The rows come first, since making objects can run observers, and they may write.
        var rows: [Row] = []
        try read(for: query) { try $0.scan(query) { rows.append($0) } }

        return rows.map(object(for:))
    }

    private func read<Result>(for query: Query, _ body: (Snapshot) throws -> Result) throws -> Result {
        let expected = model
        return try read { snapshot in
            guard snapshot.model == expected else {
                throw TidemarkError(.model, "The store's model changed during the fetch. Fetch again.")
            }
            return try body(snapshot)
        }
    }

    private func isAffectedByChanges(_ query: Query) -> Bool {
        changed.contains { Self.isSelected($0, by: query) } || changesReachThroughRelationships(query)
            || parent?.isAffectedByChanges(query) == true
    }

    private func changesReachThroughRelationships(_ query: Query) -> Bool {
        hasChanges
            && ChangedEntities.named(Set(changed.map(\.key.entity))).include(any: query.relationships.map(\.target))
    }

    private static func isSelected(_ object: ManagedObject, by query: Query) -> Bool {
        object.key.entity == query.entityName
            || query.entity?.family.contains { $0.shownName == object.key.entity } == true
    }

    /// Reads the related objects in one transaction for each step, and has the fetched ones keep them.
    private func prefetch(_ paths: [String], of objects: [ManagedObject]) throws {
        guard !paths.isEmpty else { return }
        var all: Set<ManagedObject> = []
        defer {
            let others = Array(all.subtracting(objects).filter { $0.related?.prefetched.isEmpty != false })
            for object in objects { object.keep(prefetched: others) }
        }
        for path in paths {
            var owners = objects
            for name in path.split(separator: ".") {
                var reached: Set<ManagedObject> = []
                try read { snapshot in
                    let outer = exchange(&activeSnapshot, with: snapshot)
                    defer { activeSnapshot = outer }
                    for owner in owners {
                        let related = try owner.relatedObjects(forKey: String(name))
                        for object in related where reached.insert(object).inserted { try object.load() }

                    }
                }
                owners = Array(reached)
                all.formUnion(reached)
            }
        }
    }
}
