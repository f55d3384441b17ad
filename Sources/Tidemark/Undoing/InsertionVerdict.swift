import TidemarkBase
import TidemarkModel
import TidemarkStore

/// Decides what undo does with each object that a step inserted.
struct InsertionVerdict {
    /// The objects to delete.
    private(set) var doomed: Set<ManagedObject> = []
    /// The objects that were there before after all, each with what it showed then.
    private(set) var updates: [(ManagedObject, Row)] = []
    private var keptKeys: Set<PresentKey> = []

    /// An object stays if another writer has changed it or linked to it, or if one that stays depends on it.
    init(on step: UndoStep, objects: StepObjects, finding relatives: RelativeFinder, in context: Context) throws {
        var kept: [ManagedObject] = []
        for (recorded, insertion) in step.insertions {
            guard let object = objects[recorded] else { continue }
            let isChanged = try !object.isInserted && Self.isChanged(object, since: insertion, relatives, in: context)
            if isChanged {
                kept.append(object)
            } else if let replaced = insertion.replaced, !object.isInserted {
                updates.append((object, replaced))
                kept.append(object)
            } else {
                doomed.insert(object)
            }
        }
        while let object = kept.popLast() {
            keptKeys.insert(object.key)
            for relationship in object.entity?.relationships ?? [] where relationship.dependsOnTarget {
                kept += try relatives.of(object, by: relationship).compactMap { doomed.remove($0) }
            }
        }
    }

    func isKept(_ recorded: ManagedObject) -> Bool { keptKeys.contains(recorded.key) }

    private static func isChanged(
        _ object: ManagedObject, since insertion: UndoStep.Insertion, _ relatives: RelativeFinder, in context: Context
    ) throws -> Bool {
        guard let row = insertion.row else { return false }
        // A store with a role fills these in, and lets nobody else's values of them arrive.
        let filledIn = try context.read { try $0.propertiesInRules(of: $0.key(of: object.objectID).entity) }
        let isOwn = { (property: Property) in !filledIn.contains(property.originalName) }
        let attributes = object.entity?.columns.filter { !$0.isToOne && !$0.isKey && isOwn($0) } ?? []
        for attribute in attributes where !object.shows(row.columns[attribute.slot], at: attribute.slot) {
            // An update leaves what the new object did not set.
            if insertion.replaced?.columns[attribute.slot] != object.columns[attribute.slot] { return true }
        }
        if insertion.replaced != nil { return false }
        let undeclared = try [row, object.row()].map { try $0.undeclaredValues.filter { !filledIn.contains($0.key) } }
        if undeclared[0] != undeclared[1] { return true }
        let known = Set(insertion.relatives.map(\.key))
        return try (object.entity?.relationships ?? []).filter(isOwn).contains { relationship in
            try relatives.of(object, by: relationship).contains { relative in
                let isByHook =
                    object.valuesSetByHook?[relationship.slot] != nil
                    || relative.valuesSetByHook?[relationship.inverse.slot] != nil
                return !isByHook && !known.contains(relative.key)
            }
        }
    }
}
