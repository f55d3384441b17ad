import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Makes the same changes in every object that a query selects, in constant memory.
package struct BatchUpdater {
    package enum Change {
        /// The field has the property's present name.
        case set(Field)
        /// The function makes the new JSON of the column that an object has.
        case compute(Property, (SQLValue) throws -> Bytes)
        case add(Addition)
    }

    /// Where the value of one declared property comes from.
    private enum Source {
        case constant(AttributeType.Value)
        case function((SQLValue) throws -> Bytes)
    }

    private let transaction: Transaction
    /// The constant values, by present name.
    private var fields: [Field] = []
    private var functions: [(property: Property, function: (SQLValue) throws -> Bytes)] = []
    private var amounts: [Bytes: Amount] = [:]

    package init(making changes: [Change], in transaction: Transaction) {
        self.transaction = transaction
        for change in changes {
            switch change {
            case .set(let field): fields.append(field)
            case .compute(let property, let function): functions.append((property, function))
            case .add(let addition): amounts[addition.counter.originalName] = addition.amount
            }
        }
    }

    /// Returns how many objects the query selected.
    package func update(_ query: Query, in store: Store) throws -> Int {
        let snapshot = transaction.snapshot
        var keys = KeySpool(beside: store, batchSize: 1000)
        var count = 0
        try snapshot.scanKeys(query) { key in
            try keys.append(key)
            count += 1
        }
        if let family = query.entity?.family, family.count == 1 {
            try snapshot.suspendedIndexes.noteWrites(count, of: family[0])
        }
        let sources = query.entity.flatMap(sources)
        try keys.forEachBatch { batch in
            for key in batch {
                if !fields.isEmpty || !functions.isEmpty { try setValues(of: key, from: sources) }
                if !amounts.isEmpty { try transaction.counters.add(amounts, to: snapshot.key(of: ObjectID(key))) }
            }
        }
        return count
    }

    /// In the order of an object's cells. Nil if a constant is no attribute's value, which the usual way then handles or refuses.
    private func sources(in entity: Entity) -> [(property: Property, source: Source)]? {
        var sources = functions.map { (property: $0.property, source: Source.function($0.function)) }
        for field in fields {
            guard let property = entity.property(named: field.name), property.type != nil,
                let value = try? property.readingInput(field.value)
            else { return nil }
            sources.append((property, .constant(value)))
        }
        return sources.sorted { $0.property.originalName < $1.property.originalName }
    }

    private func setValues(of key: PresentKey, from sources: [(property: Property, source: Source)]?) throws {
        var computed: [Field] = []
        if let sources, let entity = transaction.snapshot.model?.entity(named: key.entity) {
            let outcome = try transaction.patcher.patch(key.id, of: entity) { column in
                let settings = try sources.compactMap { property, source -> RowPatcher.Setting? in
                    switch source {
                    case .constant(let value):
                        return (property, value)
                    case .function(let function):
                        let json = try function(column(property))
                        computed.append(Field(name: property.presentName, value: json))
                        return (try? property.readingInput(json)).map { (property, $0) }
                    }
                }
                return settings.count == sources.count ? settings : nil
            }
            guard case .declined = outcome else { return }
        } else if let row = try transaction.snapshot.row(key) {
            computed = try functions.map { Field(name: $0.presentName, value: try $1(row.columns[$0.slot])) }
        }
        try transaction.editor.put(Edit(ObjectID(key), fields: fields + computed, in: transaction.snapshot.model))
    }
}
