/// Reading relationships, and keeping both sides in step when one is set.
extension ManagedObject {
    private var cache: Related {
        let cache = related ?? Related()
        related = cache
        return cache
    }

    /// The id that a to-one shows once the context's edits and deletes are counted. Its values must be loaded.
    func shownTargetID(of toOne: Property) -> Bytes? {
        let id = columns[toOne.slot].text
        let target = edits?.targets[toOne.slot] ?? id.flatMap { objectContext?.knownObject(id: $0, in: toOne.target) }
        let isNulled = target?.wasDeleted == true && toOne.inverse.spec.onDelete != .noAction
        return isNulled ? nil : target?.key.id ?? id
    }

    func target(of toOne: Property) throws -> ManagedObject? {
        willRead(slot: toOne.slot)
        return try targetEvenIfDeleted(of: toOne).flatMap { $0.wasDeleted ? nil : $0 }
    }

    private func targetEvenIfDeleted(of toOne: Property) throws -> ManagedObject? {
        try load()
        if let target = edits?.targets[toOne.slot] { return target }
        guard let id = columns[toOne.slot].text, let context = objectContext else { return nil }
        // Only a read can tell which subclass it is, or whether an id that noAction left leads anywhere.
        let mustRead = toOne.target.family.count != 1 || toOne.inverse.spec.onDelete == .noAction
        if let known = context.knownObject(id: id, in: toOne.target), !mustRead || known.freshness == .current {
            return known
        }
        let key = ObjectKey(entity: mustRead ? toOne.target.shownName : toOne.target.family[0].shownName, id: id)
        let target = try mustRead ? context.existingObject(key) : context.fault(key)
        target.map(context.registry.keepForAWhile)
        return target
    }

    /// The saved members, without this context's edits.
    func savedMemberKeys(of toMany: Property) throws -> [ObjectKey] {
        if let keys = related?.members[toMany.slot] { return keys }
        guard let context = objectContext, !isInserted else { return [] }
        let keys = try context.sourceMembers(of: key, by: toMany)
        cache.members[toMany.slot] = keys
        context.noteCachedMembers(of: self)
        return keys
    }

    func members(of toMany: Property) throws -> [ManagedObject] {
        willRead(slot: toMany.slot)
        var members = try objectContext.map { try savedMemberKeys(of: toMany).map($0.fault) } ?? []
        if let list = edits?.lists[toMany.slot] {
            var present = Set(members.map(ObjectIdentifier.init))
            members += list.inOrderMade.map(\.object).filter { present.insert(ObjectIdentifier($0)).inserted }
            members = ((list.order ?? []) + members).filter {
                present.remove(ObjectIdentifier($0)) != nil && list.changes[ObjectIdentifier($0)]?.isMember != false
            }
        }
        // An unsaved move counts for more than what the store has come to say.
        let toOne = toMany.inverse.isToOne ? toMany.inverse.slot : nil
        return members.filter { member in
            guard let toOne, let edits = member.edits, edits.slots.contains(toOne) else { return !member.wasDeleted }
            return !member.wasDeleted && edits.targets[toOne] === self
        }
    }

    func memberKeys(of toMany: Property) throws -> [ObjectKey] {
        guard objectContext?.hasChanges == false else { return try members(of: toMany).map(\.key) }
        willRead(slot: toMany.slot)
        return try savedMemberKeys(of: toMany)
    }

    func relatedObjects(by relationship: Property) throws -> [ManagedObject] {
        try relationship.isMany ? members(of: relationship) : target(of: relationship).map { [$0] } ?? []
    }

    func keep(prefetched objects: [ManagedObject]) { cache.prefetched = objects }

    // MARK: Editing

    func setTarget(of toOne: Property, to new: ManagedObject?) throws {
        guard new.map({ join($0, by: toOne) }) ?? true else { return }
        objectContext?.mergeIfDue()
        let (old, inverse) = (try targetEvenIfDeleted(of: toOne), toOne.inverse)
        link(toOne, to: new)
        guard old !== new, !inverse.isImplicit else { return }
        if inverse.isMany {
            old?.note(self, in: inverse, isMember: false, isMirror: true)
            new?.note(self, in: inverse, isMember: true, isMirror: true)
        } else {
            old?.link(inverse, to: nil)
            if let rival = try new?.target(of: inverse), rival !== self { rival.link(toOne, to: nil) }
            new?.link(inverse, to: self)
        }
    }

    func setMembers(of toMany: Property, to new: [ManagedObject]) throws {
        let old = try members(of: toMany)
        var (present, wanted) = (Set(old), Set(new))
        for member in old where wanted.insert(member).inserted { try setMembership(of: member, in: toMany, to: false) }
        for member in new where present.insert(member).inserted { try setMembership(of: member, in: toMany, to: true) }
        if toMany.spec.isOrdered, old != new { setOrder(of: toMany, to: new) }
    }

    func setMembership(of member: ManagedObject, in toMany: Property, to isMember: Bool) throws {
        let inverse = toMany.inverse
        if inverse.isToOne { return try member.setTarget(of: inverse, to: isMember ? self : nil) }
        guard !isMember || join(member, by: toMany) else { return }
        note(member, in: toMany, isMember: isMember, isMirror: false)
        if !inverse.isImplicit, member !== self || inverse !== toMany {
            member.note(self, in: inverse, isMember: isMember, isMirror: true)
        }
    }

    func setOrder(of toMany: Property, to order: [ManagedObject]) {
        editing(values: false).lists[toMany.slot, default: Edits.List()].order = order
        didChangeRelated(slot: toMany.slot)
    }

    private func link(_ toOne: Property, to target: ManagedObject?) {
        editing().targets[toOne.slot] = target
        setColumn(toOne.slot, to: target.map { .text($0.key.id) } ?? .null)
    }

    private func note(_ member: ManagedObject, in toMany: Property, isMember: Bool, isMirror: Bool) {
        editing(values: false).lists[toMany.slot, default: Edits.List()].note(
            member, isMember: isMember, isMirror: isMirror)
        didChangeRelated(slot: toMany.slot)
    }

    /// Brings two objects into one context if only one has any. Returns false if they have different ones.
    private func join(_ other: ManagedObject, by relationship: Property) -> Bool {
        switch (objectContext, other.objectContext) {
        case (let mine?, nil): mine.insert(other)
        case (nil, let theirs?): theirs.insert(self)
        case (let mine?, let theirs?) where mine !== theirs:
            setInvalid(
                relationship.slot, "\(other.objectID) belongs to another context. Look it up here by its objectID.")
            return false
        default: break
        }
        return true
    }
}

extension ManagedObject {
    /// The object as a condition sees it.
    struct Subject: QuerySubject {
        let object: ManagedObject

        var queryID: Bytes { object.key.id }

        func undeclaredJSON() throws -> Bytes? { try object.row().extra }

        func column(_ property: Property) throws -> SQLValue {
            try object.load()
            return property.isToOne
                ? object.shownTargetID(of: property).map(SQLValue.text) ?? .null : object.columns[property.slot]
        }

        func related(by relationship: Property) throws -> [Subject] {
            try object.relatedObjects(by: relationship).map(Subject.init)
        }
    }
}
