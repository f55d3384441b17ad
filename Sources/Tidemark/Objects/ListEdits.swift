/// What has been done to a to-many: its gains, its losses and its moves.
///
/// It holds the changes and never their result, so they can be laid over whatever the source has when the list is read
/// or saved. That is why the edits of two writers merge member by member.
struct ListEdits {
    /// The latest gain or loss of one member.
    struct Change {
        let object: ManagedObject
        let isMember: Bool
        /// Whether the save need not write the link from this side, because the other side does or it is there already.
        let isMirror: Bool
        /// The revision of the list that this change made.
        let revision: Int
    }

    private(set) var changes: [ObjectIdentifier: Change] = [:]
    /// Grows with each edit.
    private(set) var revision: Int = 0
    private var latestMoves: (arrangement: Arrangement<ManagedObject>, revision: Int)?

    /// The members that were added or put last, in that order.
    var addedMembers: [ManagedObject] { inOrderMade.filter(\.isMember).map(\.object) }

    var inOrderMade: [Change] { changes.values.sorted { $0.revision < $1.revision } }

    /// The moves, without the members that have since been removed or put last.
    var arrangement: Arrangement<ManagedObject>? {
        guard let latestMoves else { return nil }
        var arrangement = latestMoves.arrangement
        arrangement.order.removeAll { member in
            guard let change = changes[ObjectIdentifier(member)] else { return false }
            return change.revision > latestMoves.revision
        }
        return arrangement
    }

    /// Records a loss, or a gain, which goes last.
    mutating func note(_ object: ManagedObject, isMember: Bool, isMirror: Bool) {
        revision += 1
        changes[ObjectIdentifier(object)] = Change(
            object: object, isMember: isMember, isMirror: isMirror, revision: revision)
    }

    /// Puts a member last. One that was a member already needs no new link.
    mutating func moveToEnd(_ member: ManagedObject) {
        note(member, isMember: true, isMirror: changes[ObjectIdentifier(member)]?.isMirror ?? true)
    }

    /// Records a new order. The members that were moved before still count as moved.
    mutating func arrange(_ moves: Arrangement<ManagedObject>) {
        revision += 1
        var arrangement = moves
        arrangement.moved.formUnion(latestMoves?.arrangement.moved ?? [])
        latestMoves = (arrangement, revision)
    }

    var isEmpty: Bool { changes.isEmpty && latestMoves == nil }

    /// Forgets the edits up to one revision, which have been saved.
    mutating func removeChanges(through saved: Int) {
        changes = changes.filter { $0.value.revision > saved }
        if let latestMoves, latestMoves.revision <= saved { self.latestMoves = nil }
    }

    /// The same edits of other instances.
    func map(_ twin: (ManagedObject) -> ManagedObject) -> ListEdits {
        var copy = ListEdits()
        copy.revision = revision
        copy.latestMoves = latestMoves.map { ($0.arrangement.map(twin), $0.revision) }
        for change in changes.values {
            let object = twin(change.object)
            copy.changes[ObjectIdentifier(object)] = Change(
                object: object, isMember: change.isMember, isMirror: change.isMirror, revision: change.revision)
        }
        return copy
    }

    /// The members that result when these edits are made to the saved ones.
    func applied(to saved: [ManagedObject]) -> [ManagedObject] {
        let untouched = saved.filter { changes[ObjectIdentifier($0)] == nil }
        let members = untouched + addedMembers
        return arrangement?.applied(to: members) ?? members
    }
}
