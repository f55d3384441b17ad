import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Writes the entries of the conflict list that record a lost write, and dismisses any entry. It lives as long as its transaction.
///
/// An entry stays until a person settles it or a floor erases its value.
package final class ConflictLog {
    private struct Entry {
        let number: Int
        let discarded: Cell
        let keptStamp: Stamp
        let metDelete: Bool
    }

    /// Whether this transaction has changed the list.
    private(set) var hasChanged: Bool = false

    private let connection: Connection
    private let snapshot: Snapshot
    private let files: FileShelf

    init(in snapshot: Snapshot, files: FileShelf) {
        self.files = files
        self.snapshot = snapshot
        connection = snapshot.connection
    }

    /// `explanation` replaces the usual one, which says that another device had not seen the write.
    func record(_ lost: LostWrite, of key: ObjectKey, explanation: String? = nil) throws {
        let sql = """
            INSERT INTO tm_conflicts(kind, entity, id, cell, detail, kept, kept_time, kept_replica,
              discarded, discarded_time, discarded_replica) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
            """
        let subject: [SQLValue] = [
            SQLValue(ConflictEntry.Kind(lost.kind).rawValue), .text(key.entity), .text(key.id),
            .blob(lost.discarded.name),
            explanation.map { SQLValue($0) } ?? .null,
        ]
        try connection[sql].run(subject + Self.columns(of: lost.kept) + Self.columns(of: lost.discarded))
        hasChanged = true
    }

    /// Lists a value that another program has put in a column, before the column is derived anew.
    func recordForeignValue(in property: Property, of object: StoredObject, replacedBy derived: SQLValue) throws {
        // With a stamp that the object has, its erasure clears this entry too.
        let stamp = object.state.greatestStamp
        func cell(_ value: SQLValue) -> Cell {
            Cell(name: property.originalName, value: property.columnType.json(of: value), stamp: stamp)
        }
        let found = cell(object.columns[property.slot])
        let explanation =
            "its column held \(found.value.string.excerpt), which no write had put there, so that was replaced."
        try record(
            LostWrite(kind: .overwritten, kept: cell(derived), discarded: found), of: object.key,
            explanation: explanation)
    }

    /// Remembers what the hub calls the devices behind some replicas, if this transaction has listed anything.
    package func noteDeviceNames(_ names: [UInt64: String]) throws {
        guard hasChanged else { return }
        for (replica, name) in names {
            try connection["REPLACE INTO tm_devices VALUES (?, ?)"].run([SQLValue(bits: replica), SQLValue(name)])
        }
    }

    /// Takes one entry, or all, off the list, and returns how many.
    @discardableResult
    package func dismissConflicts(number: Int?) throws -> Int {
        if let number { _ = try snapshot.conflict(number: number) }
        try files.releaseFiles(ofConflict: number)
        let selection = "number BETWEEN ? AND ? AND NOT dismissed"
        let bounds: [SQLValue] = [.integer(number ?? 0), .integer(number ?? .max)]
        // An entry that lasts keeps its row, so that it is not listed anew.
        let marking = "UPDATE tm_conflicts SET dismissed = 1 WHERE rule IS NOT NULL AND \(selection)"
        let markedCount = try connection[marking].run(bounds)
        let removedCount = try connection["DELETE FROM tm_conflicts WHERE \(selection)"].run(bounds)
        hasChanged = true
        return markedCount + removedCount
    }

    /// The values that the list holds of an object because they met its delete, oldest first.
    func valuesThatMetADelete(of key: ObjectKey) throws -> [Cell] {
        try entries(of: key).filter { $0.metDelete && !$0.discarded.isMark && !$0.discarded.isTotal }.map(\.discarded)
    }

    /// Takes off the list the values that met an object's delete, and that it has again now that it is back.
    func forgetValuesThatAreBack(in object: StoredObject) throws {
        for entry in try entries(of: object.key) where entry.metDelete {
            let cell = object.state[entry.discarded.name]
            let countsAgain = Total(cell)?.counts(in: object.state) ?? false
            if countsAgain || cell?.value == entry.discarded.value { try remove(entry) }
        }
    }

    /// Takes off the list what an object's new floor has erased. Call it before recording what that floor dropped unseen.
    func forgetErased(in object: StoredObject) throws {
        guard let floor = object.state[CellName.floor], floor.stamp != object.stateBefore.floor else { return }
        for entry in try entries(of: object.key) where entry.discarded.stamp <= floor.stamp {
            if !outlivesFloor(entry, of: object) {
                try remove(entry)
            } else if !entry.metDelete, entry.keptStamp <= floor.stamp {
                // The value that had won is erased too.
                try connection["UPDATE tm_conflicts SET kept = 'null' WHERE number = ?"].run([.integer(entry.number)])
                hasChanged = true
            }
        }
    }

    /// Takes off the list the hub's values that these unsent writes had beaten, since those are given up and the values stand.
    func forgetLosses(to unsent: ObjectState, of key: ObjectKey) throws {
        for entry in try entries(of: key) where !entry.metDelete {
            guard let winner = unsent[entry.discarded.name], winner.stamp == entry.keptStamp else { continue }
            if winner.pending?.replacedStamp == entry.discarded.stamp { try remove(entry) }
        }
    }

    /// Takes all of an object's lost writes off the list.
    func forgetAll(of key: ObjectKey) throws {
        try entries(of: key).forEach(remove)
    }

    /// Whether an entry is the only trace of a write that the eraser had not seen.
    private func outlivesFloor(_ entry: Entry, of object: StoredObject) -> Bool {
        let isLostDelete = entry.discarded.isMark && entry.discarded.name != CellName.created
        if isLostDelete { return entry.keptStamp > object.state.floor ?? .lowest }
        let isCreatedAgain = object.state.existence != .erased
        let floorIsOwn = object.state[CellName.floor]?.isUnsent ?? false
        let cell = object.stateBefore[entry.discarded.name]
        // An entry for adds has their amount, where the cell has the whole total.
        if let cell, cell.stamp == entry.discarded.stamp, cell.isTotal || cell.value == entry.discarded.value {
            // An edit that has reached the hub meets the floor on the eraser's device, which knows whether it had seen it.
            let mayBeUnknownToHub = cell.isUnsent || cell.pending != nil && isCreatedAgain
            return mayBeUnknownToHub && !floorIsOwn
        }
        // Only the list has the value. If an earlier floor dropped it unseen, no other device can have seen it since.
        let isBelowEarlierFloor = entry.discarded.stamp <= object.stateBefore.floor ?? .lowest
        let wasOverwritten = !isBelowEarlierFloor && cell?.stamp ?? .lowest >= entry.discarded.stamp
        if entry.metDelete, !wasOverwritten { return isCreatedAgain || !floorIsOwn }
        // A value that lost on its own device never left it. It goes only with an erasure that is meant as one.
        return isCreatedAgain && entry.discarded.stamp.replica == snapshot.replica
    }

    private func entries(of key: ObjectKey) throws -> [Entry] {
        let sql = """
            SELECT number, cell, discarded, discarded_time, discarded_replica, kept_time, kept_replica, kind FROM tm_conflicts
            WHERE entity = ? AND id = ? AND discarded_time IS NOT NULL ORDER BY number
            """
        return try connection[sql].all([.text(key.entity), .text(key.id)]) { row in
            let stamp = Stamp(time: row.bits(3), replica: row.bits(4))
            return Entry(
                number: row.integer(0), discarded: Cell(name: row.bytes(1), value: row.bytes(2), stamp: stamp),
                keptStamp: Stamp(time: row.bits(5), replica: row.bits(6)),
                metDelete: ConflictEntry.Kind(rawValue: row.string(7)) == .deleted)
        }
    }

    private func remove(_ entry: Entry) throws {
        try connection["DELETE FROM tm_conflicts WHERE number = ?"].run([.integer(entry.number)])
        hasChanged = true
    }

    private static func columns(of cell: Cell) -> [SQLValue] {
        [.text(cell.value), SQLValue(bits: cell.stamp.time), SQLValue(bits: cell.stamp.replica)]
    }
}
