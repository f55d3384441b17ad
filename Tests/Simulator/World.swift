import FoundationEssentials
import Oracle
import TestSupport
import Tidemark
import TidemarkHub
import TidemarkOS
import TidemarkProtocol

/// All that one history plays out in: its hub, its devices, its dice, and the ledger and log of what happens.
final class World {
    let folder: String = "\(Path.isWritable("/dev/shm") ? "/dev/shm" : "/tmp")/tidemark-simulator-\(UUID().uuidString)"
    let clock: TestEnvironment
    let hubClockOffset: Locked<Int> = Locked(0)
    /// The schema that all devices have in the end.
    let schema: Oracle.Schema
    /// Whether its users also write so many objects at once that they fill pages and take the bulk path.
    let isLarge: Bool
    /// Whether its stores and its hub are files from the start. Otherwise each is in memory, which is much quicker, until
    /// a disaster needs its file.
    let startsInFiles: Bool
    /// Whether the log also has the cells that meet in each merge.
    let logsCells: Bool
    /// Whether its devices hold long polls between their rounds.
    var hasDaemons: Bool = false
    var random: SeededRandom
    var hubStorage: SQLiteStorage?
    var ledger: Ledger = Ledger()
    private(set) var replicas: [Replica] = []
    private(set) var log: [String] = []
    private(set) var eventCounts: [String: Int] = [:]

    var hubPath: String { folder + "/hub.db" }

    init(seed: Int, logsCells: Bool) {
        self.logsCells = logsCells
        random = SeededRandom(seed)
        clock = TestEnvironment(seed: ~seed)
        schema = Oracle.Schema.random(&random)
        isLarge = random.chance(1)
        startsInFiles = seed.isMultiple(of: 10)
        log = [schema.modelFile.description]
    }

    func note(_ event: String, _ detail: String = "") {
        count(event)
        log.append("\(event) \(detail)")
    }

    func noteCells(_ line: @autoclosure () throws -> String) rethrows {
        if logsCells { log.append("    \(try line())") }
    }

    func count(_ event: String) { eventCounts[event, default: 0] += 1 }

    @discardableResult
    func addReplica(copying original: Replica? = nil) throws -> Replica {
        let path = "\(folder)/\(replicas.count).db"
        try original?.store.database.copy(to: path)
        let pageBytes = random.pick(isLarge ? [1000, 6000, Wire.pageBytes] : [1, 300, Wire.pageBytes])
        let replica = try Replica(
            "R\(replicas.count)", path: path, isInFile: startsInFiles || original != nil, world: clock,
            pageBytes: pageBytes)
        replica.schema = original?.schema
        replicas.append(replica)
        return replica
    }

    func startEmptyHub() throws { hubStorage = try SQLiteStorage(path: startsInFiles ? hubPath : nil) }

    func removeFiles() { try? FileManager.default.removeItem(atPath: folder) }
}
