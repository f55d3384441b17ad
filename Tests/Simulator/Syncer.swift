import Oracle
import TestSupport
import TidemarkStore
import TidemarkSync

/// Decides how far a device syncs at a time, and heals all at the end.
struct Syncer {
    let world: World
    let network: Network
    /// Has somebody edit an object on a device.
    let edit: (Ref, Replica) throws -> Void

    /// Takes a device a few steps further in its round, or through it.
    func sync(_ replica: Replica, faultPercent: Int) throws {
        if world.hasDaemons { try wakeDaemons(before: replica) }
        let isCrowded = world.random.chance(10)
        for _ in 0..<world.random.pick([1, 2, 40]) {
            if isCrowded { try crowd(replica) }
            guard try network.step(replica, faultPercent: faultPercent) else { break }
        }
    }

    /// The hub answers some long polls, and the device may push without pulling first.
    private func wakeDaemons(before replica: Replica) throws {
        for other in world.replicas where world.random.chance(other === replica ? 60 : 20) {
            try network.answerPoll(of: other)
        }
        if world.random.chance(50) { try network.beginWithPush(on: replica) }
    }

    /// Just before a push arrives, another device edits one of its objects and syncs.
    private func crowd(_ replica: Replica) throws {
        guard replica.flight?.answer == nil, let ref = try network.objectsInFlight(from: replica).first,
            let rival = world.replicas.first(where: { $0 !== replica })
        else { return }
        try edit(ref, rival)
        try network.finishRound(of: rival)
    }

    /// Ends all faults, and syncs until every device has had all that the others have.
    func heal() throws {
        world.note("heal")
        for replica in world.replicas { replica.isPartitioned = false }
        for _ in 0..<3 {
            for replica in world.replicas { try network.finishRound(of: replica) }
        }
    }

    /// Requires that `verify` would find nothing.
    func requireAgreementWithHub(of replica: Replica) throws {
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
