import TidemarkBase

/// The adds to one property of one object. "Counters" in `docs/merging.md` has the rules.
///
/// A counter shows the value that was last set, plus whatever each writer has added that this set had not seen. That holds
/// whatever a model says of the property, so an attribute keeps its value when it becomes a counter or stops being one.
package struct Counter {
    private let property: Bytes
    private let state: ObjectState

    package init(_ property: Bytes, in state: ObjectState) {
        self.property = property
        self.state = state
    }

    /// Every well-formed total, whether or not it counts.
    package var totals: [Total] {
        let prefix = Companion.name(.total, of: property)
        let cells = state.cells[state.insertionIndex(of: prefix)...].prefix { $0.name.starts(with: prefix) }
        return cells.compactMap { Total($0) }
    }

    /// The sum of the adds that count, or nil if none does.
    package var added: Amount? {
        let counting = totals.filter { $0.counts(in: state) }
        guard !counting.isEmpty else { return nil }
        let replaced = replacedTotals
        let amounts = counting.compactMap { $0.progress.amount(since: replaced[$0.label]) }
        return amounts.isEmpty ? nil : amounts.reduce(.zero, +)
    }

    /// What the adds count from if nobody has set the counter: the default that its first adder knew. So a later default, or
    /// a device's lack of one, changes no sum.
    package var start: Amount? { totals.filter { $0.counts(in: state) }.min { $0.begun < $1.begun }?.start }

    /// What shows, given the value that was last set. Null counts as zero. Anything else that is no number stays as it is.
    package func value(from base: Bytes?) -> Bytes? {
        guard let added else { return base }
        guard let base else { return ((start ?? .zero) + added).json }
        guard !base.isNull else { return added.json }
        guard let start = Amount(json: base) else { return base }
        let sum = (start + added).json
        return base.isString ? sum.jsonString : sum
    }

    // MARK: Sets

    /// Whether anyone has added to the property, or set it as a counter.
    package var isInUse: Bool { state[nameOfReplacedTotals] != nil || !totals.isEmpty }

    /// The companion of a set, which says that it replaces every add that the state has, and those of some other totals.
    ///
    /// It keeps what earlier sets replaced of totals that have yet to arrive, as after a restore of the hub.
    package func replacingAllAdds(and others: [Total]) -> Field {
        var replaced = replacedTotals
        for total in totals + others where total.progress.amount(since: replaced[total.label]) != nil {
            replaced[total.label] = total.progress
        }
        let members = replaced.sorted { $0.key < $1.key }.map { label, progress in
            Field(name: label, value: Bytes(jsonArray: [JSONValue(progress.number).json, progress.sum.json]))
        }
        return Field(name: nameOfReplacedTotals, value: Bytes(jsonObject: members))
    }

    /// The adds that this state's set has replaced, beyond those that the set of an earlier state had.
    package func addsReplaced(since earlier: ObjectState) -> Amount? {
        let before = Counter(property, in: earlier).replacedTotals
        let amounts = replacedTotals.compactMap { label, progress in progress.amount(since: before[label]) }
        return amounts.isEmpty ? nil : amounts.reduce(.zero, +)
    }

    /// How far a total had come when the counter was last set, if that set had seen it.
    package func replacedPart(of total: Total) -> Total.Progress? { replacedTotals[total.label] }

    private var nameOfReplacedTotals: Bytes { Companion.name(.replacedTotals, of: property) }

    /// By their labels. What is malformed replaces nothing.
    private var replacedTotals: [Bytes: Total.Progress] {
        guard let json = state[nameOfReplacedTotals]?.value, json.isObject, let members = try? json.jsonFields() else {
            return [:]
        }
        var replaced: [Bytes: Total.Progress] = [:]
        for member in members where member.name.count == 32 {
            guard let pair = JSONValue(canonical: member.value).elements, pair.count == 2 else { continue }
            guard let number = pair[0].integer, let sum = Amount(json: pair[1].json) else { continue }
            replaced[member.name] = Total.Progress(number: number, sum: sum)
        }
        return replaced
    }
}

extension Cell {
    /// For a pending total, how far it had come when a hub last had it.
    package var acknowledgedTotal: Total.Progress? { Total(pending?.bases?.first?.cell)?.progress }
}
