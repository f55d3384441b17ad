import Oracle
import TestSupport
import Tidemark
import TidemarkSync

/// One run from one seed: people work amid faults, then all heals, and then the end is judged.
struct History {
    let world: World
    private let users: Users
    private let network: Network
    private let disasters: Disasters

    init(seed: Int, logsCells: Bool) {
        world = World(seed: seed, logsCells: logsCells)
        users = Users(in: world)
        network = Network(in: world, watchedBy: LedgerWitness(world: world))
        disasters = Disasters(world: world, network: network)
    }

    func run() throws {
        try world.startEmptyHub()
        if world.isLarge { world.count("large") }
        let hasSeveralModels = world.random.chance(35)
        let schemas =
            hasSeveralModels ? [world.schema, world.schema.earlierVersion(&world.random), nil] : [world.schema]
        for _ in 0..<2 + world.random.below(2) {
            let replica = try world.addReplica()
            if let schema = world.random.pick(schemas) { try migrate(replica, to: schema) }
            if world.random.chance(15) { disasters.jumpClock(of: replica) }
        }
        try work(with: schemas)
        try heal()
        for replica in world.replicas { try replica.migrate(to: world.schema) }
        try requireAgreement()
        try audit()
    }

    private func work(with schemas: [Oracle.Schema?]) throws {
        // Each history has its own weather, so that calm and stormy ones are both tried.
        let faultPercent = world.random.pick([0, 10, 30])
        let disasterPercent = world.random.pick([0, 0, 3, 8])
        let syncPercent = world.random.pick([15, 35, 60])
        for _ in 0..<40 + world.random.below(80) {
            let replica = world.random.pick(world.replicas)
            if world.random.chance(disasterPercent) {
                try disasters.strike(replica)
            } else if schemas.count > 1, world.random.chance(4), let schema = world.random.pick(schemas) {
                try migrate(replica, to: schema)
            } else if world.random.chance(syncPercent) {
                try sync(replica, faultPercent: faultPercent)
            } else {
                try users.act(on: replica)
            }
            if world.random.chance(25) { try replica.checkView() }
        }
    }

    private func migrate(_ replica: Replica, to schema: Oracle.Schema) throws {
        world.note(
            "migration", "\(replica.name) \(schema == world.schema ? "to the model" : schema.modelFile.description)")
        try replica.migrate(to: schema)
    }

    private func sync(_ replica: Replica, faultPercent: Int) throws {
        let isCrowded = world.random.chance(10)
        for _ in 0..<world.random.pick([1, 2, 40]) {
            if isCrowded { try crowd(replica) }
            guard try network.step(replica, faultPercent: faultPercent) else { break }
        }
    }

    /// Just before a push arrives, another device edits one of its objects and syncs.
    private func crowd(_ replica: Replica) throws {
        guard replica.flight?.answer == nil, let ref = try network.objectsInFlight(from: replica).first,
            let rival = world.replicas.first(where: { $0 !== replica })
        else { return }
        try users.edit(ref, on: rival)
        try network.finishRound(of: rival)
    }

    private func heal() throws {
        world.note("heal")
        for replica in world.replicas { replica.isPartitioned = false }
        for _ in 0..<3 {
            for replica in world.replicas { try network.finishRound(of: replica) }
        }
    }

    /// Requires that all devices show and list the same, and agree with the hub.
    private func requireAgreement() throws {
        let export = try world.replicas[0].export()
        let lasting = try world.replicas.map { try $0.lastingEntries() }
        try require(lasting.allSatisfy { $0 == lasting[0] }, "the lasting entries differ: \(lasting)")
        for replica in world.replicas {
            try replica.checkView()
            try require(replica.store.status().pending == 0, "\(replica.name) still has pending writes")
            try require(replica.export() == export, "\(replica.name)'s export differs:\n\(replica.export())\n\(export)")
            try replica.store.read { snapshot in
                try snapshot.objectsWithWrongColumns { throw Violation("\(replica.name) has derived \($0) wrongly") }
            }
            let comparison = HubComparison(store: replica.store, stateMachine: replica.stateMachine) {
                try network.answer($0, from: replica).reply()
            }
            try comparison.run { differences in
                let texts = differences.map { "\($0.key) \($0.explanation)" }
                try require(texts.isEmpty, "\(replica.name) differs from the hub: \(texts)")
            }
        }
    }

    private func audit() throws {
        let entries = try world.replicas.flatMap { try $0.lostWrites().values }
        let audit = Audit(of: world.ledger, final: try world.replicas[0].holdings(), entries: entries)
        for excuse in try audit.run() { world.count("excused as " + excuse.rawValue) }
    }
}
