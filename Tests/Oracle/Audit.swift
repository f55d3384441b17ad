/// Holds the end of a history against its ledger: whatever a user meant still stands, or someone who had seen it changed
/// it, or it is listed.
///
/// Anything else is a loss, apart from the four cases of `Excuse`. Each of those is a limit that `docs/merging.md` states.
package struct Audit {
    package enum Excuse: String, Sendable {
        /// A restore threw away its last copy, the entry that listed it, or the store whose forced push had yet to.
        case thrownAway = "thrown away by a restore"
        /// It was listed, or the hub kept it for a forced push to list, and a later erasure of its object cleared that.
        case entryErased = "entry erased"
        /// It met an erasure after the hub was restored, when nothing said any more what the eraser had seen.
        case erasedAfterRestore = "erased after a restore"
        /// It cleared a link that another device had set and a delete rule had then nulled. The two nulls were equal.
        case joinedRulesNull = "joined a rule's null"
    }

    private let ledger: Ledger
    private let final: Holdings
    private let entries: [Entry]
    /// The values that a list has now, or had until a person settled them.
    private let listed: [Ref: [Copy]]

    /// `final` is what every store holds once all have synced, and `entries` are those of all their lists.
    package init(of ledger: Ledger, final: Holdings, entries: [Entry]) {
        self.ledger = ledger
        self.final = final
        self.entries = entries
        listed = Dictionary(grouping: entries.map(\.discarded) + ledger.settled, by: \.object)
    }

    /// Throws at the first loss. Returns the excuses that it needed.
    package func run() throws -> [Excuse] {
        var excuses: [Excuse] = []
        func requireExcuse(for copy: Copy, by act: Int) throws {
            guard let excuse = excuse(for: copy, by: act) else {
                throw Violation("this was lost silently: \(copy), given \(final[copy.object]?.text ?? "nothing")")
            }
            excuses.append(excuse)
        }
        for write in ledger.writes where !isAccountedFor(write) { try requireExcuse(for: write.copy, by: write.act) }
        for (ref, numbers) in ledger.actsByObject.sorted(by: { $0.key < $1.key }) {
            for number in numbers {
                let act = ledger.acts[number]
                if act.creates, let mark = act.after[.created],
                    case let copy = Copy(object: ref, slot: .created, value: mark), !isCreateAccountedFor(copy)
                {
                    try requireExcuse(for: copy, by: number)
                }
                let slot: Slot = act.after[.deleted] == nil ? .floor : .deleted
                if act.deletes, let mark = act.after[slot], !isDeleteAccountedFor(number, of: ref) {
                    try requireExcuse(for: Copy(object: ref, slot: slot, value: mark), by: number)
                }
            }
            try requireNothingStale(in: ref)
        }
        try entries.forEach(requireNeeded)
        return excuses
    }

    /// The acts on an object that this one had not seen, itself among them.
    private func actsUnseen(by number: Int, on ref: Ref) -> [Ledger.Act] {
        let past = ledger.acts[number].past
        return ledger.actsByObject[ref, default: []].filter { !past.contains($0) }.map { ledger.acts[$0] }
    }

    /// Whether one of these copies is the written one, or an equal value whose writing or loss its writer had not seen.
    private func stands(for copy: Copy, by number: Int, among others: some Sequence<Copy>) -> Bool {
        others.contains { other in
            let isEqual = other.object == copy.object && other.slot == copy.slot && other.value.json == copy.value.json
            guard isEqual else { return false }
            let involved = ledger.makers[other, default: []].union(ledger.overwriters[other, default: []])
            return !involved.isSubset(of: ledger.acts[number].past)
        }
    }

    // MARK: Values

    private func isAccountedFor(_ write: Ledger.Write) -> Bool {
        let copy = write.copy
        if let cells = final[copy.object], !cells.existence.isGone, cells[copy.slot]?.json == copy.value.json {
            return true
        }
        let wasChangedKnowingly = actsUnseen(by: write.act, on: copy.object).contains { act in
            // An object that is created anew without a link equals one whose link was cleared.
            if act.erases, act.before[copy.slot] != nil, act.after[copy.slot] == nil, copy.value.isNull { return true }
            guard act.after[copy.slot]?.json != copy.value.json else {
                let wroteItInATombstone = act.after.existence.isGone && act.after[copy.slot] != act.before[copy.slot]
                return act.deletes || wroteItInATombstone && copy.value.isNull
            }
            return act.before[copy.slot]?.json == copy.value.json
        }
        return wasChangedKnowingly || stands(for: copy, by: write.act, among: listed[copy.object, default: []])
    }

    /// An edit beats whatever its device had seen, and an erasure drops it.
    private func requireNothingStale(in ref: Ref) throws {
        let cells = final[ref] ?? [:]
        var surviving = Set(ledger.actsByObject[ref, default: []])
        if ledger.hasBeenRestoredOrCopied {
            let makers = cells.map { ledger.makers[Copy(object: ref, slot: $0.key, value: $0.value), default: []] }
            surviving = Set(makers.filter { $0.count == 1 }.joined().flatMap { ledger.acts[$0].past.union([$0]) })
        }
        for (slot, value) in cells {
            try require(
                ledger.makers[Copy(object: ref, slot: slot, value: value)] != nil,
                "nobody wrote \(ref) \(slot)=\(value)")
            let wasReplaced = surviving.contains {
                ledger.acts[$0].before[slot] == value && ledger.acts[$0].after[slot] != value
            }
            try require(!wasReplaced, "\(ref) \(slot)=\(value) is back, although someone who saw it replaced it")
        }
    }

    /// A loss is listed on one device. Of an erased object, a value that every eraser had seen goes without a trace.
    private func requireNeeded(_ entry: Entry) throws {
        let copy = entry.discarded
        guard !ledger.mayHaveNeedlessEntries(copy.object), !copy.slot.isMark else { return }
        // A floor borrows its delete's stamp, and a value may meet the delete on one device and the floor on another.
        let floor = Copy(object: copy.object, slot: .floor, value: entry.kept)
        let isListedTwice =
            ledger.makers[floor] == nil && entries.count { $0 == entry } > 1 && ledger.devicesThatListed(entry) > 1
        try require(!isListedTwice, "two devices list this: \(entry)")
        guard final[copy.object]?.existence == .erased, !entry.metDelete || ledger.makers[floor] == nil else { return }
        let erasures = ledger.actsByObject[copy.object, default: []].map { ledger.acts[$0] }.filter(\.erases)
        let allHadSeenIt = !erasures.isEmpty && erasures.allSatisfy { $0.before[copy.slot] == copy.value }
        try require(!allHadSeenIt, "an erased value is still listed: \(entry)")
    }

    // MARK: Creates and deletes

    private func isCreateAccountedFor(_ create: Copy) -> Bool {
        let ref = create.object
        if final[ref]?.existence == .live { return true }
        let creators = Set(equals(of: create).flatMap { ledger.makers[$0, default: []] })
        let wasSeen = ledger.actsByObject[ref, default: []].map { ledger.acts[$0] }.contains { act in
            let heldIt = act.before[.created] == create.value || !act.past.isDisjoint(with: creators)
            return heldIt && (act.deletes || act.erases || act.creates)
        }
        // Restoring any value that met the delete brings the object back.
        let isListed = ledger.everListed.contains { entry in
            guard entry.metDelete, entry.discarded.object == ref else { return false }
            let makers = ledger.makers[entry.discarded, default: []]
            return creators.contains { !makers.isSubset(of: ledger.acts[$0].past) }
        }
        return wasSeen || isListed
    }

    private func equals(of create: Copy) -> Set<Copy> {
        var equals: Set<Copy> = [create]
        while let (one, other) = ledger.agreedCreates.first(where: { equals.contains($0.0) != equals.contains($0.1) }) {
            equals.formUnion([one, other])
        }
        return equals
    }

    private func isDeleteAccountedFor(_ number: Int, of ref: Ref) -> Bool {
        guard final[ref]?.existence == .live else { return true }
        // One command may delete an object and create it again, and then only its floor tells of that delete.
        let wasUndoneKnowingly = actsUnseen(by: number, on: ref).contains { act in
            act.creates && (act.before.existence.isGone || act.erases)
        }
        let isListed = listed[ref, default: []].contains { copy in
            let isDelete = copy.slot == .deleted || copy.slot == .floor
            return isDelete && !ledger.makers[copy, default: []].isSubset(of: ledger.acts[number].past)
        }
        return wasUndoneKnowingly || isListed
    }

    // MARK: Excuses

    private func excuse(for copy: Copy, by number: Int) -> Excuse? {
        let ref = copy.object
        if wasThrownAway(copy, by: number) { return .thrownAway }
        let unseen = actsUnseen(by: number, on: ref)
        let erasures = ledger.actsByObject[ref, default: []].map { ledger.acts[$0] }.filter { act in
            guard act.erases, let floor = act.after[.floor] else { return false }
            return floor.stamp >= copy.value.stamp
        }
        let wasListed = stands(for: copy, by: number, among: ledger.everListed.lazy.map(\.discarded))
        let wasAboutToBeListed = ledger.unheard.values.contains { $0.contains(copy) }
        if wasListed || wasAboutToBeListed, !erasures.isEmpty { return .entryErased }
        let earliest = erasures.filter { $0.after.existence == .erased }.map(\.hubRestores).min()
        if let earliest, min(earliest, ledger.acts[number].hubRestores) < ledger.hubRestores {
            return .erasedAfterRestore
        }
        guard copy.value.isNull else { return nil }
        let metRulesNull = unseen.contains { act in
            guard let link = act.before[copy.slot], let null = act.after[copy.slot], !link.isNull, null.isNull else {
                return false
            }
            return null.stamp == link.stamp && null.stamp > copy.value.stamp
        }
        return metRulesNull ? .joinedRulesNull : nil
    }

    private func wasThrownAway(_ copy: Copy, by number: Int) -> Bool {
        let candidates = ledger.thrownAway.filter { $0.object == copy.object }
        guard copy.slot.isMark else { return stands(for: copy, by: number, among: candidates) }
        // Marks merge into the latest of their kind, and a delete into the floor that erases it.
        let kinds: [Slot] = copy.slot == .created ? [.created] : [.deleted, .floor]
        return candidates.contains { kinds.contains($0.slot) && $0.value.stamp >= copy.value.stamp }
    }
}
