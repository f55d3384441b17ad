import Tidemark
import TidemarkOS
import TidemarkService
import TidemarkStore

extension Metrics {
    /// What `/metrics` reports about a store. A value that is nil is left out.
    init(of store: Store, responses: ResponseCounts) throws {
        self.init(responses: responses)
        let status = try store.status()
        add(
            "state", "1 for the state that sync is in.",
            StoreStatus.State.allCases.map { (["state": $0.rawValue], $0 == status.state ? 1 : 0) })
        add(
            "objects", "Visible objects by entity.",
            status.entityCounts.prefix(1000).map { (["entity": $0.name], Double($0.count)) })
        add(
            "pending_objects", "Objects with writes that the hub has not acknowledged.",
            status.pending)
        add(
            "oldest_pending_timestamp_seconds", "When the oldest pending write was made.",
            status.oldestPendingWrite?.unixSeconds)
        add(
            "last_sync_timestamp_seconds", "When the store was last caught up with its hub.",
            status.lastCaughtUp?.unixSeconds)
        add("unsent_files", "Files that objects refer to and that the hub may lack.", status.files.unsent)
        add("missing_files", "Files that objects refer to and that this store lacks.", status.files.missing)
        add("conflicts", "Entries of the conflict list.", status.conflicts)
        add(
            "clock_offset_seconds", "This device's clock minus the hub's.",
            status.clockOffsetSeconds)
        add("changes_total", "Writes to objects, local and pulled.", try store.read(\.lastChange))
        let file = store.database.path.flatMap(Path.status)
        add("store_bytes", "The size of the store's file.", file?.st_size)
        add("write_ahead_log_bytes", "The size of its write-ahead log.", store.database.logBytes)
    }
}
