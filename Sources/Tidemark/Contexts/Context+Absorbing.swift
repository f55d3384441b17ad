extension Context {
    /// Makes a child context's changes this context's own.
    func absorb(_ changes: [ObjectChange]) throws {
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
