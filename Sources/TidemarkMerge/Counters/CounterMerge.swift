import TidemarkBase

/// What a pull does about totals, once `PullMerge` has merged them by their stamps like any cell.
///
/// A revival stamps totals anew, so the copy with the later stamp may have fewer adds. The fuller copy is then written again.
/// And adds that a delete or an erasure had not seen are lost writes, whose value is the amount that they came to.
package struct CounterMerge {
    package private(set) var merged: ObjectState
    package private(set) var lost: [LostWrite] = []
    private let local: ObjectState
    private let incoming: ObjectState
    /// By name, the totals that this device's pending floor has dropped.
    private var erased: [Bytes: Cell] = [:]

    /// - Parameters:
    ///   - isWithMainHub: Only that hub's copy of a total says which of its adds are pending.
    ///   - mayWrite: Whether this device's rights let it send a property.
    package init(
        local: ObjectState, incoming: ObjectState, merged: ObjectState, replica: UInt64, isWithMainHub: Bool = true,
        mayWrite: (Bytes) -> Bool
    ) {
        self.local = local
        self.incoming = incoming
        self.merged = merged
        for base in local[CellName.floor]?.pending?.bases ?? [] { erased[base.cell.name] = base.cell }
        let names = Set((local.cells + incoming.cells).filter(\.isTotal).map(\.name))
        for name in names.sorted() {
            let hasOwnAdds = local[name]?.isUnsent ?? false
            if hasOwnAdds || mayWrite(CellName.property(of: name)) { keepFullerCopy(of: name, replica: replica) }
            if stillCounts(name) {
                if isWithMainHub { noteWhatHubHas(of: name) }
            } else {
                listOwnAdds(in: name)
                listAddsUnseenHere(in: name)
            }
        }
        rememberErasedTotals()
    }

    private var isGone: Bool { merged.existence == .deleted || merged.existence == .erased }

    private func stillCounts(_ name: Bytes) -> Bool {
        guard !isGone, let total = Total(merged[name]) else { return false }
        return total.counts(in: merged)
    }

    // MARK: Two copies of one total

    private mutating func keepFullerCopy(of name: Bytes, replica: UInt64) {
        guard let winner = merged[name], let mine = local[name], let theirs = incoming[name] else { return }
        // Of two copies with as many adds, the first is taken.
        let copies = [winner, mine, theirs].compactMap { Total($0) }
        guard var fullest = copies.max(by: { $0.latest.number < $1.latest.number }) else { return }
        fullest.revived = copies.map(\.revived).max() ?? 0
        guard fullest != Total(winner), fullest.counts(in: merged),
            let stamp = Stamp(time: 0, replica: replica).raised(above: winner.stamp)
        else { return }
        var cell = Cell(name: name, value: fullest.field.value, stamp: stamp, pending: mine.pending)
        let hasUnsentAdds = mine.isUnsent && fullest.latest != Total(theirs)?.latest
        if !hasUnsentAdds {
            let base = Cell.Base(cell)
            cell.pending = .resend
            cell.pending?.bases = [base]
        }
        merged.set(cell)
    }

    /// A push whose reply was lost has brought some of the pending adds to the hub.
    private mutating func noteWhatHubHas(of name: Bytes) {
        guard var cell = merged[name], cell.pending != nil, let theirs = incoming[name] else { return }
        guard Total(theirs)?.progress.amount(since: cell.acknowledgedTotal) != nil else { return }
        cell.pending?.bases = [Cell.Base(theirs)]
        merged.set(cell)
    }

    // MARK: Adds that meet a delete

    /// Lists this device's pending adds, which the deleter cannot have seen.
    private mutating func listOwnAdds(in name: Bytes) {
        // The adds in a tombstone have met their delete already.
        guard local.existence == .live || local.existence == .unknown else { return }
        guard let cell = local[name], cell.pending != nil, let total = Total(cell), total.counts(in: local) else {
            return
        }
        let hubHasIt = incoming[name]?.isSameWrite(as: cell) ?? false
        guard cell.isUnsent || listsWhatIsInDoubt && !hubHasIt else { return }
        let replaced = Counter(CellName.property(of: name), in: local).replacedPart(of: total)
        list(total.progress.amount(since: cell.acknowledgedTotal, replaced), of: cell)
    }

    /// Lists the hub's adds that this device had not seen when it deleted, erased or created the object.
    private mutating func listAddsUnseenHere(in name: Bytes) {
        guard let cell = incoming[name], let total = Total(cell) else { return }
        let causes = [isGone ? CellName.deleted : CellName.created, CellName.floor].compactMap { local[$0] }
        guard causes.contains(where: { $0.isUnsent || $0.pending != nil && listsWhatIsInDoubt }) else { return }
        // If the hub has this very floor, the reply to its push was lost, and that push may have been forced.
        let hubHasOwnFloor = local[CellName.floor]?.pending != nil && incoming.floor == local.floor
        guard total.counts(in: incoming) || hubHasOwnFloor else { return }
        let replaced = Counter(CellName.property(of: name), in: incoming).replacedPart(of: total)
        let amount = total.progress.amount(since: Total(local[name])?.progress, Total(erased[name])?.progress, replaced)
        guard amount != nil else { return }
        list(amount, of: cell)
        erased[name] = cell
    }

    /// After a hub's restore, nothing says any more what an eraser had seen. See `PullMerge`.
    private var listsWhatIsInDoubt: Bool { merged.existence != .erased }

    private mutating func list(_ amount: Amount?, of cell: Cell) {
        guard let amount, !amount.isZero else { return }
        guard let delete = (isGone ? merged[CellName.deleted] : nil) ?? merged[CellName.floor] else { return }
        let discarded = Cell(name: cell.name, value: amount.json, stamp: cell.stamp)
        lost.append(LostWrite(kind: .deleted, kept: delete, discarded: discarded))
    }

    /// The hub sends them again until it has the floor, and they are judged once.
    private mutating func rememberErasedTotals() {
        guard !erased.isEmpty, var floor = merged[CellName.floor], floor.pending != nil else { return }
        floor.pending?.bases = erased.sorted { $0.key < $1.key }.map { Cell.Base($0.value) }
        merged.set(floor)
    }
}
