import Oracle
import TidemarkHub
import TidemarkProtocol
import TidemarkSync

/// Watches what the network and the disasters do, for whichever oracle judges the history.
protocol Witness {
    /// Has the hub answer a request that has reached it.
    func answer(_ request: HubRequest, from replica: Replica, by hub: Hub) throws -> HubReply
    /// Has a device store a reply. `incoming` are the reply's objects.
    func store(_ reply: SyncStateMachine.PendingReply, bringing incoming: [WireObject], on replica: Replica) throws
    /// The hub may have taken these objects, and their sender will not learn of it.
    func noteUnansweredPush(of refs: [Ref])
    func noteCopy(of original: Replica, as copy: Replica)
    /// A store has been put back, or the hub if `replica` is nil. With it come all that existed before and after.
    func noteRestore(
        of replica: Replica?, copies: (before: Set<Copy>, after: Set<Copy>),
        entries: (before: Set<Entry>, after: Set<Entry>)
    ) throws
}
