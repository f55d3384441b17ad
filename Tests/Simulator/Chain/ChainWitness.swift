import Oracle
import TidemarkHub
import TidemarkProtocol
import TidemarkSync

/// Has every exchange of a chain inspected, and tells the chain's ledger what the devices list and what restores throw away.
final class ChainWitness: Witness {
    private let chain: Chain
    /// The devices whose reply is still on its way from a hub that has since been put back.
    private var answeredByLostHub: Set<String> = []

    init(of chain: Chain) { self.chain = chain }

    func answer(_ request: HubRequest, from replica: Replica, by hub: Hub) throws -> HubReply {
        try Exchange(request, from: replica.name, with: hub, in: chain).reply
    }

    func store(_ reply: SyncStateMachine.PendingReply, bringing incoming: [WireObject], on replica: Replica) throws {
        let world = chain.world
        for object in incoming {
            try world.noteCells("\(replica.name) gets \(Ref(object.key)): \(try object.state.text)")
        }
        let mayEvictLastCopies = answeredByLostHub.remove(replica.name) != nil
        let before = mayEvictLastCopies ? try replica.holdings() : [:]
        try reply.store()
        if mayEvictLastCopies {
            let after = try replica.holdings()
            for (ref, cells) in before where after[ref] == nil { chain.ledger.settle(cells.copies(of: ref)) }
        }
        if !incoming.isEmpty { chain.ledger.noteListed(try replica.lostWrites().values) }
        try world.noteCells(replica.textOfStates)
    }

    func noteUnansweredPush(of refs: [Ref]) {}

    /// A copy of a store has its token too.
    func noteCopy(of original: Replica, as copy: Replica) { chain.tokens[copy.name] = chain.tokens[original.name] }

    func noteRestore(
        of replica: Replica?, copies: (before: Set<Copy>, after: Set<Copy>),
        entries: (before: Set<Entry>, after: Set<Entry>)
    ) throws {
        chain.ledger.settle(copies.before.subtracting(copies.after))
        chain.undisturbed = [:]
        guard replica == nil else { return }
        chain.ledger.noteRestoredHub()
        let answered = chain.world.replicas.filter { $0.flight?.answer != nil || $0.poll?.answer != nil }
        answeredByLostHub = Set(answered.map(\.name))
        // Its operator applies the present rules again.
        try chain.apply(chain.rules)
        try chain.lookAtHub()
    }
}
