import TidemarkCore
import TidemarkSQLite

extension Snapshot {
    /// Whether the store had this model once, and has moved on to another.
    package func hasLeft(_ model: Model) throws -> Bool {
        try model != self.model
            && connection.integer("SELECT 1 FROM tm_models WHERE json = ?", [SQLValue(model.json)]) == 1
    }
}

extension Transaction {
    /// Makes this the store's model, and returns false if it was already.
    @discardableResult
    package func adopt(_ new: Model) throws -> Bool {
        guard new != model else { return false }
        let objects = try counts().reduce(0) { $0 + $1.count }
        guard objects == 0 else {
            let differences = (model?.differences(to: new) ?? []).map { "\n  " + $0 }.joined()
            throw TidemarkError(
                .model,
                "The store holds \(objects.counting("object")), so its model cannot change. Apply the model to a new store, "
                    + "and import an export of this one or sync it."
                    + (differences.isEmpty ? "" : " The new model:" + differences))
        }
        for table in tables.dropFirst() { try connection.execute("DROP TABLE \(table.sqlName)") }
        try connection.execute("DELETE FROM tm_links; DELETE FROM tm_conflicts WHERE rule IS NOT NULL")
        use(new, number: modelNumber + 1)
        for entity in new.entities where !entity.isAbstract { try connection.execute(layout(of: entity).creation) }
        try connection["INSERT INTO tm_models VALUES (?, ?)"].run([.integer(modelNumber), SQLValue(new.json)])
        try connection["UPDATE tm_state SET model_number = ?"].run([.integer(modelNumber)])
        // What is left does not show, and the new rules may say otherwise.
        try looseTable.forEach(through: lastChange, rebuild)
        isNews = true
        return true
    }
}
