import Oracle
import Tidemark
import TidemarkBase

/// One run in which people add, set, edit texts and undo amid faults, judged by a `TokenLedger`.
struct EditsHistory: SimulatedHistory {
    let world: World
    private let witness: EditsWitness
    private let editors: Editors
    private let disasters: Disasters
    private let syncer: Syncer

    init(seed: Int, logsCells: Bool) {
        world = World(seed: seed, logsCells: logsCells)
        witness = EditsWitness(in: world)
        let network = Network(in: world, watchedBy: witness)
        let editors = Editors(world: world, network: network, witness: witness, keepApart: world.random.chance(25))
        self.editors = editors
        disasters = Disasters(world: world, network: network)
        syncer = Syncer(world: world, network: network) { try editors.edit($0.id, on: $1) }
    }

    func run() throws {
        try setUp()
        let faultPercent = world.random.pick([0, 10, 30])
        let disasterPercent = editors.keepApart ? 0 : world.random.pick([0, 0, 3, 8])
        let syncPercent = world.random.pick([25, 45, 65])
        for _ in 0..<30 + world.random.below(60) {
            let replica = world.random.pick(world.replicas)
            if world.random.chance(disasterPercent) {
                try disasters.strike(replica)
            } else if world.random.chance(syncPercent) {
                try syncer.sync(replica, faultPercent: faultPercent)
            } else {
                try editors.act(on: replica)
            }
        }
        try syncer.heal()
        try judge()
    }

    private func setUp() throws {
        try world.startEmptyHub()
        for number in 0..<2 + world.random.below(2) {
            let replica = try world.addReplica()
            let lacksModel = number > 0 && !editors.keepApart && world.random.chance(10)
            if !lacksModel { try applyModel(to: replica) }
            if world.random.chance(15) { disasters.jumpClock(of: replica) }
        }
        guard editors.keepApart || world.random.chance(60) else { return }
        let note = Field(name: "note", value: JSONValue("R0\nR1\nR2\n").json)
        try ObjectService(world.replicas[0].container).apply(
            Editors.ids.map { .put(ObjectID(entity: Editors.entity, id: $0), fields: [note]) })
        try syncer.heal()
    }

    private func applyModel(to replica: Replica) throws {
        _ = try ObjectService(replica.container).migrate(to: Model(json: Editors.model.description), isDryRun: false)
    }

    private func judge() throws {
        try world.replicas.forEach(applyModel)
        let export = try world.replicas[0].export()
        for replica in world.replicas {
            try require(replica.store.status().pending == 0, "\(replica.name) still has pending writes")
            try require(replica.export() == export, "\(replica.name)'s export differs:\n\(replica.export())\n\(export)")
            try syncer.requireAgreementWithHub(of: replica)
            if editors.keepApart, !witness.hasDoubts {
                try require(replica.conflicts().isEmpty, "\(replica.name) lists edits of different parts")
            }
        }
        for id in Editors.ids {
            for excuse in try witness.ledger.audit(world.replicas[0].shown(id), id: id) {
                world.count("excused as " + excuse.rawValue)
            }
        }
    }
}
