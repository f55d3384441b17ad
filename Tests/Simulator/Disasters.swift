import FoundationEssentials
import Oracle
import TestSupport
import Tidemark
import TidemarkHub
import TidemarkMerge
import TidemarkOS
import TidemarkSQLite

/// Restarts, partitions, wrong clocks, and stores and hubs that are copied or put back.
struct Disasters {
    private static let maxReplicas: Int = 5

    let world: World
    let network: Network

    func strike(_ replica: Replica) throws {
        let backup = replica.path + ".backup"
        let hubBackup = world.hubPath + ".backup"
        switch world.random.below(10) {
        case 0:
            world.note("restart", replica.name)
            network.witness.noteUnansweredPush(of: try network.objectsInFlight(from: replica))
            try replica.restart()
        case 1:
            replica.isPartitioned.toggle()
            world.note("partition", "\(replica.name) \(replica.isPartitioned)")
        case 2:
            jumpClock(of: replica)
        case 3 where world.replicas.count < Self.maxReplicas:
            world.note("clone", replica.name)
            network.witness.noteCopy(of: replica, as: try world.addReplica(copying: replica))
        case 4...5 where Path.exists(backup):
            world.note("store restored", replica.name)
            try restoring(replica) { try replica.restart { try Self.putBack(backup, at: replica.path) } }
            replica.schema = replica.schemaOfBackup
        case 4...5:
            world.note("store backed up", replica.name)
            try replica.store.database.copy(to: backup)
            replica.schemaOfBackup = replica.schema
        case 6...7 where Path.exists(hubBackup), 8:
            let isEmptied = !Path.exists(hubBackup) || world.random.chance(20)
            world.note(isEmptied ? "hub emptied" : "hub restored")
            try restoring(nil) {
                world.hubStorage?.database.close()
                if isEmptied {
                    try Database.removeFiles(at: world.hubPath)
                    try world.startEmptyHub()
                } else {
                    try Self.putBack(hubBackup, at: world.hubPath)
                    world.hubStorage = try SQLiteStorage(path: world.hubPath)
                }
            }
        default:
            world.note("hub backed up")
            try world.hubStorage?.database.copy(to: hubBackup)
        }
    }

    func jumpClock(of replica: Replica) {
        let seconds = world.random.pick([-3600, 3600, -1, 0, 100_000_000, -100_000_000])
        let isHubs = world.random.chance(20)
        world.note("clock jump", "\(isHubs ? "hub" : replica.name) \(seconds)")
        (isHubs ? world.hubClockOffset : replica.clockOffset).with { $0 = seconds * 1_000_000 }
    }

    private static func putBack(_ backup: String, at path: String) throws {
        try Database.removeFiles(at: path)
        try FileManager.default.copyItem(atPath: backup, toPath: path)
    }

    /// Tells the witness of what the restore throws away the last copy. `replica` is nil for the hub.
    private func restoring(_ replica: Replica?, _ restore: () throws -> Void) throws {
        let copiesBefore = try allCopies()
        let entriesBefore = try allEntries()
        try restore()
        try network.witness.noteRestore(
            of: replica, copies: (copiesBefore, try allCopies()), entries: (entriesBefore, try allEntries()))
    }

    private func allEntries() throws -> Set<Entry> { Set(try world.replicas.flatMap { try $0.lostWrites().values }) }

    private func allCopies() throws -> Set<Copy> {
        var copies: Set<Copy> = []
        func add(_ ref: Ref, _ cells: Cells) {
            copies.formUnion(cells.copies(of: ref))
        }
        for replica in world.replicas { try replica.holdings().forEach(add) }
        try world.hubStorage?.read(space: "default") { space in
            try space.scan(0...space.head.position) { version in
                add(Ref(version.key), Cells(try ObjectState(decoding: version.state)))
                return true
            }
        }
        return copies
    }
}
