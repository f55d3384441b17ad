import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Reading relationships, and keeping both sides in step when one is set.
extension ManagedObject {
    private var cache: Related {
        let cache = related ?? Related()
        related = cache
        return cache
    }

    /// The id that a to-one shows once the context's edits and deletes are counted, or null. The
    /// object's values must be loaded.
    func shownColumn(of toOne: Property) -> SQLValue {
        checkLists(beforeUsing: toOne)
        let id = columns[toOne.slot].text
        var target = edits?.targets[toOne.slot]
        if target == nil, let id, let resolver = objectContext?.resolver {
            target = resolver.deletedTarget(id: id, of: toOne) ?? resolver.knownObject(id: id, in: toOne.target)
        }
        guard let target else { return id.map(SQLValue.text) ?? .null }
        let isNulled = target.wasDeleted && toOne.inverse.spec.onDelete != .noAction
        return isNulled ? .null : .text(target.key.id)
    }

    /// The object that a to-one leads to, or nil if that is deleted.
    func target(of toOne: Property) throws -> ManagedObject? {
        willRead(slot: toOne.slot)
        guard let target = try targetEvenIfDeleted(of: toOne), !target.wasDeleted else { return nil }
        return target
    }

    private func targetEvenIfDeleted(of toOne: Property) throws -> ManagedObject? {
        checkLists(beforeUsing: toOne)
        try load()
        if let target = edits?.targets[toOne.slot] { return target }
        guard let id = columns[toOne.slot].text else { return nil }
        guard let context = registry?.readingContext() else { return nil }
        if let deleted = context.resolver.deletedTarget(id: id, of: toOne) { return deleted }
        // Only a read can tell which subclass the target is of, or whether it exists. A link can
        // dangle after noAction, or after an edit that was discarded with its context.
        let family = toOne.target.family
        let mayDangle = toOne.inverse.spec.onDelete == .noAction || context.isStandIn
        let mustRead = family.count != 1 || mayDangle
        if let known = context.resolver.knownObject(id: id, in: toOne.target) {
            if !mustRead || known.freshness == .current { return known }
        }
        let target: ManagedObject?
        if mustRead {
            target = try context.resolver.existingObject(toOne.targetKey(id))
        } else {
            target = context.resolver.fault(PresentKey(entity: family[0].presentName, id: id))
        }
        if let target, !context.isStandIn { context.registry.keepForAWhile(target) }
        return target
    }

    /// Records any in-place change of a list that could affect this relationship.
    private func checkLists(beforeUsing relationship: Property) {
        objectContext?.tracker.uncheckedLists.check(beforeUsing: relationship, of: self)
    }

    /// The saved members, without this context's edits.
    func savedMemberKeys(of toMany: Property) throws -> [PresentKey] {
        if let keys = related?.members[toMany.slot] { return keys }
        guard !isInserted, let context = registry?.readingContext() else { return [] }
        let keys = try context.source.members(of: key, by: toMany)
        cache.members[toMany.slot] = keys
        context.memberCaches.add(self)
        return keys
    }

    /// The members that a to-many shows, with the context's edits and without deleted objects.
    func members(of toMany: Property) throws -> [ManagedObject] {
        willRead(slot: toMany.slot)
        checkLists(beforeUsing: toMany)
        let saved = try savedMembers(of: toMany)
        let members = edits?.lists[toMany.slot]?.applied(to: saved) ?? saved
        let inverse = toMany.inverse
        return members.filter { member in
            if member.wasDeleted { return false }
            // An unsaved move to another owner counts for more than what the store has come to say.
            guard inverse.isToOne, let edits = member.edits else { return true }
            let wasMoved = edits.slots.contains(inverse.slot)
            return !wasMoved || edits.targets[inverse.slot] === self
        }
    }

    private func savedMembers(of toMany: Property) throws -> [ManagedObject] {
        guard let context = registry?.readingContext() else { return [] }
        // A stand-in must last until the faults are made.
        defer { extendLifetime(context) }
        return try savedMemberKeys(of: toMany).map {
            context.resolver.deletedTarget(id: $0.id, of: toMany) ?? context.resolver.fault($0)
        }
    }

    /// The keys of `members(of:)`. In a context without changes, this makes no objects.
    func memberKeys(of toMany: Property) throws -> [PresentKey] {
        let mayHaveEdits = objectContext?.hasChanges ?? true
        if mayHaveEdits { return try members(of: toMany).map(\.key) }
        willRead(slot: toMany.slot)
        return try savedMemberKeys(of: toMany)
    }

    /// The members of a to-many, or the target of a to-one if it has one.
    func relatedObjects(by relationship: Property) throws -> [ManagedObject] {
        if relationship.isMany { return try members(of: relationship) }
        guard let target = try target(of: relationship) else { return [] }
        return [target]
    }

    /// Keeps prefetched objects alive for as long as this one is.
    func keep(prefetched objects: [ManagedObject]) { cache.prefetched = objects }

    var keepsPrefetchedObjects: Bool {
        guard let related else { return false }
        return !related.prefetched.isEmpty
    }

    // MARK: Editing

