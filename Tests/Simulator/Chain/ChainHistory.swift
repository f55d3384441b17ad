import Oracle
import TestSupport
import Tidemark
import TidemarkMerge
import TidemarkStore

/// One run of a chain from one seed. An office, some tills and a liar work amid faults while days pass and rules and tokens
/// change. Then all heals, and the end is judged. `Exchange` judges every reply on the way.
struct ChainHistory: SimulatedHistory {
    let world: World
    private let chain: Chain
    private let staff: Staff
    private let network: Network
    private let disasters: Disasters
    private let syncer: Syncer

    init(seed: Int, logsCells: Bool) {
        world = World(seed: seed, logsCells: logsCells)
        chain = Chain(in: world)
        staff = Staff(of: chain)
        network = Network(in: world, watchedBy: ChainWitness(of: chain))
        disasters = Disasters(world: world, network: network)
        syncer = Syncer(world: world, network: network, edit: staff.edit)
    }

    func run() throws {
        try world.startEmptyHub()
        try chain.apply(RandomRules.make(for: world.schema, &world.random))
        try chain.issueToken(to: Liar.name)
        for number in 0..<3 + world.random.below(2) {
            let replica = try world.addReplica()
            try replica.migrate(to: world.schema)
            if number > 0 { try chain.issueToken(to: replica.name) }
            world.note("device", "\(replica.name) \(chain.tokens[replica.name]?.shops.sorted() ?? [])")
            if world.random.chance(15) { disasters.jumpClock(of: replica) }
            if world.random.chance(75) { try network.finishRound(of: replica) }
        }
        try work()
        try syncer.heal()
        try chain.ledger.audit(final: chain.hub, kept: world.replicas.flatMap(keptChanges))
        for replica in world.replicas { try requireExactScope(on: replica) }
    }

    private func work() throws {
        let faultPercent = world.random.pick([0, 10, 30])
        let disasterPercent = world.random.pick([0, 0, 3, 8])
        let changePercent = world.random.pick([0, 3, 6])
        let liePercent = world.random.pick([0, 0, 8])
        let syncPercent = world.random.pick([25, 40, 60])
        for _ in 0..<40 + world.random.below(60) {
            let replica = world.random.pick(world.replicas)
            if world.random.chance(disasterPercent) {
                try disasters.strike(replica)
            } else if world.random.chance(changePercent) {
                try changeRights(of: replica)
            } else if world.random.chance(liePercent) {
                try Liar(chain: chain).strike()
            } else if world.random.chance(4) {
                let days = world.random.pick([1, 2, 5, 12])
                world.note("days pass", "\(days)")
                world.clock.advance(seconds: days * 86_400)
            } else if world.random.chance(syncPercent) {
                try syncer.sync(replica, faultPercent: faultPercent)
            } else {
                try staff.act(on: replica)
            }
            if world.random.chance(10) { try replica.checkView() }
        }
    }

    private func changeRights(of replica: Replica) throws {
        guard let token = chain.tokens[replica.name], world.random.chance(50) else {
            return try chain.apply(RandomRules.vary(chain.rules, for: world.schema, &world.random))
        }
        token.shops = chain.anyShops()
        chain.undisturbed = [:]
        world.note("token", "\(replica.name) \(token.shops.sorted())")
    }

    /// Returns the cells that a device could not send. Each such object must be named, and its refusal must be needed.
    private func keptChanges(on replica: Replica) throws -> [Copy] {
        let named = Set(try replica.container.pendingChanges().filter { $0.refusal != nil }.map(\.objectID))
        var kept: [Copy] = []
        for (key, state) in try replica.states().sorted(by: { $0.key < $1.key }) where state.hasPendingCells {
            let ref = Ref(key)
            guard let token = chain.tokens[replica.name], named.contains(ObjectID(key.asUndeclared)) else {
                throw Violation("\(replica.name) has not sent \(ref), and does not say why: \(state.text)")
            }
            world.count("kept as refused")
            let rights = chain.rights(of: token)
            let hub = chain.hub[ref] ?? [:]
            let wanted = hub.merging(Cells(state.pendingPart))
            let details = "\(replica.name)'s \(ref): \(state.text), over \(hub.text)"
            if hub.isEmpty || rights.matches(ref, hub) {
                try require(!rights.allows(ref, from: hub, to: wanted), "an allowed change is unsent: \(details)")
                try require(
                    hub[.created] == nil || !wanted.saysTheSame(as: hub), "this refusal is needless: \(details)")
            }
            let wasAccepted = chain.undisturbed[replica.name]?.contains(ref) ?? false
            try require(!wasAccepted, "a device accepted what the hub refuses, with nothing in between: \(details)")
            kept += Cells(state.pendingPart).copies(of: ref)
        }
        return kept
    }

    /// Once it has given up what was refused, a device must hold its scope, and nothing else.
    private func requireExactScope(on replica: Replica) throws {
        let pending = try replica.states().filter(\.value.hasPendingCells).sorted { $0.key < $1.key }
        for (key, state) in pending { try staff.discard(key, of: state, on: replica) }
        if !pending.isEmpty { try network.finishRound(of: replica) }
        let holdings = try replica.holdings()
        let scope = chain.scope(of: replica.name)
        try require(holdings == scope, "\(replica.name) holds\n\(holdings.text)\nand its scope is\n\(scope.text)")
        let status = try replica.container.status()
        try require(status.state == .synced && status.refused == 0, "\(replica.name) says: \(status.summary)")
        try replica.checkView()
        try syncer.requireAgreementWithHub(of: replica)
    }
}
