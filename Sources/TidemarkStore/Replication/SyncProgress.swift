import TidemarkMerge

/// How far a replica has come in its hub's commit order.
///
/// It is stored in the same transaction as the objects that a reply brought, so it never claims more than the store has.
package struct SyncProgress: Equatable, Sendable {
    private static let maxOwnRanges: Int = 64

    /// Grows whenever the replica starts over, so that the answer to an earlier request is not applied.
    package var epoch: Int = 0
    /// Everything up to this position has been pulled, or was this replica's own push.
    package var cursor: Int = 0
    /// The latest cursor that was also the hub's head. Only then has every earlier version been seen or superseded.
    package var caughtUpAt: Int = 0
    /// After a hub's restore: what it holds up to this position was seen before, so it is no conflict.
    package var seenThrough: Int = 0
    /// The highest head that a page or a push has named, then ever sparser earlier ones, to find what a restored hub kept.
    package var checkpoints: [Checkpoint] = []
    /// Positions past the cursor that this replica's own pushes took, and that it need not pull.
    package var ownRanges: [ClosedRange<Int>] = []

    /// The hub's head when it last answered.
    package var head: Int = 0

    /// The cursor as far as companion cells go. It is behind after release 1 has pulled, since a hub leaves them out for that.
    package var companionsThrough: Int = 0

    package init() {}

    /// How much of what the hub had when this replica fell behind has been pulled, while some is left.
    package var pulledShare: Double? {
        guard head > cursor else { return nil }
        let start = min(caughtUpAt, cursor)
        return Double(cursor - start) / Double(head - start)
    }

    /// Where the next pull must stop, if short of the head.
    package var pullLimit: Int? {
        let beforeOwnPush = ownRanges.first.map { $0.lowerBound - 1 }
        // A page must not mix what was seen before a restore with what was not.
        guard cursor < seenThrough else { return beforeOwnPush }
        return min(seenThrough, beforeOwnPush ?? .max)
    }

    /// Notes that a page reached a checkpoint.
    ///
    /// The head must be proved from now on too. A page skips the versions that later ones have superseded, and a hub that
    /// is restored to before the head has those again, behind the cursor.
    package mutating func pulled(through checkpoint: Checkpoint, head: Checkpoint) {
        moveCursor(to: checkpoint.position)
        remember(checkpoint)
        advance(proving: head)
    }

    /// Notes that a push took the positions after `previousHead`, up to `head`.
    package mutating func pushed(after previousHead: Int, head: Checkpoint) {
        if head.position > previousHead, ownRanges.count < Self.maxOwnRanges {
            ownRanges.append(previousHead + 1...head.position)
        }
        advance(proving: head)
    }

    /// Notes that objects were read out of turn as of this head, which must therefore be proved from now on.
    package mutating func fetched(at head: Checkpoint) { advance(proving: head) }

    /// Starts again with a hub that shares this replica's history only up to the position `known`.
    package mutating func startOver(known: Int) {
        let seenBeforeRestore = min(known, max(caughtUpAt, seenThrough))
        pullFromStart(head: 0)
        seenThrough = seenBeforeRestore
        checkpoints.removeAll { $0.position > known }
    }

    /// Goes back to the start of the same hub, for a scope that may hold what earlier pages left out.
    ///
    /// What was seen before a restore was seen in another scope, so no position counts as seen any more.
    package mutating func pullFromStart(head: Int) {
        seenThrough = 0
        epoch += 1
        cursor = 0
        companionsThrough = 0
        caughtUpAt = 0
        ownRanges = []
        self.head = head
    }

    private mutating func moveCursor(to position: Int) {
        let hasAllCompanions = companionsThrough >= cursor
        cursor = max(cursor, position)
        if hasAllCompanions { companionsThrough = cursor }
    }

    /// Moves the cursor over this replica's own pushes that follow it, and remembers the hub's head.
    private mutating func advance(proving checkpoint: Checkpoint) {
        head = checkpoint.position
        while let own = ownRanges.first, own.lowerBound <= cursor + 1 {
            moveCursor(to: ownRanges.removeFirst().upperBound)
        }
        if cursor >= head { caughtUpAt = cursor }
        remember(checkpoint)
    }

    /// Of the earlier checkpoints it keeps the oldest for each power of two of distance, so there are fewer than 64.
    private mutating func remember(_ checkpoint: Checkpoint) {
        guard checkpoint.position > checkpoints.first?.position ?? 0 else { return }
        var byMagnitude: [Int: Checkpoint] = [:]
        for earlier in checkpoints {
            let distance = checkpoint.position - earlier.position
            byMagnitude[distance.leadingZeroBitCount] = earlier
        }
        checkpoints = [checkpoint] + byMagnitude.values.sorted { $0.position > $1.position }
    }
}
