import FoundationEssentials
import TestSupport
import Tidemark
import TidemarkHub
import TidemarkImport
import TidemarkOS
import TidemarkProtocol
import TidemarkSQLite
import TidemarkSync

/// One run from one seed: faults, then healing, then the judgement.
final class History {
    private(set) var log: [String] = []
    private(set) var events: [String: Int] = [:]

    var random: SeededRandom
    let world: TestSurroundings
    let hubClockOffset = Locked(0)
    let folder = "\(Path.isWritable("/dev/shm") ? "/dev/shm" : "/tmp")/tidemark-simulator-\(UUID().uuidString)"
    var model: Model?
    var storage: SQLiteStorage?
    var replicas: [Replica] = []
    var ledger = Ledger()
    /// Requests that the network may deliver again, much later.
    var echoes: [Message] = []
    var lastValue = 100

    init(seed: Int) { (random, world) = (SeededRandom(seed), TestSurroundings(seed: ~seed)) }

    func note(_ event: String, _ detail: String = "") {
        events[event, default: 0] += 1
        log.append("\(event) \(detail)")
    }

    func removeFiles() { try? FileManager.default.removeItem(atPath: folder) }

    func run() throws {
        let model = try Model.random(&random)
        self.model = model
        log.append(model.json)
        storage = try SQLiteStorage(path: folder + "/hub.db")
        let versions = try random.chance(35) ? [model, model.earlierVersion(&random), nil] : [model]
        for _ in 0..<2 + random.below(2) { try random.pick(versions).map(addReplica().migrate) }
        // Each history has its own weather, so that calm and stormy ones are both tried.
        let (faultPercent, disasterPercent, syncPercent) = (
            random.pick([0, 10, 30]), random.pick([0, 0, 3, 8]), random.pick([15, 35, 60])
        )
        for _ in 0..<40 + random.below(80) {
            let replica = random.pick(replicas)
            if random.chance(disasterPercent) {
                try strike(replica)
            } else if versions.count > 1, random.chance(4), let version = random.pick(versions) {
                note("migration", "\(replica.name) \(version == model ? "to the model" : version.json)")
                try replica.migrate(to: version)
            } else if !random.chance(syncPercent) {
                try act(on: replica)
            } else {
                let isCrowded = random.chance(10)
                for _ in 0..<random.pick([1, 2, 40]) {
                    if isCrowded { try crowd(replica) }
                    guard try step(replica, faultPercent: faultPercent) else { break }
                }
            }
            if random.chance(25) { try replica.checkGraph() }
        }
        try heal()
        for replica in replicas { try replica.migrate(to: model) }
        try judge()
    }

    func addReplica(copying original: Replica? = nil) throws -> Replica {
        let path = "\(folder)/\(replicas.count).db"
        try original?.store.database.copy(to: path)
        replicas.append(
            try Replica(
                "R\(replicas.count)", path: path, world: world, pageBytes: random.pick([1, 300, Wire.pageBytes])))
        return replicas[replicas.count - 1]
    }

    private func heal() throws {
        note("heal")
        for replica in replicas { replica.isPartitioned = false }
        for _ in 0..<3 {
            for replica in replicas { try finishRound(of: replica) }
        }
    }

    private func judge() throws {
        var outcomes: [(export: Data, lasting: [String])] = []
        for replica in replicas {
            try replica.checkGraph()
            try require(replica.store.status().pending == 0, "\(replica.name) still has pending writes")
            try replica.store.read { snapshot in
                try snapshot.objectsWithWrongColumns {
                    throw Violation(description: "\(replica.name) has derived \($0) wrongly")
                }
            }
            let export = try replica.container.newBackgroundContext().performAndWait { context in
                var all = Data()
                try context.exportJSON { all += $0 }
                return all
            }
            let entries = try replica.conflicts()
            for entry in entries { events["listed as " + entry.kind, default: 0] += 1 }
            outcomes.append((export, entries.filter(\.isLasting).map { "\($0.kind) \($0.key) \($0.cell)" }.sorted()))
            try require(
                export == outcomes[0].export,
                "\(replica.name)'s export differs:\n\(Bytes(Array(export)))\n\(Bytes(Array(outcomes[0].export)))")
            try require(
                outcomes.last?.lasting == outcomes[0].lasting, "the lasting entries differ: \(outcomes.map(\.lasting))")
            try HubComparison(store: replica.store, exchange: replica.exchange) { try self.answer($0).reply() }.run {
                differences in
                try require(
                    differences.isEmpty,
                    "\(replica.name) differs from the hub: \(differences.map { "\($0.key) \($0.explanation)" })")
            }
        }
        let lost = ledger.lostWrite(
            in: try replicas[0].states(), listed: Set(try replicas.flatMap { try $0.listedWrites() }))
        try require(
            lost == nil,
            "this write was lost silently: \(lost.map { "\($0.key) \($0.cell) = \($0.value)" } ?? ""), given\n\(replicas[0].dump())"
        )
    }
}
