/// Every write of a history, with what its user meant by it and had seen before it.
///
/// It is told what a device held before and after each command. From that it knows which commands came after which, and
/// needs no clock: a stamp is only the label by which it knows a copy of a write again. `Audit` draws the conclusions.
package struct Ledger {
    /// A cell of an object.
    package struct Place: Hashable, Sendable {
        let object: Ref
        let slot: Slot

        package init(_ object: Ref, _ slot: Slot) {
            self.object = object
            self.slot = slot
        }
    }

    /// What one command did to one object.
    struct Act {
        /// The earlier acts on this object that its device knew of.
        let past: Set<Int>
        let before: Cells
        let after: Cells
        let isSeed: Bool
        /// How many times the hub had been restored by then.
        let hubRestores: Int

        var creates: Bool { after.existence == .live && after[.created] != before[.created] && !isSeed }
        var erases: Bool { after[.floor] != before[.floor] }
        var deletes: Bool {
            let marks = after[.deleted] != nil && after[.deleted] != before[.deleted]
            return after.existence.isGone && (marks || before.existence == .live)
        }
    }

    /// A value that a user asked for.
    struct Write {
        let copy: Copy
        let act: Int
    }

    private(set) var acts: [Act] = []
    private(set) var actsByObject: [Ref: [Int]] = [:]
    private(set) var writes: [Write] = []
    /// The acts that made each copy. Two stores with one replica id can make the same.
    private(set) var makers: [Copy: Set<Int>] = [:]
    /// The copy that a user had written, for each that only stamps it anew or is a rule's null in its place.
    private(set) var originals: [Copy: Copy] = [:]
    /// Creates that met while the object existed on both sides, and so count as one.
    private(set) var agreedCreates: [(Copy, Copy)] = []
    /// Every entry that a list has ever had.
    private(set) var everListed: Set<Entry> = []
    /// The acts that each listed value lost to.
    private(set) var overwriters: [Copy: Set<Int>] = [:]
    /// The values of the entries that a person has restored or dismissed.
    private(set) var settled: Set<Copy> = []
    /// The copies and entries of which a restore threw away the last.
    private(set) var thrownAway: Set<Copy> = []
    private(set) var hubRestores: Int = 0
    private(set) var hasBeenRestoredOrCopied: Bool = false
    /// By device, the cells that met in its forced pushes, until it hears of that.
    private(set) var unheard: [String: Set<Copy>] = [:]
    private var listedByDevice: [String: Set<Entry>] = [:]
    /// The objects of pushes whose fate their sender did not learn.
    private var inDoubt: Set<Ref> = []

    package init() {}

    // MARK: Commands

    /// Records a command that has committed.
    package mutating func record(_ command: Command, askedNulls: Set<Place>, from before: Holdings, to after: Holdings)
        throws
    {
        for (ref, cells) in after.sorted(by: { $0.key < $1.key }) where cells != before[ref] {
            let old = before[ref] ?? [:]
            let act = acts.count
            acts.append(
                Act(
                    past: command.isSeed ? [] : knowledge(of: ref, holding: old), before: old, after: cells,
                    isSeed: command.isSeed, hubRestores: hubRestores))
            actsByObject[ref, default: []].append(act)
            for (slot, value) in cells.sorted(by: { $0.key < $1.key }) where value != old[slot] {
                let copy = Copy(object: ref, slot: slot, value: value)
                makers[copy, default: []].insert(act)
                try require(!command.isSeed || old[slot] == nil, "a seed replaced \(ref) \(slot)")
                guard !slot.isMark, !command.isSeed else { continue }
                // An edit that comes with a revival has a later stamp than the revival's.
                let isRevival = old.existence.isGone && cells[.created] != old[.created] && !acts[act].erases
                let isStampedByRevival = isRevival && value.stamp == cells[.created]?.stamp
                let hasNoStampOfItsOwn = old[slot].map { $0.stamp == value.stamp || isStampedByRevival && !$0.isNull }
                let isRulesNull = value.isNull && hasNoStampOfItsOwn ?? false && !askedNulls.contains(Place(ref, slot))
                let isAsked = !isRulesNull || restores(command, copy)
                let isAnew = acts[act].erases || value.json != old[slot]?.json
                if isAsked, isAnew {
                    // What a command writes to an object that it also deletes is not meant to last.
                    if !cells.existence.isGone { writes.append(Write(copy: copy, act: act)) }
                } else if let replaced = old[slot], !acts[act].erases, isRulesNull || isStampedByRevival {
                    let earlier = Copy(object: ref, slot: slot, value: replaced)
                    let original = originals[earlier] ?? earlier
                    let stampsARulesNullAnew = !isRulesNull && original.value.json != value.json
                    originals[copy] = stampsARulesNullAnew ? earlier : original
                }
            }
        }
    }

    private func restores(_ command: Command, _ copy: Copy) -> Bool {
        guard case .restore(let entry?) = command else { return false }
        return entry.discarded.object == copy.object && entry.discarded.slot == copy.slot
    }

    private func knowledge(of ref: Ref, holding cells: Cells) -> Set<Int> {
        var known: Set<Int> = []
        for (slot, value) in cells {
            // Where several acts made one copy, only what all of them knew is sure to have come with it.
            let makers = makers[Copy(object: ref, slot: slot, value: value), default: []].map {
                acts[$0].past.union([$0])
            }
            guard let first = makers.first else { continue }
            known.formUnion(makers.dropFirst().reduce(first) { $0.intersection($1) })
        }
        return known
    }

    package mutating func noteSettled(_ entries: some Sequence<Entry>) { settled.formUnion(entries.map(\.discarded)) }

    // MARK: Syncing

    /// Notes that the hub has merged a device's forced push over cells which the device has yet to hear of.
    package mutating func noteForcedPush(of pushed: Cells, to ref: Ref, by device: String, over cells: Cells) {
        unheard[device, default: []].formUnion(cells.copies(of: ref))
        // Edits meet a tombstone's delete, and a delete meets a live object's create.
        let met = cells.existence.isGone ? pushed : pushed.filter { $0.key == .deleted || $0.key == .floor }
        unheard[device, default: []].formUnion(met.copies(of: ref))
    }

    /// Notes that a device which held `local` has pulled `incoming`.
    package mutating func noteMeeting(of ref: Ref, on device: String, local: Cells, incoming: Cells) {
        unheard[device]?.subtract(incoming.copies(of: ref) + local.copies(of: ref))
        guard local.existence == .live, incoming.existence == .live, let mine = local[.created],
            let theirs = incoming[.created], mine != theirs
        else { return }
        agreedCreates.append(
            (Copy(object: ref, slot: .created, value: mine), Copy(object: ref, slot: .created, value: theirs)))
    }

    /// Notes a new entry of a conflict list, and requires that it is not needless.
    ///
    /// A lost reply, a copy or a restore may add a needless entry, since a device then cannot know what the other had seen.
    package mutating func noteListed(_ entry: Entry, on device: String) throws {
        everListed.insert(entry)
        let slots: [Slot] =
            entry.metDelete ? [.deleted, .floor] : [entry.discarded.slot.isMark ? .created : entry.discarded.slot]
        let winners = slots.flatMap { writers(of: Copy(object: entry.discarded.object, slot: $0, value: entry.kept)) }
        overwriters[entry.discarded, default: []].formUnion(winners)
        let isRepeat = !listedByDevice[device, default: []].insert(entry).inserted
        let copy = entry.discarded
        // A value that a revival stamps anew is known again only by a device that had it in view, and not after an erasure.
        let wasErased = actsByObject[copy.object, default: []].contains { acts[$0].erases }
        let wasInView = winners.allSatisfy { winner in
            guard let value = acts[winner].before[copy.slot], value.json == copy.value.json else { return false }
            let seen = Copy(object: copy.object, slot: copy.slot, value: value)
            return originals[seen] ?? seen == originals[copy]
        }
        // A rule's null under a revival's stamp looks just like a cleared link that nobody has seen.
        let hasOriginalValue = originals[copy]?.value.json == copy.value.json
        let isKnownAgain = wasInView && hasOriginalValue && !wasErased
        let original = originals[copy].flatMap { isKnownAgain || $0.value.stamp == copy.value.stamp ? $0 : nil }
        let losers = makers[original ?? copy, default: []]
        try require(!losers.isEmpty, "nobody wrote what is listed: \(entry)")
        try require(!losers.allSatisfy { acts[$0].isSeed } || originals[copy] != nil, "a seed is listed: \(entry)")
        let keptIsErased = makers[Copy(object: copy.object, slot: copy.slot, value: entry.kept)] == nil
        let areEqual = !copy.slot.isMark && !keptIsErased && copy.value.json == entry.kept.json
        try require(!areEqual, "equal values are listed: \(entry)")
        guard !mayHaveNeedlessEntries(copy.object) else { return }
        try require(!isRepeat, "this is listed twice: \(entry)")

        let wereAtOnce = winners.contains { winner in
            losers.contains { $0 != winner && !acts[winner].past.contains($0) }
        }
        try require(wereAtOnce, "this is listed, although its overwriter had seen it: \(entry)")
    }

    /// The acts that made the value which an entry says was kept. The entry has only its stamp once a floor has erased it.
    private func writers(of kept: Copy) -> Set<Int> {
        if let makers = makers[kept] { return makers }
        guard kept.value.isNull else { return [] }
        let stamped = makers.filter { copy, _ in
            copy.object == kept.object && copy.slot == kept.slot && copy.value.stamp == kept.value.stamp
        }
        return Set(stamped.values.joined())
    }

    func devicesThatListed(_ entry: Entry) -> Int { listedByDevice.values.count { $0.contains(entry) } }

    func mayHaveNeedlessEntries(_ ref: Ref) -> Bool { hasBeenRestoredOrCopied || inDoubt.contains(ref) }

    package mutating func noteUnansweredPush(of refs: [Ref]) { inDoubt.formUnion(refs) }

    // MARK: Copies and restores

    package mutating func noteCopiedStore() { hasBeenRestoredOrCopied = true }

    /// Notes what all stores, conflict lists and the hub held before and after one of them was put back. `device` is nil
    /// for the hub.
    package mutating func noteRestore(
        of device: String?, copies: (before: Set<Copy>, after: Set<Copy>),
        entries: (before: Set<Entry>, after: Set<Entry>)
    ) {
        hasBeenRestoredOrCopied = true
        if let device {
            // The reply to its forced push would have become entries of this store.
            thrownAway.formUnion(unheard.removeValue(forKey: device) ?? [])
        } else {
            hubRestores += 1
        }
        thrownAway.formUnion(copies.before.subtracting(copies.after))
        thrownAway.formUnion(entries.before.subtracting(entries.after).map(\.discarded))
    }
}
