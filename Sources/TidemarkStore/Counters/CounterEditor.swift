import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Adds to counters, by raising this store's own total of each. `ConstraintChecker` then holds the sum to its range.
package struct CounterEditor {
    private let transaction: Transaction

    init(in transaction: Transaction) { self.transaction = transaction }

    /// Adds amounts, by the original names of their counters, to an object that shows.
    package func add(_ amounts: [Bytes: Amount], to key: ObjectKey) throws {
        guard let loaded = try transaction.snapshot.load(key), loaded.visibility.isVisible else {
            throw TidemarkError(.notFound, "There is no \(transaction.snapshot.objectID(of: key)) to add to.")
        }
        let wanted = amounts.filter { !$0.value.isZero && canHold($0.value, in: $0.key, of: loaded) }
        guard !wanted.isEmpty else { return }
        var object = try Reviver(rows: transaction.rows, queue: transaction.queue).revived(loaded)
        let stamp = try transaction.clock.stamp(over: object)
        var fields: [Field] = []
        for (property, amount) in wanted.sorted(by: { $0.key < $1.key }) {
            let (writer, add) = try transaction.writer.nextAdd()
            let own = Counter(property, in: object.state).totals.last {
                $0.writer == writer && $0.isAboveFloor(of: object.state)
            }
            let counter = object.entity?.property(originallyNamed: property)
            let start = counter.flatMap { Amount(json: $0.defaultValue.json) } ?? .zero
            var total = own ?? Total(of: property, writer: writer, begun: stamp.time, start: start)
            total.latest = add
            total.sum = total.sum + amount
            fields.append(total.field)
        }
        object.state.write(fields.sorted { $0.name < $1.name }, at: stamp)
        try transaction.rows.update(object)
    }

    /// Makes the commit fail unless the sum is a value of the counter's type.
    private func canHold(_ amount: Amount, in name: Bytes, of object: StoredObject) -> Bool {
        guard let counter = object.entity?.property(originallyNamed: name), counter.type != nil else { return true }
        do {
            _ = try Addition(amount, to: counter).applied(
                to: object.state.json(of: counter) ?? counter.defaultValue.json)
            return true
        } catch {
            transaction.checker.refuse(
                ValidationFailure(.range, object.objectID, property: counter.name, value: amount.json, error.reason))
            return false
        }
    }
}