    /// Sets a to-one, and updates the inverse of the old target and of the new one.
    func setTarget(of toOne: Property, to new: ManagedObject?) throws {
        if let new, !join(new, by: toOne) { return }
        objectContext?.mergeIfDue()
        let old = try targetEvenIfDeleted(of: toOne)
        let inverse = toOne.inverse
        // Its old owner's list ceases to show it at once, so its place there is noted first.
        if inverse.spec.isOrdered, let old { objectContext?.undoHistory?.willReorder(inverse, of: old) }
        link(toOne, to: new)
        guard !inverse.isImplicit else { return }
        if old === new {
            if inverse.isMany { new?.takeInDanglingMember(self, of: inverse) }
        } else if inverse.isMany {
            old?.note(self, in: inverse, isMember: false, isMirror: true)
            new?.note(self, in: inverse, isMember: true, isMirror: true)
        } else {
            old?.link(inverse, to: nil)
            if let formerPartner = try new?.target(of: inverse), formerPartner !== self {
                formerPartner.link(toOne, to: nil)
            }
            new?.link(inverse, to: self)
        }
    }

    func setMembers(of toMany: Property, to new: [ManagedObject]) throws {
        try changeMembers(of: toMany, from: members(of: toMany), to: new)
    }

    /// Records the fewest removals, additions and moves that make `new` of `old`.
    func changeMembers(of toMany: Property, from old: [ManagedObject], to new: [ManagedObject]) throws {
        var wanted: Set<ManagedObject> = []
        let order = new.filter { wanted.insert($0).inserted }
        let oldIndexes = Dictionary(zip(old, 0...)) { first, _ in first }
        for member in old where !wanted.contains(member) {
            try setMembership(of: member, in: toMany, to: false)
        }
        for member in order where oldIndexes[member] == nil {
            try setMembership(of: member, in: toMany, to: true)
        }
        guard toMany.spec.isOrdered else { return }

        // The longest run that is still in its old order stays, and the other members move round it.
        let keptIndexes = order.compactMap { oldIndexes[$0] }
        let unmoved = Set(longestIncreasingRun(keptIndexes).map { old[keptIndexes[$0]] })
        let startOfEnd = order.lastIndex(where: unmoved.contains).map { $0 + 1 } ?? 0
        // The members that were added are last already.
        let movesOldMemberToEnd = order[startOfEnd...].contains { oldIndexes[$0] != nil }
        if movesOldMemberToEnd {
            for member in order[startOfEnd...] { editMembers(of: toMany) { $0.moveToEnd(member) } }
        }
        let moved = Set(order[..<startOfEnd]).subtracting(unmoved)
        if moved.isEmpty { return }
        editMembers(of: toMany) { $0.arrange(Arrangement(order: order, moved: moved)) }
    }

    /// Adds a member to a to-many or removes it, and updates the inverse.
    func setMembership(of member: ManagedObject, in toMany: Property, to isMember: Bool) throws {
        let inverse = toMany.inverse
        if inverse.isToOne { return try member.setTarget(of: inverse, to: isMember ? self : nil) }
        checkLists(beforeUsing: toMany)
        if isMember, !join(member, by: toMany) { return }
        note(member, in: toMany, isMember: isMember, isMirror: false)
        let isItsOwnMirror = member === self && inverse === toMany
        if !inverse.isImplicit, !isItsOwnMirror {
            member.note(self, in: inverse, isMember: isMember, isMirror: true)
        }
    }

    /// Changes the edits of one side of a to-many, and tells Observation.
    func editMembers(of toMany: Property, _ edit: (inout ListEdits) -> Void) {
        if toMany.spec.isOrdered { objectContext?.undoHistory?.willReorder(toMany, of: self) }
        edit(&editing(values: false).lists[toMany.slot, default: ListEdits()])
        didChangeRelated(slot: toMany.slot)
    }

    /// Sets one side of a to-one.
    private func link(_ toOne: Property, to target: ManagedObject?) {
        objectContext?.undoHistory?.willLink(toOne, of: self, to: target)
        editing().targets[toOne.slot] = target
        setColumn(toOne.slot, to: target.map { .text($0.key.id) } ?? .null)
    }

    private func note(_ member: ManagedObject, in toMany: Property, isMember: Bool, isMirror: Bool) {
        if !isMirror { objectContext?.undoHistory?.willSetMembership(of: member, in: toMany, of: self, to: isMember) }
        editMembers(of: toMany) { $0.note(member, isMember: isMember, isMirror: isMirror) }
    }

    /// Lists a member whose link named this object's id before it was created, as one does that `noAction` has left.
    private func takeInDanglingMember(_ member: ManagedObject, of toMany: Property) {
        let isListed = edits?.lists[toMany.slot]?.changes[ObjectIdentifier(member)] != nil
        if isInserted, !isListed { note(member, in: toMany, isMember: true, isMirror: true) }
    }

    /// Brings two objects into one context if only one has any. Returns false if they have different ones.
    private func join(_ other: ManagedObject, by relationship: Property) -> Bool {
        switch (objectContext, other.objectContext) {
        case (let mine?, nil): mine.insert(other)
        case (nil, let theirs?): theirs.insert(self)
        case (let mine?, let theirs?) where mine !== theirs:
            let reason = "\(other.objectID) belongs to another context. Look it up here by its objectID."
            setInvalid(relationship.slot, reason)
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
            return property.isToOne ? object.shownColumn(of: property) : object.columns[property.slot]
        }

        func related(by relationship: Property) throws -> [Subject] {
            try object.relatedObjects(by: relationship).map(Subject.init)
        }
    }
}

extension Property {
    /// The key that an id has among the targets of this relationship.
    func targetKey(_ id: Bytes) -> PresentKey { PresentKey(entity: target.presentName, id: id) }
}
