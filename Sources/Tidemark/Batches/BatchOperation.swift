import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkStore

/// Updates or deletes what a request selects, straight in the store and in one transaction.
struct BatchOperation<Object: ManagedObject> {
    private let request: FetchRequest<Object>
    private let context: Context

    init(_ request: FetchRequest<Object>, in context: Context) throws {
        guard context.parent == nil else {
            throw TidemarkError(.usage, "A batch operation commits by itself, so it cannot run on a child context.")
        }
        self.request = request
        self.context = context
    }

    func update(_ assignments: [Assignment<Object>]) throws -> Int {
        try run { query, transaction in
            let names = try assignments.map(Self.name)
            if let repeated = names.first(where: { name in names.count { $0 == name } > 1 }) {
                throw TidemarkError(.usage, "The batch changes \(repeated.quoted) twice. Leave one of the two out.")
            }
            let changes = try zip(assignments, names).map { try change(by: $0, of: $1, in: query) }
            return try BatchUpdater(making: changes, in: transaction).update(query, in: context.store)
        }
    }

    func delete() throws -> Int {
        try run { query, transaction in
            var keys: [ObjectKey] = []
            try transaction.snapshot.scanKeys(query) { keys.append(transaction.snapshot.key(of: ObjectID($0))) }
            try transaction.deleter.delete(keys)
            return keys.count
        }
    }

    private func run(_ body: (Query, Transaction) throws -> Int) throws -> Int {
        try context.write { transaction in
            let query = try context.reading(through: transaction.snapshot) { try request.query(from: context.source) }
            let count = try body(query, transaction)
            try context.runOwnChecks(in: transaction)
            return count
        }
    }

    private static func name(in assignment: Assignment<Object>) throws -> String {
        switch assignment.property {
        case .text(let name): name
        case .path(let path): try Probe.names(of: path).joined(separator: ".")
        }
    }

    private func change(by assignment: Assignment<Object>, of name: String, in query: Query) throws
        -> BatchUpdater.Change
    {
        let property = query.entity?.property(named: Bytes(name))
        guard query.entity == nil || property?.isMany == false else {
            let hint = property == nil ? name.suggestion(among: query.entity?.columns.map(\.name) ?? []) : ""
            throw TidemarkError(
                .usage,
                "\(query.entityName.string.excerpt) has no attribute or to-one \(name.quoted), and a batch sets only those.\(hint)"
            )
        }
        switch assignment.action {
        case .set(let json):
            let value = try json.mapError { $0.rewritten("\(Object.self).\(name): \($0.text)") }.get()
            return .set(Field(name: Bytes(name), value: value))
        case .change(let makeFunction):
            guard let property, !property.isToOne else {
                throw TidemarkError(
                    .usage, "\(Object.self).\(name) is no attribute, so change cannot take it. Use set.")
            }
            return .compute(property, makeFunction())
        case .add(let amount):
            do {
                return .add(try Addition(amount.json, to: Bytes(name), of: query.entity))
            } catch {
                throw TidemarkError(.usage, "\(Object.self).\(name): \(error.reason)")
            }
        }
    }
}
