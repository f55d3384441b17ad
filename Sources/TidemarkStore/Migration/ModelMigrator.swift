import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// What adopting a model did, in lines for a person.
package struct ModelMigration {
    package var steps: [String] = []
    /// How the stored objects fall short of the new model.
    package var warnings: [String] = []
    /// Whether the store's model now has original names that the given one lacked.
    package var addedOriginalNames: Bool = false
    package var rewrittenObjects: Int = 0
    /// Whether the new model lacks an entity or a property that the old one had.
    package var removesAnything: Bool = false
}

/// Gives a store another model.
///
/// No cell changes, so nothing becomes pending. What breaks the new checks is listed, as after a merge.
package struct ModelMigrator {
    private let transaction: Transaction
    private let snapshot: Snapshot

    init(in transaction: Transaction) {
        self.transaction = transaction
        snapshot = transaction.snapshot
    }

    /// Makes this the store's model, and returns nil if it was already.
    ///
    /// - Parameter exactly: Whether it must gain no original names from the store, so that it stays that of other devices.
    @discardableResult
    package func adopt(_ given: Model, exactly: Bool = false) throws -> ModelMigration? {
        precondition(transaction.origin == .migration, "only a migration's transaction may change the model")
        let inherited = exactly ? given : try given.inheritingOriginalNames(from: snapshot.model)
        guard inherited != snapshot.model else { return nil }
        let wanted = exactly ? given : try snapshot.earlierModel(like: inherited) ?? inherited
        let names = try OriginalNames(for: wanted, in: snapshot, matchingStoredNames: !exactly)
        let changes = snapshot.model?.changes(to: names.model) ?? []
        var migration = ModelMigration(steps: changes.map(\.description) + names.matches)
        migration.addedOriginalNames = !names.matches.isEmpty
        migration.removesAnything = changes.contains(where: \.isRemoval)
        migration.warnings = warningsOfUnsealing(by: names.model)
        let connection = snapshot.connection
        let lastEntryBefore = try connection.integer("SELECT max(number) FROM tm_conflicts")
        try Relocation(to: names.model, rows: transaction.rows, queue: transaction.queue).run(noting: &migration)
        let number = SQLValue.integer(snapshot.modelNumber)
        try connection["INSERT INTO tm_models VALUES (?, ?)"].run([number, SQLValue(names.model.json)])
        try connection["UPDATE tm_state SET model_number = ?"].run([number])
        try transaction.settle()
        migration.warnings += try summaryOfEntries(after: lastEntryBefore)
        return migration
    }

    private func warningsOfUnsealing(by new: Model) -> [String] {
        (snapshot.model?.entities ?? []).flatMap { old in
            old.properties.filter {
                $0.isSealed
                    && new.entity(originallyNamed: old.originalName)?.property(originallyNamed: $0.originalName)?
                        .isSealed == false
            }
            .map {
                "\(old.name).\($0.name): its sealed values no longer open under this model. To keep them, export under the sealed "
                    + "model, apply this one, and import the export. Applying the sealed model again brings them back."
            }
        }
    }

    /// The new entries of the conflict list, a line for each kind and property.
    private func summaryOfEntries(after number: Int) throws -> [String] {
        let sql = """
            SELECT entity, id, cell, kind, detail, count(*), min(number) FROM tm_conflicts
            WHERE number > ? GROUP BY entity, cell, rule ORDER BY entity, cell, rule
            """
        return try snapshot.connection[sql].all([.integer(number)]) { row in
            let example = snapshot.objectID(of: ObjectKey(entity: row.bytes(0), id: row.bytes(1)))
            let property = row.string(2)
            let kind = ConflictEntry.Kind(rawValue: row.string(3)) ?? .constraint
            let detail = row.string(4)
            let objects = row.integer(5).counting("object")
            let id = example.id.quoted
            if kind == .constraint {
                return "\(example.entity).\(property): \(objects) in breach, such as \(id): \(detail)"
            }
            return "\(example.entity): \(objects) \(kind.rawValue) by the new delete rules, such as \(id)."
        }
    }
}

extension Snapshot {
    /// Whether the store had this model once, and has moved on to another.
    package func hasLeft(_ model: Model) throws -> Bool { try earlierModel(like: model) != nil }

    /// The earlier model that this one is, with the original names that it had then.
    fileprivate func earlierModel(like model: Model) throws -> Model? {
        let sql = "SELECT json FROM tm_models WHERE number < ?"
        let earlierModels = try connection[sql].all([.integer(modelNumber)]) { row in
            try Model(text: row.bytes(0), name: "an earlier model of the store")
        }
        return earlierModels.last { earlier in
            // A model whose names clash with another's is not that one.
            earlier != self.model && earlier == (try? model.inheritingOriginalNames(from: earlier))
        }
    }
}
