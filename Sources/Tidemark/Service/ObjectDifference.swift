import TidemarkBase
import TidemarkStore

/// What a transaction that has not committed would change of one object.
package struct ObjectDifference: Sendable {
    package let objectID: ObjectID
    /// The values that differ, before and after. The first is nil for a new object, and the second for a deleted one.
    package let old: JSONValue?
    package let new: JSONValue?
    /// The properties of those values, sorted.
    package let names: [String]

    package var change: ChangeKind { old == nil ? .insert : new == nil ? .delete : .update }

    package var json: JSONValue {
        [
            "change": JSONValue(change.rawValue), "entity": JSONValue(objectID.entity), "id": JSONValue(objectID.id),
            "old": old ?? .null, "new": new ?? .null,
        ]
    }

    /// Visits each. The old values come from a read beside the transaction, so the store must be on disk.
    package static func scan(
        madeBy transaction: Transaction, in store: Store, _ visit: (ObjectDifference) throws -> Void
    ) throws {
        let after = transaction.snapshot
        var cursor = FeedCursor(after: transaction.startingChange)
        try store.read { before in
            while cursor.read < after.lastChange {
                for entry in try after.changes(after: &cursor, limit: 1000) {
                    try ObjectDifference(
                        of: entry.id, from: before.values(of: entry.id), to: after.values(of: entry.id)
                    ).map(visit)
                }
            }
        }
    }

    private init?(of id: ObjectID, from before: Bytes?, to after: Bytes?) throws {
        guard before != after else { return nil }
        func byName(_ json: Bytes?) throws -> [Bytes: Bytes] {
            Dictionary(try json?.jsonFields().map { ($0.name, $0.value) } ?? []) { $1 }
        }
        let (oldValues, newValues) = try (byName(before), byName(after))
        let differing = Set(oldValues.keys).union(newValues.keys).filter {
            oldValues[$0] ?? .null != newValues[$0] ?? .null
        }.sorted()
        func object(of values: [Bytes: Bytes]) -> JSONValue {
            JSONValue(canonical: Bytes(jsonObject: differing.map { Field(name: $0, value: values[$0] ?? .null) }))
        }
        objectID = id
        names = differing.map(\.string)
        old = before.map { _ in object(of: oldValues) }
        new = after.map { _ in object(of: newValues) }
    }
}
