import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// Since when this store has known each tombstone as deleted. It lives as long as its transaction.
///
/// `compact` goes by this, and never by a delete's stamp, which says only what another device's clock said. Where the age
/// is in doubt the count starts later, so a tombstone is never erased early.
final class TombstoneAges {
    /// The start of 2020. A clock that says less has not been set, as on a board without a battery.
    private static let earliestPlausibleSeconds: Int = 1_577_836_800

    private let connection: Connection
    private let snapshot: Snapshot
    private let now: Instant
    private var cachedPresent: Int?

    init(in snapshot: Snapshot, now: Instant) {
        self.snapshot = snapshot
        connection = snapshot.connection
        self.now = now
    }

    /// Starts or ends the count for an object that is being written.
    func follow(_ object: StoredObject) throws {
        let wasTombstone = Self.isTombstone(object.stateBefore)
        guard Self.isTombstone(object.state) else {
            if wasTombstone { try forget(object.key) }
            return
        }
        let isAnotherDelete = object.state[CellName.deleted]?.stamp != object.stateBefore[CellName.deleted]?.stamp
        if !wasTombstone || isAnotherDelete { try startCount(of: object.key) }
    }

    /// For how many seconds the tombstone has been known. If its count had not started, it starts now.
    func seconds(of key: ObjectKey) throws -> Int {
        let sql = "SELECT since FROM tm_tombstones WHERE entity = ? AND id = ?"
        let since = try connection[sql].first(snapshot.columns(of: key)) { $0.integer(0) }
        if let since, (0...(try present())).contains(since) { return max(now.unixSeconds - since, 0) }
        try startCount(of: key)
        return 0
    }

    /// Whether a state is deleted, and still has something to erase.
    private static func isTombstone(_ state: ObjectState) -> Bool {
        switch state.existence {
        case .deleted: true
        case .erased: state.hasCellsAboveFloor
        case .live, .unknown: false
        }
    }

    private func startCount(of key: ObjectKey) throws {
        let since = try present()
        guard since >= Self.earliestPlausibleSeconds else { return try forget(key) }
        try connection["REPLACE INTO tm_tombstones VALUES (?, ?, ?)"].run(snapshot.columns(of: key) + [.integer(since)])
    }

    private func forget(_ key: ObjectKey) throws {
        try connection["DELETE FROM tm_tombstones WHERE entity = ? AND id = ?"].run(snapshot.columns(of: key))
    }

    /// The clock, or a later time if it was behind the hub's at the last sync, or has gone back since.
    private func present() throws -> Int {
        if let cachedPresent { return cachedPresent }
        let lastSync = try connection.integer("SELECT coalesce(last_sync, 0) / 1000000 FROM tm_sync")
        let secondsAheadOfHub = try connection.integer("SELECT coalesce(clock_offset, 0) FROM tm_sync")
        let present = max(now.unixSeconds, lastSync, now.unixSeconds &- secondsAheadOfHub)
        cachedPresent = present
        return present
    }
}
