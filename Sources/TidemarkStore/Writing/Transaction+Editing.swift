import TidemarkCore

/// Local writes. Fields are sorted by name.
extension Transaction {
    package enum Outcome {
        case inserted, updated, unchanged
    }

    /// Creates the object, or sets the given properties of the one that is there.
    @discardableResult
    package func put(_ key: ObjectKey, _ fields: [Field]) throws -> Outcome {
        for field in fields where field.value.count > Limits.recordBytes || !JSONScanner.isCanonical(field.value) {
            let fault = JSONFault(field.value.count > Limits.recordBytes ? .tooLarge : .tooDeep, at: 0)
            throw TidemarkError(.invalidData, "\(key), \(field.name.quoted): \(fault.explanation)")
        }
        return try insertOrLoad(key, fields).map { try put(fields, on: $0) } ?? .inserted
    }

    /// Creates the object and returns nil if the store has never had it; else returns what it has, unchanged.
    package func insertOrLoad(_ key: ObjectKey, _ fields: [Field]) throws -> StoredObject? {
        try key.checkLimits()
        return try loadOrCreate(key) { ObjectState(creating: fields, at: stamp(over: ObjectState())) }
    }

    /// Sets properties of an object that was just loaded, creating it anew if it does not show.
    package func put(_ fields: [Field], on loaded: StoredObject) throws -> Outcome {
        var object = loaded
        guard object.standing.isVisible else {
            if object.state.existence != .unknown { object.state.erase() }
            let stamp = stamp(over: object.state)
            object.state.write(fields, at: stamp)
            object.state.mark(CellName.created, at: stamp)
            try store(object)
            return .inserted
        }
        let differing = differences(fields, from: object)
        guard !differing.isEmpty else { return .unchanged }
        object.state.write(differing, at: stamp(over: object.state))
        try store(object)
        return .updated
    }

    /// The fields that a write would not skip.
    package func differences(_ fields: [Field], from object: StoredObject) -> [Field] {
        let hasMembers = object.state.cells.contains { CellName.splitMember($0.name) != nil }
        return fields.filter {
            (hasMembers ? object.state.undeclaredValue(of: $0.name) : object.state[$0.name]?.value) != $0.value
        }
    }

    /// Returns false if the object does not show.
    @discardableResult
    package func delete(_ key: ObjectKey) throws -> Bool {
        guard var object = try load(key), object.standing.isVisible else { return false }
        object.state.mark(CellName.deleted, at: stamp(over: object.state))
        try store(object)
        return true
    }
}
