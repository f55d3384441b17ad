import Oracle
import TidemarkHub
import TidemarkProtocol
import TidemarkSync

/// Tells the world's `Ledger` what happens between devices that all hold the whole space.
struct LedgerWitness: Witness {
    let world: World

    func answer(_ request: HubRequest, from replica: Replica, by hub: Hub) throws -> HubReply {
        let reply = try hub.answer(request, space: "default")
        if request.isForced { try noteForcedPush(request, from: replica, answeredWith: reply) }
        return reply
    }

    func store(_ reply: SyncStateMachine.PendingReply, bringing incoming: [WireObject], on replica: Replica) throws {
        guard !incoming.isEmpty else { return try reply.store() }
        try replica.store.read { snapshot in
            for object in incoming {
                guard let local = try snapshot.load(object.key) else { continue }
                world.noteCells("\(replica.name) has \(Ref(object.key)): \(local.state.text)")
                try world.noteCells("\(replica.name) gets \(Ref(object.key)): \(try object.state.text)")
                world.ledger.noteMeeting(
                    of: Ref(object.key), on: replica.name, local: Cells(local.state), incoming: Cells(try object.state))
            }
        }
        let before = try replica.lostWrites()
        try reply.store()
        for (number, entry) in try replica.lostWrites().sorted(by: { $0.key < $1.key }) where before[number] == nil {
            world.note("listed", "\(replica.name) \(entry)")
            try world.ledger.noteListed(entry, on: replica.name)
        }
    }

    func noteUnansweredPush(of refs: [Ref]) { world.ledger.noteUnansweredPush(of: refs) }

    func noteCopy(of original: Replica, as copy: Replica) { world.ledger.noteCopiedStore() }

    func noteRestore(
        of replica: Replica?, copies: (before: Set<Copy>, after: Set<Copy>),
        entries: (before: Set<Entry>, after: Set<Entry>)
    ) {
        world.ledger.noteRestore(of: replica?.name, copies: copies, entries: entries)
    }

    private func noteForcedPush(_ request: HubRequest, from replica: Replica, answeredWith reply: HubReply) throws {
        world.note("forced push")
        let pushed = try WireObject.all(in: request.objects)
        for unseen in try WireObject.all(in: reply.objects) {
            for object in pushed where object.key == unseen.key {
                world.ledger.noteForcedPush(
                    of: Cells(try object.state), to: Ref(object.key), by: replica.name, over: Cells(try unseen.state))
            }
        }
    }
}
