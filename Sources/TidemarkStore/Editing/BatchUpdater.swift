import TidemarkBase
import TidemarkModel

/// Makes the same changes in every object that a query selects.
package struct BatchUpdater {
    package enum Change {
        /// The field has the property's present name.
        case set(Field)
        /// The function makes the new JSON of the column that an object has.
        case compute(Property, (SQLValue) throws -> Bytes)
        case add(Addition)
    }

    private let changes: [Change]
    private let transaction: Transaction

    package init(making changes: [Change], in transaction: Transaction) {
        self.changes = changes
        self.transaction = transaction
    }

    /// Returns how many objects the query selected.
    package func update(_ query: Query) throws -> Int {
        var keys: [PresentKey] = []
        try transaction.snapshot.scanKeys(query) { keys.append($0) }
        for key in keys { try update(key) }
        return keys.count
    }

    private func update(_ key: PresentKey) throws {
        guard let row = try transaction.snapshot.row(key) else { return }
        var fields: [Field] = []
        var amounts: [Bytes: Amount] = [:]
        for change in changes {
            switch change {
            case .set(let field): fields.append(field)
            case .compute(let property, let function):
                fields.append(Field(name: property.presentName, value: try function(row.columns[property.slot])))
            case .add(let addition): amounts[addition.counter.originalName] = addition.amount
            }
        }
        let edit = try Edit(ObjectID(key), fields: fields, in: transaction.snapshot.model)
        try transaction.editor.put(edit)
        if !amounts.isEmpty { try transaction.counters.add(amounts, to: edit.key) }
    }
}
