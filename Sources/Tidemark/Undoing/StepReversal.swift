import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkStore

/// Takes back one `UndoStep`, in ordinary edits of a context.
///
/// A place goes back only if it still shows what the step left there. Making a reversal only reads, and decides that for the
/// links and the new objects, since the first edit changes what the others show.
final class StepReversal {
    private typealias Place = UndoStep.Place
    private typealias Link = UndoStep.Link<ManagedObject?>

    private let step: UndoStep
    private let context: Context
    private let objects: StepObjects
    private let insertions: InsertionVerdict
    /// The to-ones that nobody has changed since.
    private var links: [Place: Link] = [:]

    init(of step: UndoStep, in context: Context, finding relatives: RelativeFinder) throws {
        self.step = step
        self.context = context
        objects = try StepObjects(of: step, in: context)
        insertions = try InsertionVerdict(on: step, objects: objects, finding: relatives, in: context)
        for (place, link) in step.links where try isUnchanged(link, at: place) { links[place] = link }
    }

    func apply() throws {
        try unlinkInsertedObjects()
        for object in insertions.doomed { context.delete(object) }
        objects.dropDeletedDrafts()
        for (object, deletion) in step.deletions { try objects.revive(object, after: deletion) }
        for (object, row) in insertions.updates { try objects.restore(object, to: row, withLinks: true) }
        try restoreValues()
        for (place, link) in links { try restore(link, at: place) }
        for (membership, link) in step.memberships { try restore(link, of: membership) }
        for (place, order) in step.orders { try restore(order, at: place) }
    }

    /// An edit that has gone back to the value that was read would only overwrite what another writer has put there since.
    func dropNeedlessEdits() throws {
        var unedited: [ManagedObject] = []
        let places = Set(step.values.keys).union(links.keys).compactMap { place in
            objects[place.object].map { Place(object: $0, slot: place.slot) }
        }
        for place in places {
            guard let edits = place.object.edits, let original = edits.original,
                edits.targets[place.slot]?.isInserted != true,
                original.columns[place.slot] == place.object.columns[place.slot]
            else { continue }
            edits.slots.removeAll { $0 == place.slot }
            edits.targets[place.slot] = nil
        }
        for object in objects.all where object.hasEditedValues && !context.tracker.isDeleting(object) {
            object.take(try context.source.row(object.key))
            if object.edits?.isEmpty == true { unedited.append(object) }
        }
        Reverter(for: context).clearChanges(of: unedited) { $0.forEach { $0.discardEdits() } }
    }

    // MARK: Values

    private func restoreValues() throws {
        for (place, change) in step.values {
            guard let object = restorable(place.object), object.isInserted || !place.property.isKey,
                object.shows(change.after, at: place.slot)
            else { continue }
            let isInvalid = object.edits?.invalid[place.slot] != nil
            if isInvalid || change.before != change.after { object.setColumn(place.slot, to: change.before) }
        }
        for (place, change) in step.undeclared {
            guard let object = restorable(place.object) else { continue }
            let shown = try object.row().undeclaredValues[place.name] ?? .null
            if shown == change.after { object.setValue(Field(name: place.name, value: change.before)) }
        }
        for (place, amount) in step.adds {
            restorable(place.object)?.add(JSONValue(canonical: (.zero - amount).json), forKey: place.property.name)
        }
    }

    /// The object as it is now, unless it has gone or is one that the step inserted.
    private func restorable(_ recorded: ManagedObject?) -> ManagedObject? {
        guard let recorded, step.insertions[recorded] == nil else { return nil }
        return objects[recorded]
    }

    // MARK: Links

    private func isUnchanged(_ link: Link, at place: Place) throws -> Bool {
        if let after = link.after, insertions.isKept(after) { return false }
        if insertions.isKept(place.object) { return false }
        if step.deletions[place.object] != nil { return objects.willRevive(place.object) }
        guard let object = objects[place.object] else { return false }
        return try object.target(of: place.property)?.key == link.after?.key
    }

    /// Otherwise their delete would cascade to the objects that were there before, or be denied.
    private func unlinkInsertedObjects() throws {
        func isDoomed(_ recorded: ManagedObject) -> Bool { objects[recorded].map(insertions.doomed.contains) ?? false }
        for (place, link) in links {
            guard let after = link.after, isDoomed(place.object) != isDoomed(after), let object = objects[place.object],
                try object.target(of: place.property)?.key == after.key
            else { continue }
            try object.setTarget(of: place.property, to: nil)
        }
        for (membership, link) in step.memberships
        where link.after && isDoomed(membership.owner) != isDoomed(membership.member) {
            guard let member = objects[membership.member] else { continue }
            try objects[membership.owner]?.setMembership(of: member, in: membership.toMany, to: false)
        }
    }

    private func restore(_ link: Link, at place: Place) throws {
        guard let object = restorable(place.object) else { return }
        let toOne = place.property
        let target = restorable(link.before)
        if link.before != nil, target == nil { return }
        // Taking back an unsaved delete shows its links again, as they are now.
        let isEdited = object.edits?.slots.contains(place.slot) ?? false
        let isMadeAgain = object.isInserted || target?.isInserted == true
        guard link.wasSet || isEdited || isMadeAgain else { return }
        if toOne.isOneToOne, let before = link.before, let partner = try target?.target(of: toOne.inverse) {
            let isTakenSince = partner !== object && links[Place(object: before, slot: toOne.inverse.slot)] == nil
            if isTakenSince { return }
        }
        if try isMadeAgain || object.target(of: toOne) !== target { try object.setTarget(of: toOne, to: target) }
    }

    private func restore(_ link: UndoStep.Link<Bool>, of membership: UndoStep.Membership) throws {
        guard let owner = restorable(membership.owner), let member = restorable(membership.member) else { return }
        let isMadeAgain = owner.isInserted || member.isInserted
        // A link that the step set and then cut by a delete shows again once that delete is taken back.
        let isAsBefore =
            link.before == link.after && step.deletions[membership.owner] == nil
            && step.deletions[membership.member] == nil
        guard !isAsBefore, link.wasSet || isMadeAgain else { return }
        try owner.setMembership(of: member, in: membership.toMany, to: link.before)
    }

    /// Puts back the members that the step moved or removed, and leaves the others in the order that they have now.
    private func restore(_ list: UndoStep.Change<[ManagedObject]>, at place: Place) throws {
        guard let owner = restorable(place.object) else { return }
        let positions = Dictionary(zip(list.before, 0...)) { first, _ in first }
        let kept = list.after.compactMap { positions[$0] }
        let unmoved = Set(longestIncreasingRun(kept).map { list.before[kept[$0]] })
        let moves = Arrangement(order: list.before, moved: Set(list.before).subtracting(unmoved)).map(\.key)
        let shown = try owner.members(of: place.property)
        let byKey = Dictionary(shown.map { ($0.key, $0) }) { first, _ in first }
        let wanted = moves.applied(to: shown.map(\.key)).compactMap { byKey[$0] }
        if wanted != shown { try owner.changeMembers(of: place.property, from: shown, to: wanted) }
    }
}

extension ManagedObject {
    /// Whether an attribute has this value, or the one that a hook has put in its place.
    func shows(_ value: SQLValue, at slot: Int) -> Bool {
        property(slot).columnType.compare(columns[slot], value) == 0 || valuesSetByHook?[slot] == columns[slot]
    }
}
