import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Deletes what the input of an import lacks.
struct Pruner {
    private static let maxDeletesAtOnce: Int = 2000

    let transaction: Transaction
    /// Whether the input names the object whose row has this change number.
    let isInInput: (_ change: Int) -> Bool

    private var snapshot: Snapshot { transaction.snapshot }

    /// How many visible objects that travel under this name the input lacks.
    func countLacking(of name: Bytes) throws -> Int {
        var count = 0
        try scanLacking(of: name, after: 0) { _, _ in
            count += 1
            return true
        }
        return count
    }

    /// Deletes by the model's rules. Returns how many objects went, and those of them that the input has but that cascaded.
    func prune(_ names: [Bytes]) throws -> (deleted: Int, listed: Occurrences) {
        // One object may deny the delete of another unless both go together.
        let mustDeleteAtOnce = names.contains(where: mayBeDenied)
        var keys: [ObjectKey] = []
        var deletedCount = 0
        var listed = Occurrences()
        func deleteKeys() throws {
            deletedCount += try transaction.deleter.delete(keys) { gone in
                guard gone.count > keys.count else { return }
                try gone.forEach { key in
                    guard let object = try snapshot.load(key), isInInput(object.change) else { return }
                    listed.note(object.objectID.description)
                }
            }
            keys = []
        }
        for name in names {
            var resumeAfter: Int? = 0
            while let start = resumeAfter.take() {
                try scanLacking(of: name, after: start) { key, change in
                    keys.append(key)
                    if !mustDeleteAtOnce, keys.count >= Self.maxDeletesAtOnce { resumeAfter = change }
                    return resumeAfter == nil
                }
                if resumeAfter != nil { try deleteKeys() }
            }
        }
        try deleteKeys()
        return (deletedCount, listed)
    }

    /// Whether the entity, or one that its delete cascades to, has a `deny` rule.
    private func mayBeDenied(_ name: Bytes) -> Bool {
        guard let entity = snapshot.model?.entity(originallyNamed: name) else { return false }
        let children = entity.relationships.filter { $0.spec.onDelete == .cascade }.map(\.target)
        return ([entity] + children).flatMap(\.relationships).contains { $0.spec.onDelete == .deny }
    }

    /// Visits the lacking objects in the order of their rows, while `visit` returns true.
    private func scanLacking(of name: Bytes, after change: Int, _ visit: (ObjectKey, _ change: Int) -> Bool) throws {
        let selection: String
        if let entity = snapshot.model?.concreteEntity(originallyNamed: name) {
            let layout = snapshot.layout(of: entity)
            selection = "SELECT tm_change, \(layout.id) FROM \(layout.name) WHERE"
        } else {
            let number = try snapshot.entities.existingNumber(of: name) ?? 0
            selection = "SELECT tm_change, tm_id FROM tm_objects WHERE +tm_entity = \(number) AND tm_visible AND"
        }
        try snapshot.connection[selection + " tm_change > ? ORDER BY tm_change"].scan([.integer(change)]) { row in
            let change = row.integer(0)
            return isInInput(change) || visit(ObjectKey(entity: name, id: row.bytes(1)), change)
        }
    }
}
