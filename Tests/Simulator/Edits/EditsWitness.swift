import Oracle
import TidemarkHub
import TidemarkProtocol
import TidemarkSync

/// Tells a `TokenLedger` what happens between the devices.
final class EditsWitness: Witness {
    var ledger: TokenLedger = TokenLedger()
    /// Whether anything has happened after which a device may not know what the other had seen.
    private(set) var hasDoubts: Bool = false
    private let world: World

    init(in world: World) { self.world = world }

    func answer(_ request: HubRequest, from replica: Replica, by hub: Hub) throws -> HubReply {
        let reply = try hub.answer(request, space: "default")
        guard request.isForced, !reply.objects.isEmpty else { return reply }
        world.note("forced push")
        hasDoubts = true
        let met = try WireObject.all(in: reply.objects) + WireObject.all(in: request.objects)
        try ledger.noteForcedPush(
            by: replica.name, meeting: met.flatMap { Cells(try $0.state).copies(of: Ref($0.key)) })
        return reply
    }

    func store(_ reply: SyncStateMachine.PendingReply, bringing incoming: [WireObject], on replica: Replica) throws {
        for object in incoming {
            try world.noteCells("\(replica.name) gets \(Ref(object.key)): \(try object.state.text)")
        }
        let before = incoming.isEmpty ? [:] : try replica.lostWrites()
        try reply.store()
        if try !replica.store.read({ try $0.hasPending() }) { ledger.noteCaughtUp(replica.name) }
        guard !incoming.isEmpty else { return }
        try world.noteCells(replica.textOfStates)
        for (number, entry) in try replica.lostWrites().sorted(by: { $0.key < $1.key }) where before[number] == nil {
            world.note("listed", "\(replica.name) \(entry)")
            try ledger.noteListed(entry)
        }
    }

    func noteUnansweredPush(of refs: [Ref]) { hasDoubts = hasDoubts || !refs.isEmpty }
    func noteCopy(of original: Replica, as copy: Replica) { hasDoubts = true }

    func noteRestore(
        of replica: Replica?, copies: (before: Set<Copy>, after: Set<Copy>),
        entries: (before: Set<Entry>, after: Set<Entry>)
    ) throws {
        hasDoubts = true
        try ledger.noteRestore(of: replica?.name, before: copies.before, after: copies.after)
    }
}
