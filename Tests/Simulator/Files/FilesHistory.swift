import Oracle
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkMerge
import TidemarkStore
import TidemarkSync

/// One run in which files are attached, moved, cached and collected amid faults, judged by a `FileAudit`.
struct FilesHistory: SimulatedHistory {
    let world: World
    private let witness: FilesWitness
    private let network: Network
    private let fileNetwork: FileNetwork
    private let people: Photographers
    private let disasters: Disasters
    private let syncer: Syncer

    init(seed: Int, logsCells: Bool) {
        world = World(seed: seed, logsCells: logsCells)
        witness = FilesWitness(in: world)
        network = Network(in: world, watchedBy: witness)
        fileNetwork = FileNetwork(in: world, watchedBy: witness)
        let people = Photographers(in: world, witness: witness, network: fileNetwork)
        self.people = people
        disasters = Disasters(world: world, network: network)
        syncer = Syncer(world: world, network: network) { try people.act(on: $1, id: $0.id) }
    }

    func run() throws {
        try setUp()
        let faultPercent = world.random.pick([0, 10, 30])
        let disasterPercent = world.random.pick([0, 0, 5, 12])
        witness.audit.isCalm = disasterPercent == 0
        for _ in 0..<50 + world.random.below(80) {
            let replica = world.random.pick(world.replicas)
            if world.random.chance(disasterPercent) {
                try disasters.strike(replica)
            } else {
                try work(on: replica, faultPercent: faultPercent)
            }
            try witness.look(at: replica)
        }
        try heal()
        try judge()
        try requireThatNothingIsLeftOver()
    }

    private func setUp() throws {
        try world.startEmptyHub()
        let hasTills = world.random.chance(35)
        for number in 0..<2 + world.random.below(2) {
            let replica = try world.addReplica()
            if world.random.chance(40) { witness.onDemand.insert(replica.name) }
            if hasTills, number > 0 { try witness.makeTill(of: replica, in: Photographers.shops[number - 1]) }
            if world.random.chance(75) { try network.finishRound(of: replica) }
        }
        world.note("devices", "on demand \(witness.onDemand.sorted()), tills \(witness.grants.keys.sorted())")
    }

    private func goal(of replica: Replica) -> FileSync.Goal {
        witness.onDemand.contains(replica.name) ? .sending : .sendingAndFetching
    }

    private func work(on replica: Replica, faultPercent: Int) throws {
        switch world.random.below(100) {
        case 0..<27:
            try syncer.sync(replica, faultPercent: faultPercent)
        case 27..<54:
            for _ in 0..<world.random.pick([1, 2, 7, 90]) {
                guard try fileNetwork.step(replica, toward: goal(of: replica), faultPercent: faultPercent) else {
                    break
                }
            }
        case 54..<59:
            try pass(hours: world.random.pick([1, 23, 25, 80, 800]))
        case 59..<64:
            try collectOnHub()
        case 64..<71:
            try tidy(replica)
        default:
            try people.act(on: replica, faultPercent: faultPercent)
        }
    }

    private func pass(hours: Int) throws {
        world.note("hours pass", "\(hours)")
        world.clock.advance(seconds: hours * 3600)
        try witness.lookAtHub()
        try world.replicas.forEach(witness.look)
    }

    private func collectOnHub() throws {
        world.note("the hub collects")
        try FileHub(of: witness.hub).collection(of: "default").run()
        try witness.lookAtHub()
    }

    private func tidy(_ replica: Replica) throws {
        world.note("tidy", replica.name)
        var configuration = SyncConfiguration()
        configuration.fetchesFilesOnDemand = witness.onDemand.contains(replica.name)
        configuration.fileCacheBytes = world.random.pick([0, 40_000])
        try configuration.tidyFiles(of: replica.store)
        try witness.look(at: replica)
    }

    /// Objects and files take turns, since a reference must arrive before its file, and a file before its object may leave.
    private func heal() throws {
        for _ in 0..<3 {
            try syncer.heal()
            for replica in world.replicas {
                try fileNetwork.finishPass(of: replica, toward: goal(of: replica))
                if try replica.container.discardRefusedChanges() > 0 { world.note("discard", replica.name) }
            }
        }
    }

    private func judge() throws {
        // A new device gets every file from the hub alone.
        let newcomer = try world.addReplica()
        try network.finishRound(of: newcomer)
        try fileNetwork.finishPass(of: newcomer, toward: .sendingAndFetching)
        let excused = try witness.audit.audit(hub: witness.viewOfHub(), devices: world.replicas.map(witness.view))
        if !excused.isEmpty { world.count("excused loss") }
        for replica in world.replicas {
            try witness.look(at: replica)
            try requireAllSent(from: replica)
            try require(
                FileCheck(in: replica.store).objectsWithWrongIndex().isEmpty, "\(replica.name) has a wrong index")
            for reference in try shownReferences(of: replica) where !excused.contains(reference.hash) {
                if goal(of: replica) == .sending {
                    try fileNetwork.finishPass(of: replica, toward: .fetching(reference.content))
                }
                try require(
                    replica.container.files.contains(reference), "\(replica.name) lacks \(reference.content.short)")
                try people.requireRightBytes(of: reference, on: replica)
            }
        }
    }

    /// A till keeps the objects that a restored hub lacks and its role may not send again, even outside its scope. Their files
    /// may be unsent, or not for it to fetch.
    private func heldBackObjects(of replica: Replica) throws -> Set<ObjectKey> {
        try replica.store.read { Set(try $0.refusedKeys(of: .forbiddenResend, limit: 100).map { $0.detached() }) }
    }

    private func requireAllSent(from replica: Replica) throws {
        let states = try replica.states()
        let heldBack = try heldBackObjects(of: replica).flatMap {
            FileHash.all(in: states[$0]?.pendingPart.encoded ?? "")
        }
        for file in try replica.store.read({ try UnsentFiles(in: $0)?.all() ?? [] }) {
            try require(heldBack.contains(file.hash), "\(replica.name) has not sent \(file.hash.short)")
        }
    }

    private func shownReferences(of replica: Replica) throws -> [FileReference] {
        let heldBack = Set(try heldBackObjects(of: replica).map(\.id.string))
        let objects = try replica.export().split(separator: "\n").map { try JSONValue(parsing: String($0)) }
        return objects.filter { !heldBack.contains($0["id"]?.string ?? "") }.flatMap { object in
            (object["values"]?.members ?? []).compactMap { FileReference($0.value) }
        }
    }

    /// Ten years on, whatever the clocks have said, nobody keeps a file or a chunk that nothing refers to.
    private func requireThatNothingIsLeftOver() throws {
        try pass(hours: 87_600)
        try collectOnHub()
        let hub = try witness.viewOfHub()
        try require(hub.files.isSubset(of: hub.referred), "the hub keeps a file that nothing refers to")
        let strays = "SELECT count(*) FROM tidemark_chunks WHERE content NOT IN (SELECT content FROM tidemark_files)"
        try require(witness.storage.database.read { try $0.integer(strays) } == 0, "the hub keeps an abandoned upload")
        for replica in world.replicas {
            try tidy(replica)
            let view = try witness.view(of: replica)
            try require(
                view.files.isSubset(of: view.referred.union(view.listed)),
                "\(replica.name) keeps a file that nothing refers to")
        }
    }
}
