import TidemarkBase
import TidemarkSQLite

/// Where a store stands with one side hub.
package struct SideHubRecord: Equatable, Sendable {
    fileprivate static let columns: String = """
        number, identity, address, space, epoch, cursor, head, places, own_ranges, last_sync, is_blocked, reason
        """

    package let number: Int
    /// The token of the first commit in the hub's space. It is nil while that is empty.
    package var identity: UInt64?
    /// Where it was last met.
    package let address: String
    package let space: String
    package var progress: SyncProgress = SyncProgress()
    package var lastSync: Instant?
    package var problem: SyncRecord.Problem?

    fileprivate init(_ row: SQLRow, on connection: Connection) throws {
        number = row.integer(0)
        identity = row.isNull(1) ? nil : row.bits(1)
        address = row.string(2)
        space = row.string(3)
        progress.epoch = row.integer(4)
        progress.cursor = row.integer(5)
        progress.head = row.integer(6)
        try progress.read(checkpoints: row.bytes(7), ownRanges: row.bytes(8), of: "tm_side_hubs", on: connection)
        lastSync = row.isNull(9) ? nil : Instant(microseconds: row.integer(9))
        problem = row.isNull(11) ? nil : SyncRecord.Problem(isBlocking: row.integer(10) != 0, reason: row.string(11))
    }

    /// All that a store remembers, the one that it met last first.
    package static func all(in snapshot: Snapshot) throws -> [SideHubRecord] {
        guard snapshot.roams else { return [] }
        return try snapshot.connection["SELECT \(columns) FROM tm_side_hubs ORDER BY turn DESC"].all {
            try SideHubRecord($0, on: snapshot.connection)
        }
    }
}

/// Writes what a store remembers of its side hubs.
package struct SideHubBook {
    /// Past this many, it forgets the one that it met longest ago. Meeting that again is then a first meeting.
    private static let maxHubs: Int = 64

    private let transaction: Transaction
    private let connection: Connection

    package init(in transaction: Transaction) throws {
        try transaction.roaming.begin()
        self.transaction = transaction
        connection = transaction.snapshot.connection
    }

    /// The record of the hub that has answered at an address, which is a new one at a first meeting.
    package func meet(_ identity: UInt64?, at address: String, space: String) throws -> SideHubRecord {
        let records = try SideHubRecord.all(in: transaction.snapshot)
        let unnamed = records.filter { $0.identity == nil && $0.address == address }
        let known = identity == nil ? unnamed.first { $0.space == space } : records.first { $0.identity == identity }
        for stale in unnamed + records.dropFirst(Self.maxHubs - 1) where stale.number != known?.number {
            try forget(stale)
        }
        let turn = try connection.integer("SELECT max(turn) + 1 FROM tm_side_hubs")
        let sql = """
            INSERT INTO tm_side_hubs(number, identity, address, space, turn) VALUES (?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET address = excluded.address, turn = excluded.turn
            """
        let values: [SQLValue?] = [known.map { .integer($0.number) }, identity.map(SQLValue.init(bits:))]
        try connection[sql].run(values.map { $0 ?? .null } + [SQLValue(address), SQLValue(space), .integer(turn)])
        guard let record = try SideHubRecord.all(in: transaction.snapshot).first else {
            throw connection.damaged("tm_side_hubs has lost a row")
        }
        if known == nil { try SideFileSchedule(of: record.number, in: transaction.snapshot)?.startOver() }
        transaction.replicator.hasChanged = true
        return record
    }

    package func save(_ record: SideHubRecord) throws {
        let sql = """
            UPDATE tm_side_hubs SET identity = ?, last_sync = ?, is_blocked = ?, reason = ?, epoch = ?, cursor = ?, head = ?, places = ?,
                own_ranges = ? WHERE number = ?
            """
        let progress = record.progress
        let values: [SQLValue?] = [
            record.identity.map(SQLValue.init(bits:)), record.lastSync.map { .integer($0.microseconds) },
            record.problem.map { SQLValue($0.isBlocking) }, record.problem.map { SQLValue($0.reason) },
            .integer(progress.epoch),
            .integer(progress.cursor), .integer(progress.head), progress.storedCheckpoints, progress.storedOwnRanges,
            .integer(record.number),
        ]
        try connection[sql].run(values.map { $0 ?? .null })
        transaction.replicator.hasChanged = true
    }

    package func forget(_ record: SideHubRecord) throws {
        for rows in ["tm_outbox WHERE hub", "tm_side_files WHERE hub", "tm_side_hubs WHERE number"] {
            try connection["DELETE FROM \(rows) = ?"].run([.integer(record.number)])
        }
        transaction.replicator.hasChanged = true
    }
}
