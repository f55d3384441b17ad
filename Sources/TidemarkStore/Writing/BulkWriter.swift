import TidemarkCore
import TidemarkSQLite

/// Writes the records of one import, where a key may come more than once and is still one object.
///
/// A new object is written at once. A change to one that was there waits in a temporary table until all its repeats
/// have been seen, so that importing the same input again writes nothing even if the repeats differ.
package final class BulkWriter {
    package struct Tally: Sendable {
        package var inserted: Int = 0
        package var updated: Int = 0
        package var unchanged: Int = 0
        /// How many repeats gave a property another value, and the key of one of them.
        package var differingRepeats: Int = 0
        package var differingKey: ObjectKey?
    }

    private let transaction: Transaction
    private var tally: Tally = Tally()
    /// One bit for each object that was there before and has come, by its change number.
    private var seen: [Int: UInt64] = [:]
    private var hasDeferred: Bool = false

    package init(_ transaction: Transaction) { self.transaction = transaction }

    /// Whether a record with this key has come already.
    package func hasSeen(_ key: ObjectKey) throws -> Bool {
        try transaction.load(key).map { $0.change > transaction.startingChange || isMarked($0.change) } ?? false
    }

    /// Takes one record, whose fields are sorted by name.
    package func add(_ key: ObjectKey, _ fields: [Field]) throws {
        guard let object = try transaction.insertOrLoad(key, fields) else { return tally.inserted += 1 }
        if !object.standing.isVisible {
            _ = try transaction.put(fields, on: object)
            tally.inserted += 1
        } else if object.change > transaction.startingChange {
            if transaction.differences(fields, from: object).contains(where: { object.state[$0.name] != nil }) {
                noteDifferingRepeat(of: key)
            }
            _ = try transaction.put(fields, on: object)
        } else {
            let isRepeat = isMarked(object.change)
            if !isRepeat {
                seen[object.change >> 6, default: 0] |= 1 << UInt64(object.change & 63)
                tally.unchanged += 1
            }
            if isRepeat || !transaction.differences(fields, from: object).isEmpty {
                try postpone(fields, of: object, isRepeat: isRepeat)
            }
        }
    }

    /// Writes the changes that waited.
    package func finish() throws -> Tally {
        guard hasDeferred else { return tally }
        var group: (change: Int, key: ObjectKey, fields: [Bytes: Bytes], firstWasUnchanged: Bool)?
        func flush() throws {
            guard let group else { return }
            let fields = group.fields.map { Field(name: $0.key, value: $0.value) }.sorted { $0.name < $1.name }
            guard try transaction.put(group.key, fields) != .unchanged else { return }
            if group.firstWasUnchanged { noteDifferingRepeat(of: group.key) }
            tally.unchanged -= 1
            tally.updated += 1
        }
        let sql = "SELECT change, entity, id, fields, is_repeat FROM temp.tm_deferred ORDER BY change, rowid"
        try transaction.connection[sql].scan { row in
            let key = ObjectKey(entity: row.bytes(1), id: row.bytes(2))
            if group?.change != row.integer(0) {
                try flush()
                group = (row.integer(0), key, [:], row.integer(4) != 0)
            }
            var differs = false
            for field in try row.bytes(3).jsonFields() {
                if let old = group?.fields.updateValue(field.value, forKey: field.name) {
                    differs = differs || old != field.value
                }
            }
            if differs { noteDifferingRepeat(of: key) }
            return true
        }
        try flush()
        try transaction.connection.execute("DELETE FROM temp.tm_deferred")
        return tally
    }

    private func isMarked(_ change: Int) -> Bool { seen[change >> 6, default: 0] >> UInt64(change & 63) & 1 == 1 }

    private func noteDifferingRepeat(of key: ObjectKey) {
        tally.differingRepeats += 1
        tally.differingKey = tally.differingKey ?? key.detached()
    }

    private func postpone(_ fields: [Field], of object: StoredObject, isRepeat: Bool) throws {
        if !hasDeferred {
            try transaction.connection.execute(
                "CREATE TEMP TABLE IF NOT EXISTS tm_deferred(change, entity, id, fields, is_repeat)")
            hasDeferred = true
        }
        try transaction.connection["INSERT INTO temp.tm_deferred VALUES (?, ?, ?, ?, ?)"].run([
            .integer(object.change), .text(object.key.entity), .text(object.key.id), .text(Bytes(jsonObject: fields)),
            .integer(isRepeat ? 1 : 0),
        ])
    }
}
