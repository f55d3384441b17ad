import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// The objects that one side hub may lack something of.
///
/// Those are the rows that have been written after a change number, and the keys in a list. So a write to the store costs
/// nothing for its side hubs. Before a pull writes rows of its own, `gather` moves the first kind into the list.
package struct Outbox {
    /// An object with its whole state.
    package struct Item {
        package let object: StoredObject
        package let place: Place
    }

    /// A point in the walk over the list.
    package struct Place: Sendable {
        fileprivate var entity: Int = -1
        fileprivate var id: Bytes = ""

        package init() {}
    }

    private let snapshot: Snapshot
    private let connection: Connection
    private let hub: SQLValue

    package init(of record: SideHubRecord, in snapshot: Snapshot) {
        self.snapshot = snapshot
        connection = snapshot.connection
        hub = .integer(record.number)
    }

    // MARK: Reading

    private func sentThrough() throws -> Int {
        try connection.integer("SELECT sent_through FROM tm_side_hubs WHERE number = ?", [hub])
    }

    /// Whether a row has been written since the last `gather`.
    package func hasNews() throws -> Bool { try sentThrough() < snapshot.lastChange }

    package func count() throws -> Int {
        let listed = try connection.integer("SELECT count(*) FROM tm_outbox WHERE hub = ?", [hub])
        let start = SQLValue.integer(try sentThrough())
        return try snapshot.tables.reduce(listed) { sum, table in
            let rows = "SELECT count(*) FROM \(table.sqlName) AS written WHERE tm_change > ?"
            guard listed > 0 else { return try sum + connection.integer(rows, [start]) }
            let key = try table.columnsOfKey().replacing(", ", with: ", written.")
            let isListed =
                "SELECT 1 FROM tm_outbox AS listed WHERE listed.hub = ? AND (listed.entity, listed.id) = (\(key))"
            return try sum + connection.integer("\(rows) AND NOT EXISTS (\(isListed))", [start, hub])
        }
    }

    /// Visits the listed objects after a place, while `visit` returns true.
    package func scan(after place: Place, _ visit: (Item) throws -> Bool) throws {
        let sql = "SELECT entity, id FROM tm_outbox WHERE hub = ? AND (entity, id) > (?, ?) ORDER BY entity, id"
        try connection[sql].scan([hub, .integer(place.entity), .text(place.id)]) { row in
            var reached = Place()
            reached.entity = row.integer(0)
            reached.id = row.bytes(1)
            let key = ObjectKey(entity: try snapshot.entities.name(of: reached.entity), id: reached.id)
            return try visit(Item(object: snapshot.load(key) ?? StoredObject(key: key), place: reached))
        }
    }

    // MARK: Writing

    /// Lists the rows that have been written since the last time.
    package func gather() throws {
        let start = try sentThrough()
        guard start < snapshot.lastChange else { return }
        for table in snapshot.tables {
            try connection[
                "REPLACE INTO tm_outbox SELECT ?, \(table.columnsOfKey()), ? FROM \(table.sqlName) WHERE tm_change > ?"
            ]
            .run([hub, .integer(snapshot.lastChange), .integer(start)])
        }
        try skipWritten()
    }

    /// Takes the rows that this transaction has written as the hub's own, but for those that it has listed.
    package func skipWritten() throws { try setSentThrough(snapshot.lastChange) }

    /// Notes how an object stands to the hub's state of it, which has just been merged.
    func note(_ key: ObjectKey, differsFromHub: Bool) throws {
        try differsFromHub ? list(key, at: snapshot.lastChange) : remove(key, readAt: .max)
    }

    /// Takes an object off the list, unless it has been listed again since the store was at this change.
    package func remove(_ key: ObjectKey, readAt change: Int) throws {
        try connection["DELETE FROM tm_outbox WHERE hub = ? AND entity = ? AND id = ? AND noted <= ?"]
            .run([hub] + snapshot.columns(of: key) + [.integer(change)])
    }

    /// Keeps only the objects in which a comparison by digests has found a difference, and those written since it began.
    package func keep(only differs: (ObjectKey) -> Bool, asOf change: Int) throws {
        try connection["DELETE FROM tm_outbox WHERE hub = ? AND noted <= ?"].run([hub, .integer(change)])
        for table in snapshot.tables {
            try table.scanKeys(where: "1") { key, written in
                if written > change || differs(key) { try list(key, at: snapshot.lastChange) }
            }
        }
        try skipWritten()
    }

    /// Counts every object as one that the hub may lack.
    package func startOver() throws { try setSentThrough(0) }

    private func list(_ key: ObjectKey, at change: Int) throws {
        try connection["REPLACE INTO tm_outbox VALUES (?, ?, ?, ?)"].run(
            [hub] + snapshot.columns(of: key) + [.integer(change)])
    }

    private func setSentThrough(_ change: Int) throws {
        try connection["UPDATE tm_side_hubs SET sent_through = ? WHERE number = ?"].run([.integer(change), hub])
    }
}

extension Replicator {
    /// Notes that a side hub has taken this state of an object. Its cells stay pending for the main hub.
    package func noteOnSideHub(_ taken: StoredObject) throws {
        guard taken.state.cells.contains(where: { $0.pending?.bases != nil }), var object = try snapshot.load(taken.key)
        else { return }
        object.state.forgetBases(ofCellsIn: taken.state)
        if object.state != object.stateBefore { try rows.update(object, changesVisibleValues: false) }
    }
}

extension Snapshot {
    /// How many objects the store has, visible or not, counted up to a limit.
    package func rowCount(upTo limit: Int = .max) throws -> Int {
        try tables.reduce(0) {
            try $0
                + connection.integer(
                    "SELECT count(*) FROM (SELECT 1 FROM \($1.sqlName) LIMIT ?)", [.integer(max(limit - $0, 0))])
        }
    }
}
