import TidemarkStore

/// The hub that files are exchanged with, which decides where their schedule is kept.
package enum FilePeer: Equatable {
    case mainHub
    /// With the number of its `SideHubRecord`.
    case sideHub(Int)

    /// Nil for a store without files.
    func schedule(in snapshot: Snapshot) throws -> (any FileSchedule)? {
        guard case .sideHub(let number) = self else { return try FileCatalog(in: snapshot) }
        return try SideFileSchedule(of: number, in: snapshot)
    }

    func scheduleWriter(in transaction: Transaction) throws -> any FileScheduleWriter {
        let ledger = try FileLedger(in: transaction)
        guard case .sideHub(let number) = self else { return ledger }
        return try SideFileSchedule(of: number, in: transaction.snapshot) ?? ledger
    }
}
