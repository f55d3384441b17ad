import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkRoles

/// Where a pulled state comes from, which decides how lost writes are found.
package enum PullSource: Sendable {
    /// The only hub that the store has ever had. What is pending is then just what others cannot have seen.
    case onlyHub
    case mainHub
    case sideHub
}

/// What a hub's state of one object makes of the store's. It writes nothing.
///
/// First the last writer wins each cell. Then each kind of `MergeStrategy` has its say, which is where a new one would go.
struct ObjectPull {
    private(set) var merged: ObjectState
    private(set) var lost: [LostWrite] = []

    private let sealer: Sealer

    init(
        of object: StoredObject, incoming: ObjectState, from source: PullSource, clock: WriteClock, rights: Rights,
        sealer: Sealer
    ) {
        self.sealer = sealer
        let local = object.state
        if source == .sideHub {
            merged = local.carrying(incoming)
        } else {
            let cells = PullMerge(local: local, incoming: incoming)
            merged = cells.merged
            lost = cells.lost
        }
        let hasCompanions = local.hasCompanions || incoming.hasCompanions
        if hasCompanions { mergeCounters(of: object, with: incoming, from: source, clock: clock, rights: rights) }
        if source != .onlyHub, !local.hasSameWrites(as: incoming) {
            lost = Meeting(local: local, incoming: incoming, merged: merged, isWithMainHub: source == .mainHub).lost
        }
        if hasCompanions { mergeTexts(of: object, with: incoming, clock: clock) }
        lost = lost.filter { !$0.isOnlyResealing(for: local) && !isSameUnderTwoKeys($0, of: object.key) }
        // A restored hub merely has the model that was published before the one which is sent to it again.
        if object.key == .publishedModel { lost.removeAll { $0.kept.pending?.isResend == true } }
        if rights.isUnrestricted { recordMeeting(of: local, with: incoming, from: source) }
    }

    private mutating func mergeCounters(
        of object: StoredObject, with incoming: ObjectState, from source: PullSource, clock: WriteClock, rights: Rights
    ) {
        let counters = CounterMerge(
            local: object.state, incoming: incoming, merged: merged, replica: clock.replica,
            isWithMainHub: source != .sideHub
        ) { property in
            let isPermitted = rights.permits(for: object.key.entity).contains { $0.rule.allowsWriting(property) }
            return rights.isUnrestricted || isPermitted
        }
        merged = counters.merged
        if source == .onlyHub { lost += counters.lost }
    }

    private mutating func mergeTexts(of object: StoredObject, with incoming: ObjectState, clock: WriteClock) {
        let texts = ThreeWayMerge(local: object.state, incoming: incoming, merged: merged, at: clock.newObjectStamp) {
            [sealer] name, mine, theirs, base in
            guard let attribute = object.entity?.property(originallyNamed: name), let strategy = attribute.spec.merge
            else { return nil }
            guard attribute.isSealed else { return strategy.merging(mine, with: theirs, from: base) }
            let plain = [mine, theirs, base].map { sealer.shown($0, in: name, of: object.key) }
            guard !plain.contains(where: SealedValue.mayBe) else { return nil }
            return strategy.merging(plain[0], with: plain[1], from: plain[2]).flatMap {
                sealer.sealed($0, in: name, of: object.key)
            }
        }
        merged = texts.merged
        lost.removeAll { $0.kind == .overwritten && texts.settled.contains($0.discarded.name) }
    }

    private func isSameUnderTwoKeys(_ write: LostWrite, of key: ObjectKey) -> Bool {
        guard write.kind == .overwritten, !write.discarded.isMark else { return false }
        let name = write.discarded.name
        return sealer.shown(write.kept.value, in: name, of: key)
            == sealer.shown(write.discarded.value, in: name, of: key)
    }

    /// Records the writes that the merge has discarded, so that no other device lists them again.
    private mutating func recordMeeting(of local: ObjectState, with incoming: ObjectState, from source: PullSource) {
        guard source != .onlyHub || merged.hasPendingCells else { return }
        var seen = SeenWrites(in: incoming)
        // With one hub, a write that has lost here has reached nobody else, unless that was before a restore.
        let mayBeKnown =
            source != .onlyHub
            ? local.cells : local.cells.filter { $0.isRecordOfSeenWrites || $0.pending?.isResend == true }
        seen.formUnion(SeenWrites(in: ObjectState(cells: mayBeKnown)))
        merged.record(seen)
    }
}
