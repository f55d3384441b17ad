import TidemarkBase
import TidemarkModel
import TidemarkStore

/// The objects of an `UndoStep` as they are now. It reads them again, and brings back those that the step deleted.
///
/// A key may have come to another instance since the step, so each is looked up by its key.
final class StepObjects {
    private let context: Context
    private var present: [PresentKey: ManagedObject] = [:]
    /// The deleted objects whose key nobody else has taken since.
    private var revivable: Set<ManagedObject> = []

    init(of step: UndoStep, in context: Context) throws {
        self.context = context
        var recorded = Set(step.insertions.keys).union(step.deletions.keys).union(step.undeclared.keys.map(\.object))
        recorded.formUnion([step.values.keys.map(\.object), step.adds.keys.map(\.object)].joined())
        for (place, link) in step.links {
            recorded.formUnion([place.object, link.before, link.after].compactMap { $0 })
        }
        recorded.formUnion(step.memberships.keys.flatMap { [$0.owner, $0.member] } + step.orders.keys.map(\.object))
        for object in recorded { present[object.key] = try Self.current(object, in: context) }

        let insertedKeys = Set(step.insertions.keys.map(\.key))
        revivable = Set(step.deletions.keys.filter { present[$0.key] == nil || insertedKeys.contains($0.key) })
        let hasKeyring = try context.read(\.sealer.hasKeyring)
        for object in revivable where object.entity?.hasSealedAttributes == true && !hasKeyring {
            guard !context.tracker.isDeleting(object) else { continue }
            throw TidemarkError(
                .usage,
                "\(object.objectID) has sealed values, and cannot come back without them. Give the container its keyring."
            )
        }
    }

    var all: some Sequence<ManagedObject> { present.values }

    /// Nil if there is no object under its key.
    subscript(recorded: ManagedObject) -> ManagedObject? {
        guard let object = present[recorded.key], !object.wasDeleted else { return nil }
        return object
    }

    func willRevive(_ recorded: ManagedObject) -> Bool { revivable.contains(recorded) }

    /// Forgets the unsaved objects that have just been deleted, so that their keys are free again.
    func dropDeletedDrafts() {
        let drafts = present.values.filter(\.isDeletedUnsaved)
        context.tracker.remove(drafts)
        for draft in drafts { draft.edits = nil }
    }

    /// Takes back an unsaved delete, or else makes the object again. Its links are left to the caller.
    func revive(_ recorded: ManagedObject, after deletion: UndoStep.Deletion) throws {
        guard revivable.contains(recorded), self[recorded] == nil else { return }
        let key = recorded.key
        if context.tracker.isDeleting(recorded), recorded.edits === deletion.edits {
            // What it cascaded to is in the step too, unless the step had inserted it.
            recorded.edits?.cascaded = []
            context.insert(recorded)
            if !recorded.isInserted { recorded.take(try context.source.row(key)) }
            present[key] = recorded
            return
        }
        if context.resolver.knownObject(key) == nil, recorded.objectContext === context, recorded.edits == nil {
            // The program may still hold this instance.
            recorded.isInserted = false
            context.registry.add(recorded, as: key)
        }
        let object = try context.editor.create(ObjectID(key))
        object.forgetRelated()
        present[key] = object
        try restore(object, to: deletion.row, withLinks: false)
    }

    /// Gives an object the values of a row.
    func restore(_ object: ManagedObject, to row: Row, withLinks: Bool) throws {
        for property in object.entity?.columns ?? [] where !property.isKey {
            let value = row.columns[property.slot]
            guard object.columns[property.slot] != value else { continue }
            if !property.isToOne {
                object.setColumn(property.slot, to: value)
            } else if withLinks {
                let target = try value.text.flatMap { try context.resolver.existingObject(property.targetKey($0)) }
                try object.setTarget(of: property, to: target)
            }
        }
        let wanted = try row.undeclaredValues
        for name in Set(wanted.keys).union(try object.row().undeclaredValues.keys) {
            object.setValue(Field(name: name, value: wanted[name] ?? .null))
        }
    }

    private static func current(_ recorded: ManagedObject, in context: Context) throws -> ManagedObject? {
        if recorded.isInserted, !recorded.wasDeleted { return recorded }
        guard let object = try context.resolver.existingObject(recorded.key), object.key == recorded.key else {
            return nil
        }
        guard !object.isInserted else { return object }
        if object.hasEditedValues { object.take(try context.source.row(object.key)) }
        object.forgetRelated()
        return object.wasDeleted ? nil : object
    }
}
