import FoundationEssentials
import TestSupport
import Tidemark
import TidemarkHub
import TidemarkOS
import TidemarkSQLite

extension History {
    func strike(_ replica: Replica) throws {
        let (backup, hubPath) = (replica.path + ".backup", folder + "/hub.db")
        switch random.below(10) {
        case 0:
            note("restart", replica.name)
            try replica.restart()
        case 1:
            replica.isPartitioned.toggle()
            note("partition", "\(replica.name) \(replica.isPartitioned)")
        case 2:
            let seconds = random.pick([-3600, 3600, -1, 0, 100_000_000, -100_000_000])
            note("clock jump", "\(replica.name) \(seconds)")
            (random.chance(20) ? hubClockOffset : replica.clockOffset).with { $0 = seconds * 1_000_000 }
        case 3 where replicas.count < 5:
            note("clone", replica.name)
            _ = try addReplica(copying: replica)
        case 4 where Path.exists(backup), 5 where Path.exists(backup):
            note("store restored", replica.name)
            try excusingWhatIsThrownAway { try replica.restart { try Self.putBack(backup, at: replica.path) } }
        case 4, 5:
            note("store backed up", replica.name)
            try replica.store.database.copy(to: backup)
        case 6 where Path.exists(hubPath + ".backup"), 7 where Path.exists(hubPath + ".backup"), 8:
            let isEmptied = !Path.exists(hubPath + ".backup") || random.chance(20)
            note(isEmptied ? "hub emptied" : "hub restored")
            try excusingWhatIsThrownAway {
                storage?.database.close()
                try isEmptied ? Database.removeFiles(at: hubPath) : Self.putBack(hubPath + ".backup", at: hubPath)
                storage = try SQLiteStorage(path: hubPath)
            }
        default:
            note("hub backed up")
            try storage?.database.copy(to: hubPath + ".backup")
        }
    }

    private static func putBack(_ backup: String, at path: String) throws {
        try Database.removeFiles(at: path)
        try FileManager.default.copyItem(atPath: backup, toPath: path)
    }

    /// A write is excused if a restore took its last copy, or the entry that listed it.
    private func excusingWhatIsThrownAway(_ restore: () throws -> Void) throws {
        func everything() throws -> (copies: Ledger.Copies, entries: Set<Ledger.Write>) {
            var copies: Ledger.Copies = [:]
            for replica in replicas { Ledger.add(try replica.states(), to: &copies) }
            try storage?.read(space: "default") { space in
                try space.scan(0...space.head.position) { version in
                    Ledger.add([version.key: try ObjectState(decoding: version.state)], to: &copies)
                    return true
                }
            }
            return (copies, Set(try replicas.flatMap { try $0.listedWrites() }))
        }
        let before = try everything()
        try restore()
        let after = try everything()
        ledger.noteRestore(from: before.copies, to: after.copies)
        ledger.excuse(before.entries.subtracting(after.entries))
    }
}
