import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkRoles

/// What the hub's state of one object makes of the store's. It writes nothing.
///
/// First the last writer wins each cell. Then each kind of `MergeStrategy` has its say, which is where a new one would go.
struct ObjectPull {
    private(set) var merged: ObjectState
    private(set) var lost: [LostWrite]

    init(of object: StoredObject, incoming: ObjectState, clock: WriteClock, rights: Rights) {
        let local = object.state
        let cells = PullMerge(local: local, incoming: incoming)
        merged = cells.merged
        lost = cells.lost
        guard local.hasCompanions || incoming.hasCompanions else { return }

        let counters = CounterMerge(local: local, incoming: incoming, merged: merged, replica: clock.replica) {
            property in
            let isPermitted = rights.permits(for: object.key.entity).contains { $0.rule.allowsWriting(property) }
            return rights.isUnrestricted || isPermitted
        }
        let texts = ThreeWayMerge(local: local, incoming: incoming, merged: counters.merged, at: clock.newObjectStamp) {
            object.entity?.property(originallyNamed: $0)?.spec.merge
        }
        merged = texts.merged
        lost.removeAll { $0.kind == .overwritten && texts.settled.contains($0.discarded.name) }
        lost += counters.lost
    }
}
