import Oracle
import TidemarkBase
import TidemarkProtocol
import TidemarkSync

/// Says which hubs each device visits, and runs its exchanges with them amid faults.
final class Routes {
    let outposts: [Outpost]
    /// What may happen while a message is on its way to a hub.
    var meanwhile: (Outpost, Replica) throws -> Void = { _, _ in }
    /// Called whenever a device may have stored a reply.
    var afterStoring: (Replica) throws -> Void = { _ in }

    private let world: World
    private var visited: [String: [Outpost]] = [:]
    private var devicesWithUnansweredPush: Set<String> = []
    private var mainHubs: [String: Outpost] = [:]
    /// A daemon keeps one for each address, also while the hub behind it changes.
    private var sideSyncs: [String: SideSync] = [:]

    init(in world: World) throws {
        self.world = world
        let all = [("home", "home"), ("camp", "camp"), ("red", "stick"), ("blue", "stick")]
        outposts = try all.prefix(2 + world.random.below(3)).map { try Outpost($0.0, at: $0.1, in: world) }
    }

    /// Each device shares a hub with the one before, so all are connected. Further visits make loops.
    func plan() {
        var previous = outposts[0]
        for replica in world.replicas {
            let next = world.random.pick(outposts)
            let hubs = outposts.filter { $0 === previous || $0 === next || world.random.chance(30) }
            visited[replica.name] = hubs
            mainHubs[replica.name] = hubs.first { $0 === outposts[0] }
            world.note("route", "\(replica.name) \(hubs.map(\.name))")
            previous = next
        }
    }

    func hubs(of replica: Replica) -> [Outpost] { visited[replica.name, default: []] }

    func hasMainHub(_ replica: Replica) -> Bool { mainHubs[replica.name] != nil }

    /// A device that has only ever had one hub goes by what is pending, which a lost reply or a restore leaves in doubt.
    /// `docs/merging.md` allows it a needless entry then. No other device is allowed one.
    func isInDoubt(_ replica: Replica) throws -> Bool {
        guard try !replica.store.read(\.roams) else { return false }
        return devicesWithUnansweredPush.contains(replica.name) || mainHubs[replica.name]?.hasLostCommits == true
    }

    func changeMainHub(of replica: Replica) {
        let served = hubs(of: replica).filter { $0.address.url != "stick" }
        guard !served.isEmpty else { return }
        let hub = world.random.pick(served)
        world.note("main hub changed", "\(replica.name) \(hub.name)")
        mainHubs[replica.name] = hub
    }

    /// Returns whether the exchange ran to its end.
    @discardableResult
    func sync(_ replica: Replica, with hub: Outpost, faultPercent: Int) throws -> Bool {
        let isMain = mainHubs[replica.name] === hub
        world.note(isMain ? "main sync" : "side sync", "\(replica.name) \(hub.name)")
        replica.isInRound = true
        defer { replica.isInRound = false }
        let fault =
            try isMain
            ? runMain(replica, with: hub, faultPercent: faultPercent)
            : runSide(replica, with: hub, faultPercent: faultPercent)
        try afterStoring(replica)
        if let fault { try require(faultPercent > 0, "\(replica.name) cannot sync with \(hub.name): \(fault.reason)") }
        return fault == nil
    }

    private func runMain(_ replica: Replica, with hub: Outpost, faultPercent: Int) throws -> SyncFault? {
        let machine = SyncStateMachine(
            store: replica.store, address: hub.address, pageBytes: pageBytes(),
            minObjectsToReconcile: minObjectsToReconcile())
        do {
            try machine.begin()
            while let message = try machine.nextMessage() {
                let answer = try deliver(
                    message.body, as: message.request.operation, from: replica, to: hub, faultPercent: faultPercent)
                try machine.receive(answer, for: message).store()
            }
            return try machine.conclude()
        } catch let fault as SyncFault {
            return try machine.conclude(interruptedBy: fault)
        }
    }

    private func runSide(_ replica: Replica, with hub: Outpost, faultPercent: Int) throws -> SyncFault? {
        let name = "\(replica.name) \(hub.address.url)"
        let running = world.random.chance(50) ? sideSyncs[name] : nil
        let sync =
            running
            ?? SideSync(
                store: replica.store, address: hub.address, pageBytes: pageBytes(),
                minObjectsToReconcile: minObjectsToReconcile())
        sideSyncs[name] = sync
        do {
            return try sync.run { [unowned self, unowned replica] path, body in
                guard
                    let operation = path.split(separator: "/").last.flatMap({
                        HubRequest.Operation(rawValue: String($0))
                    })
                else {
                    throw Violation("\(path) is no route")
                }
                return try deliver(body, as: operation, from: replica, to: hub, faultPercent: faultPercent).get()
            }
        } catch let fault as SyncFault {
            return fault
        }
    }

    private func pageBytes() -> Int { world.random.pick([1, 600, Wire.pageBytes]) }
    private func minObjectsToReconcile() -> Int { world.random.pick([1, 1000]) }

    private func deliver(
        _ body: Bytes, as operation: HubRequest.Operation, from replica: Replica, to hub: Outpost, faultPercent: Int
    ) throws
        -> Result<HubResponse, SyncFault>
    {
        let request = try HubRequest(operation, decoding: body)
        if operation == .digest { world.count("digest") }
        try afterStoring(replica)
        try world.noteCells(
            "\(operation) from \(request.cursor) \(WireObject.all(in: request.objects).map { "\($0.key.id) \(Cells(try $0.state).text)" })"
        )
        if world.random.chance(faultPercent) { try meanwhile(hub, replica) }
        guard world.random.chance(faultPercent / 2) else {
            let response = try hub.answer(request)
            if world.random.chance(faultPercent) { try meanwhile(hub, replica) }
            return .success(response)
        }
        let arrives = world.random.chance(70)
        world.note(arrives ? "lost reply" : "lost request", "\(replica.name) \(operation)")
        if arrives, operation == .push { devicesWithUnansweredPush.insert(replica.name) }
        if arrives { _ = try hub.answer(request) }
        return .failure(SyncFault(.cut, "lost"))
    }
}
