import Oracle
import Tidemark
import TidemarkStore

/// One run in which devices meet by way of several hubs and sticks, with sealed attributes, judged by a `FieldLedger`.
struct FieldHistory: SimulatedHistory {
    let world: World

    init(seed: Int, logsCells: Bool) { world = World(seed: seed, logsCells: logsCells) }

    func run() throws {
        let routes = try Routes(in: world)
        let people = try Surveyors(in: world)
        for _ in 0..<2 + world.random.below(4) { try people.equip(world.addReplica()) }
        routes.plan()
        routes.afterStoring = { [unowned routes] in try people.readConflicts(on: $0, isInDoubt: routes.isInDoubt($0)) }
        routes.meanwhile = { [unowned routes] hub, sender in
            let actor = world.random.pick(world.replicas)
            guard actor === sender || !actor.isInRound else { return }
            try people.act(on: actor)
            if actor !== sender, routes.hubs(of: actor).contains(where: { $0 === hub }) {
                try routes.sync(actor, with: hub, faultPercent: 0)
            }
        }
        try work(on: routes, by: people)
        try heal(routes)
        try judge(routes, people)
    }

    private func work(on routes: Routes, by people: Surveyors) throws {
        let faultPercent = world.random.pick([0, 10, 30])
        let disasterPercent = world.random.pick([0, 0, 4, 10])
        let syncPercent = world.random.pick([30, 50, 70])
        for _ in 0..<30 + world.random.below(60) {
            let replica = world.random.pick(world.replicas)
            if world.random.chance(disasterPercent) {
                try strike(replica, on: routes)
            } else if world.random.chance(syncPercent) {
                try routes.sync(replica, with: world.random.pick(routes.hubs(of: replica)), faultPercent: faultPercent)
            } else {
                try people.act(on: replica)
            }
        }
    }

    private func strike(_ replica: Replica, on routes: Routes) throws {
        switch world.random.below(4) {
        case 0:
            routes.changeMainHub(of: replica)
        case 1:
            let seconds = world.random.pick([-3600, 3600, 0, 100_000_000])
            world.note("clock jump", "\(replica.name) \(seconds)")
            replica.clockOffset.with { $0 = seconds * 1_000_000 }
        default:
            try world.random.pick(routes.outposts).strike()
        }
    }

    /// Everybody goes round until a whole pass changes no hub and no store. News needs one pass for each device on its way,
    /// and so does the record of a meeting.
    private func heal(_ routes: Routes) throws {
        world.note("heal")
        func marks() throws -> [Int] {
            try routes.outposts.map { try $0.head } + world.replicas.map { try $0.store.read(\.lastChange) }
        }
        for _ in 0..<2 * world.replicas.count + 2 {
            let before = try marks()
            for replica in world.replicas {
                for hub in routes.hubs(of: replica) { try routes.sync(replica, with: hub, faultPercent: 0) }
            }
            if try marks() == before { return }
        }
        throw Violation("the devices do not fall quiet")
    }

    private func judge(_ routes: Routes, _ people: Surveyors) throws {
        try world.replicas.forEach(people.giveKeys)
        let first = world.replicas[0]
        let export = try first.export()
        for replica in world.replicas {
            try require(replica.export() == export, "\(replica.name)'s export differs:\n\(replica.export())\n\(export)")
            let status = try replica.store.status()
            try require(status.warnings.isEmpty, "\(replica.name) warns: \(status.warnings)")
            try require(status.pending == 0 || !routes.hasMainHub(replica), "\(replica.name) still has pending writes")
            try replica.store.read { snapshot in
                try snapshot.objectsWithWrongColumns { throw Violation("\(replica.name) has derived \($0) wrongly") }
            }
        }
        try people.ledger.requireNoSilentLoss { try people.values(of: $0.id, on: first)?[$0.property]?.string }
        for id in Surveyors.lastingIDs {
            try people.ledger.requireEachAddOnce(in: people.values(of: id, on: first)?["count"]?.integer ?? 0, of: id)
        }
    }
}
