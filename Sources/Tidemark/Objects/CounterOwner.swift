import FoundationEssentials
import TidemarkBase
import TidemarkModel

/// Adding to counters. Every `ManagedObject` has these methods, which are in a protocol so that they can take its own key paths.
///
///     final class Product: ManagedObject {
///         @Attribute(.merge(.counter), .min(0)) var stock: Int = 0
///     }
///     product.add(-1, to: \.stock)
///
/// The object shows the sum at once. The save adds the amount to whatever the store has by then, so every add counts, from
/// whichever context or device. `product.stock -= 1` sets the counter instead. An add that cannot be made fails the next save.
public protocol CounterOwner: AnyObject {}

extension CounterOwner where Self: ManagedObject {
    /// Adds to a counter of integers.
    public func add(_ amount: Int, to counter: KeyPath<Self, some BinaryInteger>) {
        add(JSONValue(amount), at: counter)
    }

    /// Adds to an optional counter of integers. Nil counts as zero.
    public func add<Value: BinaryInteger>(_ amount: Int, to counter: KeyPath<Self, Value?>) {
        add(JSONValue(amount), at: counter)
    }

    /// Adds to a counter of decimals.
    public func add(_ amount: Decimal, to counter: KeyPath<Self, Decimal>) {
        add(JSONValue(amount.description), at: counter)
    }

    /// Adds to an optional counter of decimals. Nil counts as zero.
    public func add(_ amount: Decimal, to counter: KeyPath<Self, Decimal?>) {
        add(JSONValue(amount.description), at: counter)
    }

    /// Adds a number, or a string that holds one, to the counter with this name.
    public func add(_ amount: JSONValue, forKey name: String) {
        do {
            let addition = try Addition(amount.json, to: Bytes(name), of: entity)
            let edits = editing()
            let slot = addition.counter.slot
            let sum = try column(after: addition)
            // Nobody else can add to a value that is not saved yet.
            guard !isNew, !edits.slots.contains(slot) else { return setColumn(slot, to: sum) }
            objectContext?.undoHistory?.willAdd(addition, to: self, making: sum)
            edits.adds[slot] = edits.adds[slot, default: .zero] + addition.amount
            columns[slot] = sum
            didChange(slot: slot)
            objectContext?.notifier.noteChange(of: self)
        } catch {
            refuseAdd(of: amount, to: name, because: error.reason)
        }
    }

    private func add(_ amount: JSONValue, at path: AnyKeyPath) {
        guard let names = try? Probe.names(of: path), names.count == 1 else {
            return refuseAdd(
                of: amount, to: "\(path)", because: "it is no counter of this object. Name one of its attributes.")
        }
        add(amount, forKey: names[0])
    }

    private func refuseAdd(of amount: JSONValue, to name: String, because reason: String) {
        editing().refusedAdds.append(ValidationFailure(.type, objectID, property: name, value: amount.json, reason))
    }
}

extension ManagedObject {
    /// What a counter shows after an add.
    func column(after addition: Addition) throws(Addition.Refusal) -> SQLValue {
        let counter = addition.counter
        let shown = counter.slot < columns.count ? columns[counter.slot] : .null
        return try addition.applied(to: counter.columnType.json(of: shown)).column
    }
}
