import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkRoles

/// Writes what an entry of the conflict list says was discarded, as a new local write that syncs.
package struct ConflictRestorer {
    private let transaction: Transaction
    private let snapshot: Snapshot
    private let conflicts: ConflictLog

    init(in transaction: Transaction) {
        self.transaction = transaction
        snapshot = transaction.snapshot
        conflicts = transaction.conflicts
    }

    /// The entry's object comes back for real if it is deleted, held or hidden.
    package func restoreConflict(number: Int) throws {
        let entry = try snapshot.conflict(number: number)
        guard entry.kind != .constraint else {
            throw TidemarkError(
                .invalidData,
                "Entry \(number) is a broken check, so nothing was discarded. "
                    + "Edit \(entry.object) to mend it, or dismiss it.")
        }
        if !entry.isLasting { try conflicts.dismissConflicts(number: number) }
        if entry.isLostDelete {
            try transaction.deleter.delete([entry.key])
            return
        }
        guard entry.key != .publishedModel else {
            let remedy = "Apply the model that you want, publish it, and dismiss the entry."
            throw TidemarkError(.invalidData, "Entry \(number) is of two models that were published at once. \(remedy)")
        }
        guard let loaded = try snapshot.load(entry.key), !loaded.isTraceOfEviction else {
            let remedy = "Write the value on a device that has the object, and dismiss the entry."
            throw TidemarkError(.notFound, "\(entry.object) has left this device. \(remedy)")
        }
        let reviver = Reviver(rows: transaction.rows, queue: transaction.queue)
        let object = try reviver.revived(loaded, evenIfInvisible: true)
        guard !entry.isLasting else { return }

        // A tombstone comes back with its values. Those of an erased object are only in the list.
        var values: [Bytes: Bytes] = [:]
        if loaded.state.existence == .erased {
            for cell in try conflicts.valuesThatMetADelete(of: entry.key) where object.state[cell.name] == nil {
                values[cell.name] = cell.value
            }
        }
        if !entry.isLostCreate, !entry.discarded.isTotal { values[entry.cell] = entry.discarded.value }
        for (name, value) in values.sorted(by: { $0.key < $1.key }) {
            try write(Field(name: name, value: value), to: entry.key)
        }
        guard let restored = try snapshot.load(entry.key) else { return }
        try conflicts.forgetValuesThatAreBack(in: restored)
        if entry.discarded.isTotal { try addAgain(entry, to: restored) }
    }

    /// Adds that met a delete are still in the tombstone, and count again once it is back. Any others are added anew.
    private func addAgain(_ entry: ConflictEntry, to object: StoredObject) throws {
        let isBack = entry.kind == .deleted && Total(object.state[entry.cell])?.counts(in: object.state) ?? false
        guard !isBack, let amount = Amount(json: entry.discarded.value) else { return }
        try transaction.counters.add([CellName.property(of: entry.cell): amount], to: object.key)
    }

    private func write(_ field: Field, to key: ObjectKey) throws {
        guard let object = try snapshot.load(key) else { return }
        guard let member = CellName.splitMember(field.name) else {
            let value = try snapshot.sealer.valueToWriteAgain(field.value, in: field.name, of: object)
            try transaction.editor.put([Field(name: field.name, value: value)], on: object)
            return
        }
        try transaction.editor.write([field], to: object)
        guard let relationship = object.entity?.property(originallyNamed: member.property),
            relationship.holdsLinks, !field.value.isNull
        else { return }
        try transaction.editor.didLink(Link(relationship, to: member.id))
    }
}
