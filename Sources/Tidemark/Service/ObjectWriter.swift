import TidemarkBase
import TidemarkStore

/// Puts, adds to and deletes objects by id. It is the writing half of `ObjectService`.
///
/// Each call is one transaction, and reads nothing until it has the writer's lock. So calls act as if they ran one after
/// the other: a put that waits while its object is deleted creates it again, and a delete that waits then finds nothing.
package struct ObjectWriter: Sendable {
    /// One step of a batch.
    package enum Operation: Sendable {
        /// Creates the object, or sets these properties.
        case put(ObjectID, fields: [Field])
        /// Deletes the object, which must exist.
        case delete(ObjectID)
        /// Adds these amounts to counters of the object, which must exist.
        case add(ObjectID, amounts: [Field])
        /// Ends the batch unless this holds of the object, as the steps before it have left that.
        case check(ObjectID, Precondition)
    }

    /// What a put has left.
    package struct Outcome {
        /// Whether the put created the object.
        package let isNew: Bool
        /// All the object's values, as the put has left them.
        package let values: JSONValue
    }

    private let container: PersistentContainer

    package init(_ container: PersistentContainer) { self.container = container }

    /// Applies the operations in order, all or none.
    package func apply(_ operations: [Operation]) throws {
        try container.store.write { transaction in
            var rest = operations[...]
            while let first = rest.first {
                if case .check(let id, let precondition) = first {
                    try precondition.check(id, in: transaction.snapshot)
                    rest = rest.dropFirst()
                    continue
                }
                // A check reads the store, so the steps before it are written first.
                let steps = rest.prefix { if case .check = $0 { false } else { true } }
                try withContext(in: transaction) { context in
                    for step in steps { try Self.perform(step, in: context) }
                    try context.writeChanges(in: transaction)
                }
                rest = rest.dropFirst(steps.count)
            }
        }
    }

    /// Creates the object, or sets these properties, and reads it back.
    package func put(_ id: ObjectID, fields: [Field], if precondition: Precondition? = nil) throws -> Outcome {
        try container.store.write { try put(id, fields: fields, if: precondition, in: $0) }
    }

    /// The same, as a part of a larger write.
    package func put(_ id: ObjectID, fields: [Field], if precondition: Precondition?, in transaction: Transaction)
        throws -> Outcome
    {
        try withContext(in: transaction) { context in
            try precondition?.check(id, in: transaction.snapshot)
            let object = try context.put(id, fields: fields)
            try context.writeChanges(in: transaction)
            try transaction.settle()
            let stored = try transaction.snapshot.values(of: object.objectID)
            let values = try stored.map(JSONValue.init(canonical:)) ?? object.jsonValues()
            return Outcome(isNew: object.isInserted, values: values)
        }
    }

    /// Sets one property of an object that must exist, as a part of a larger write. Returns the value that it had.
    func update(_ id: ObjectID, field: Field, if precondition: Precondition?, in transaction: Transaction) throws
        -> JSONValue
    {
        try withContext(in: transaction) { context in
            let object = try context.requiredObject(with: id)
            try precondition?.check(id, in: transaction.snapshot)
            let before = try object.jsonValues()[field.name.string]
            object.setValues([field])
            try context.writeChanges(in: transaction)
            try transaction.settle()
            return before ?? .null
        }
    }

    /// Deletes objects, all or none. Each must exist at the start, so one may cascade to another.
    package func delete(_ ids: [ObjectID], if precondition: Precondition? = nil) throws {
        try write { context, transaction in
            for id in ids { try precondition?.check(id, in: transaction.snapshot) }
            // The store follows the cascade by itself, so the context need not hold all that it reaches.
            let found = try ids.map { try context.requiredObject(with: $0).objectID }
            try transaction.deleter.delete(found.map(transaction.snapshot.key))
        }
    }

    private static func perform(_ operation: Operation, in context: Context) throws {
        switch operation {
        case .put(let id, let fields):
            try context.put(id, fields: fields)
        case .delete(let id):
            context.delete(try context.requiredObject(with: id))
        case .add(let id, let amounts):
            let object = try context.requiredObject(with: id)
            for amount in amounts { object.add(JSONValue(canonical: amount.value), forKey: amount.name.string) }
        case .check:
            break
        }
    }

    /// Lends a transaction, with a context that reads through it.
    private func write<Result>(_ body: (Context, Transaction) throws -> Result) throws -> Result {
        try container.store.write { transaction in try withContext(in: transaction) { try body($0, transaction) } }
    }

    private func withContext<Result>(in transaction: Transaction, _ body: (Context) throws -> Result) throws -> Result {
        let context = container.newContext(.privateQueue)
        try context.adoptModel(of: transaction.snapshot)
        return try context.reading(through: transaction.snapshot) { try body(context) }
    }
}
