import Oracle
import TestSupport
import Tidemark

/// One run from one seed: people work amid faults, then all heals, and then the end is judged.
struct History: SimulatedHistory {
    let world: World
    private let users: Users
    private let disasters: Disasters
    private let syncer: Syncer

    init(seed: Int, logsCells: Bool) {
        world = World(seed: seed, logsCells: logsCells)
        users = Users(in: world)
        let network = Network(in: world, watchedBy: LedgerWitness(world: world))
        disasters = Disasters(world: world, network: network)
        syncer = Syncer(world: world, network: network, edit: users.edit)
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
        try syncer.heal()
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
                try syncer.sync(replica, faultPercent: faultPercent)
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

    /// Requires that all devices show and list the same, and agree with the hub.
    private func requireAgreement() throws {
        let export = try world.replicas[0].export()
        let lasting = try world.replicas.map { try $0.lastingEntries() }
        try require(lasting.allSatisfy { $0 == lasting[0] }, "the lasting entries differ: \(lasting)")
        for replica in world.replicas {
            try replica.checkView()
            try require(replica.store.status().pending == 0, "\(replica.name) still has pending writes")
            try require(replica.export() == export, "\(replica.name)'s export differs:\n\(replica.export())\n\(export)")
            try syncer.requireAgreementWithHub(of: replica)
        }
    }

    private func audit() throws {
        let entries = try world.replicas.flatMap { try $0.lostWrites().values }
        let audit = Audit(of: world.ledger, final: try world.replicas[0].holdings(), entries: entries)
        for excuse in try audit.run() { world.count("excused as " + excuse.rawValue) }
    }
}
