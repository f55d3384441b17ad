import Oracle
import TestSupport
import TidemarkBase
import TidemarkHub
import TidemarkMerge
import TidemarkProtocol

/// A stolen till. It has a role's token and no store, and sends whatever a hub will read: any cells of any object, with any
/// stamps, cursors and claims.
struct Liar {
    static let name: String = "liar"

    private static let replicaID: UInt64 = 666

    let chain: Chain

    private var world: World { chain.world }

    func strike() throws {
        let greeting = try send(HubRequest(.wait, cursor: 0, checkpoints: [])).reply
        let cursor = world.random.chance(70) ? greeting.head.position : world.random.below(greeting.head.position + 1)
        func request(_ operation: HubRequest.Operation) -> HubRequest {
            var request = HubRequest(operation, cursor: cursor, checkpoints: [greeting.head])
            let past = Instant(microseconds: greeting.time.microseconds - world.random.pick([0, 400]) * 86_400_000_000)
            request.scope = ScopeClaim(rightsVersion: greeting.rights?.version, asOf: past)
            return request
        }
        world.note("lie")
        if world.random.chance(70) {
            try push(request(.push), head: greeting.head.position)
        } else if world.random.chance(50) {
            var pull = request(.pull)
            pull.cursor = 0
            try send(pull)
        } else {
            var digest = request(.digest)
            digest.ranges = [""]
            digest.splitDigits = world.random.pick([nil, 0])
            try send(digest)
        }
    }

    private func push(_ given: HubRequest, head: Int) throws {
        let entity = world.random.pick(world.schema.entities).name
        let key = ObjectKey(entity: Bytes(entity), id: Bytes(world.random.pick(["a", "b", "c"])))
        let state = forgedState()
        guard !state.cells.isEmpty else { return }
        world.noteCells("the liar pushes \(Ref(key)): \(state.text)")
        var objects: [UInt8] = []
        objects.append(object: key, encodedState: state.encoded)
        var request = given
        request.objects = Bytes(objects)
        request.isForced = world.random.chance(40)
        request.released = world.random.chance(30) ? Array(0...head) : []
        let unpulled = try send(request).reply.notes.unpulled
        guard let version = unpulled.first else { return }
        request.seen = [PlacedVersion(index: 0, position: version.position)]
        try send(request)
    }

    private func forgedState() -> ObjectState {
        let now = world.clock.environment().now().microseconds
        func stamp() -> Stamp {
            let time = now + world.random.pick([-40_000_000, -100_000, 0, 0, 0, 1000, 50_000])
            return Stamp(time: UInt64(time), replica: Self.replicaID)
        }
        let values: [(name: Bytes, value: String, percent: Int)] = [
            ("at", chain.anyDate(), 15), ("shop", "\"\(world.random.pick(Chain.shops))\"", 45),
            ("u", "\(world.random.below(3))", 25), ("x", "\(9000 + world.random.below(1000))", 50),
            ("y", "\(9000 + world.random.below(1000))", 30),
            (CellName.created, "", 45), (CellName.deleted, "", 15), (CellName.floor, "", 15),
        ]
        var state = ObjectState()
        for (name, value, percent) in values where world.random.chance(percent) {
            state.cells.append(Cell(name: name, value: Bytes(value), stamp: stamp()))
        }
        state.dropErasedCells()
        return state
    }

    @discardableResult
    private func send(_ request: HubRequest) throws -> Exchange {
        let hub = Hub(storage: try chain.storage, environment: world.clock.environment(offset: world.hubClockOffset))
        let exchange = try Exchange(request, from: Self.name, with: hub, in: chain)
        for ref in exchange.changedObjects {
            world.count("lie that its role allows")
            chain.ledger.noteKnowingChange(of: ref, from: exchange.cellsBefore(of: ref), to: chain.hub[ref] ?? [:])
        }
        return exchange
    }
}
