import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// What a store remembers of syncing, for the next attempt and for the status.
package struct SyncRecord: Equatable, Sendable {
    /// Why the last round did not end with the store caught up.
    package struct Problem: Equatable, Sendable {
        /// Whether it takes a person, as opposed to waiting.
        package let isBlocking: Bool
        package let reason: String

        package init(isBlocking: Bool, reason: String) {
            self.isBlocking = isBlocking
            self.reason = reason
        }
    }

    /// The address of the hub that the store syncs with.
    package var hub: String?
    package var space: String?
    /// The address and the identity of the hub that `progress` was made with, where those are known.
    package var answeringHub: String?
    package var identity: UInt64?
    package var progress: SyncProgress = SyncProgress()
    /// When a round last ran to its end.
    package var lastSync: Instant?
    /// How far this device's clock was ahead of the hub's at the last reply.
    package var clockOffsetSeconds: Int?
    /// The hub's limit on a file, if that is not the usual one.
    package var maxFileBytes: Int?
    package var problem: Problem?
    /// The latest thing that sync noticed and dealt with, such as a restored hub.
    package var notice: String?
}

/// The values of the column `tm_sync.problem`.
private enum StoredProblemKind: String {
    case blocked
    case offline
}

extension Snapshot {
    fileprivate static let syncColumns: String = """
        hub, space, epoch, cursor, level_at, seen_through, places, own_ranges, last_sync, clock_offset, problem, \
        reason, notice, head
        """

    fileprivate static let addedSyncColumns: String = "companions_through, max_file, identity, answering_hub"

    package func syncRecord() throws -> SyncRecord {
        let addedColumns = connection.format >= 2 ? Self.addedSyncColumns : "0, NULL, NULL, NULL"
        let record = try connection["SELECT \(Self.syncColumns), \(addedColumns) FROM tm_sync"].first { row in
            func text(_ column: Int) -> String? { row.isNull(column) ? nil : row.string(column) }
            var record = SyncRecord(hub: text(0), space: text(1), notice: text(12))
            record.progress.epoch = row.integer(2)
            record.progress.cursor = row.integer(3)
            record.progress.caughtUpAt = row.integer(4)
            record.progress.seenThrough = row.integer(5)
            try record.progress.read(checkpoints: row.bytes(6), ownRanges: row.bytes(7), of: "tm_sync", on: connection)
            record.progress.head = row.integer(13)
            record.progress.companionsThrough = row.integer(14)
            if !row.isNull(15) { record.maxFileBytes = row.integer(15) }
            if !row.isNull(16) { record.identity = row.bits(16) }
            record.answeringHub = text(17)
            if !row.isNull(8) { record.lastSync = Instant(microseconds: row.integer(8)) }
            if !row.isNull(9) { record.clockOffsetSeconds = row.integer(9) }
            if let stored = text(10) {
                let isBlocking = StoredProblemKind(rawValue: stored) == .blocked
                record.problem = SyncRecord.Problem(isBlocking: isBlocking, reason: row.string(11))
            }
            return record
        }
        guard let record else { throw connection.damaged("tm_sync is empty") }
        return record
    }
}

extension Replicator {
    /// Lets `change` edit the record, and writes it if that changed it.
    package func updateSyncRecord<Result>(_ change: (inout SyncRecord) throws -> Result) throws -> Result {
        let before = try snapshot.syncRecord()
        var record = before
        let result = try change(&record)
        guard record != before else { return result }
        func text(_ value: String?) -> SQLValue { value.map { SQLValue($0) } ?? .null }
        func number(_ value: Int?) -> SQLValue { value.map(SQLValue.integer) ?? .null }
        let progress = record.progress
        let problemKind: StoredProblemKind? = record.problem.map { $0.isBlocking ? .blocked : .offline }
        try snapshot.connection[
            "REPLACE INTO tm_sync(rowid, \(Snapshot.syncColumns), \(Snapshot.addedSyncColumns)) VALUES (1, \(placeholders(18)))"
        ].run([
            text(record.hub), text(record.space), number(progress.epoch), number(progress.cursor),
            number(progress.caughtUpAt), number(progress.seenThrough), progress.storedCheckpoints,
            progress.storedOwnRanges,
            number(record.lastSync?.microseconds), number(record.clockOffsetSeconds),
            text(problemKind?.rawValue), text(record.problem?.reason),
            text(record.notice), number(progress.head), number(progress.companionsThrough), number(record.maxFileBytes),
            record.identity.map(SQLValue.init(bits:)) ?? .null, text(record.answeringHub),
        ])
        hasChanged = true
        return result
    }
}
