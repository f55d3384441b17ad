import TidemarkBase
import TidemarkModel

/// Runs the checks of a save that the store cannot make.
///
/// They concern what never reaches the store, such as a value that could not be encoded, and the
/// classes' own `validate()`. It finds every failure, and not just the first.
struct ObjectValidator {
    let tracker: ChangeTracker
    /// Whether the save goes to the store, which then checks the values against the model itself.
    let savesToStore: Bool

    /// Everything that forbids saving one changed object.
    func failures(of object: ManagedObject) -> [ValidationFailure] {
        if object.wasDeleted { return failures(ofDeleted: object) }
        var failures = failuresOfInvalidValues(in: object) + (object.edits?.refusedAdds ?? [])
        if !savesToStore || object.lacksKey { failures += failuresOfModelChecks(in: object) }
        if tracker.hasDeletes { failures += failuresOfLinksToDeleted(from: object) }
        if let failure = Self.customFailure(of: object) { failures.append(failure) }
        return failures
    }

    /// What the object's own `validate()` throws, if it has one.
    static func customFailure(of object: ManagedObject) -> ValidationFailure? {
        do {
            try (object as? any SelfValidating)?.validate()
            return nil
        } catch {
            return ValidationFailure(.custom, object.objectID, property: nil, String(describing: error))
        }
    }

    private func failures(ofDeleted object: ManagedObject) -> [ValidationFailure] {
        if let failure = object.edits?.failureIfMissing, !object.isReplaced { return [failure] }
        // The store applies the deny rule, but never hears of an object that is deleted unsaved.
        guard object.isInserted, let entity = object.entity else { return [] }
        return entity.relationships.compactMap { relationship in
            guard relationship.spec.onDelete == .deny else { return nil }
            let related = object.deferringErrors { try object.relatedObjects(by: relationship) }
            guard let obstacle = related?.first else { return nil }
            return ValidationFailure(
                .deny, object.objectID, property: relationship.name,
                "it cannot be deleted while it has \(obstacle.objectID).")
        }
    }

    private func failuresOfInvalidValues(in object: ManagedObject) -> [ValidationFailure] {
        guard let invalid = object.edits?.invalid, !invalid.isEmpty else { return [] }
        return invalid.sorted { $0.key < $1.key }.map { slot, refusal in
            ValidationFailure(
                .type, object.objectID, property: object.property(slot).name,
                value: refusal.value, refusal.reason)
        }
    }

    /// Checks every value of a new object against the model, and the edited values of any other.
    private func failuresOfModelChecks(in object: ManagedObject) -> [ValidationFailure] {
        let editedSlots = object.edits.map { $0.slots + $0.adds.keys } ?? []
        let columns = object.entity?.columns ?? []
        let checked = columns.filter { object.isInserted || editedSlots.contains($0.slot) }
        return checked.compactMap { $0.failure(of: object.columns[$0.slot], in: object.objectID) }
    }

    /// A link that was made after its target's delete would have the cascade take this object too.
    private func failuresOfLinksToDeleted(from object: ManagedObject) -> [ValidationFailure] {
        let targets = (object.edits?.targets ?? [:]).sorted { $0.key < $1.key }
        return targets.compactMap { slot, target in
            let toOne = object.property(slot)
            let isGoing = tracker.isDeleting(target) && !target.isInserted && !target.isReplaced
            guard isGoing, toOne.inverse.spec.onDelete == .cascade else { return nil }
            return ValidationFailure(
                .missingTarget, object.objectID, property: toOne.name, value: target.key.id.jsonString,
                "\(target.objectID) is being deleted, and would take it along. "
                    + "Link it to another, or delete it too.")
        }
    }
}
