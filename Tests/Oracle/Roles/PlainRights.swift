/// One rule of a role, as far as the oracle needs one.
package struct PlainRule: Equatable, Sendable {
    package enum Condition: Equatable, Sendable {
        /// The property `shop` has one of the token's values.
        case shop
        case id(String)
        case property(String, equals: String)
    }

    package var condition: Condition?
    /// Whether objects leave 30 days after their property `at`.
    package var keepsAMonth: Bool = false
    package var creates: Bool = false
    package var deletes: Bool = false
    /// Nil for every property.
    package var writes: Set<String>? = []

    package init() {}

    package var conditionProperty: String? {
        switch condition {
        case .shop: "shop"
        case .property(let name, _): name
        case .id, nil: nil
        }
    }

    var handsOver: Bool {
        guard let conditionProperty, let writes else { return false }
        return writes.contains(conditionProperty)
    }
}

/// What one token may hold and change, worked out from `docs/roles.md` with no code of the product.
package struct PlainRights: Equatable, Sendable {
    package static let keptSeconds: Int = 30 * 86_400

    /// By entity, or by `*`.
    package var rules: [String: [PlainRule]]
    package var shops: Set<String>

    package init(rules: [String: [PlainRule]], shops: Set<String>) {
        self.rules = rules
        self.shops = shops
    }

    package func matches(_ ref: Ref, _ cells: Cells) -> Bool { !matching(ref, cells).isEmpty }

    /// `dates` gives the seconds since 1970 of each valid date, by its JSON.
    package func holds(_ ref: Ref, _ cells: Cells, at now: Int, dates: [String: Int]) -> Bool {
        matching(ref, cells).contains { rule in
            guard rule.keepsAMonth, let json = cells[.property("at")]?.json, let date = dates[json] else { return true }
            return now - date <= Self.keptSeconds
        }
    }

    /// Whether the role may make the whole of this change.
    package func allows(_ ref: Ref, from before: Cells, to after: Cells) -> Bool {
        let changed = after.keys.filter { after[$0] != before[$0] }
        if changed.isEmpty { return true }
        let mayCreate =
            after[.created] != nil
            && rules(of: ref).contains { $0.creates && ($0.handsOver || matches($0, ref, after)) }
        if before.keys.allSatisfy({ $0 == .floor }) {
            return mayCreate && (after.existence == .live || matching(ref, after).contains(where: \.deletes))
        }
        let matched = matching(ref, before)
        let mayDelete = matched.contains(where: \.deletes)
        let wasLive = before.existence == .live
        if changed.contains(.floor) || changed.contains(.created) && !wasLive {
            let needsDelete = wasLive || changed.contains(.deleted)
            return !matched.isEmpty && mayCreate && (mayDelete || !needsDelete)
        }
        return changed.allSatisfy { slot in
            switch slot {
            case .created: return matched.contains(where: \.creates)
            case .deleted, .floor: return mayDelete
            case .property(let name), .member(let name, _):
                return matched.contains { rule in
                    (rule.writes?.contains(name) ?? true) && (rule.handsOver || matches(rule, ref, after))
                }
            }
        }
    }

    private func rules(of ref: Ref) -> [PlainRule] { rules[ref.entity] ?? rules["*"] ?? [] }

    private func matching(_ ref: Ref, _ cells: Cells) -> [PlainRule] {
        rules(of: ref).filter { matches($0, ref, cells) }
    }

    private func matches(_ rule: PlainRule, _ ref: Ref, _ cells: Cells) -> Bool {
        switch rule.condition {
        case nil: true
        case .id(let id): ref.id == id
        case .shop: !shops.isDisjoint(with: Self.values(in: cells[.property("shop")]))
        case .property(let name, let value): Self.values(in: cells[.property(name)]).contains(value)
        }
    }

    /// The simulator's values are numbers and plain words, alone or in an array.
    private static func values(in cell: StampedValue?) -> [String] {
        guard let cell, !cell.isNull else { return [] }
        return cell.json.split { "[],\"".contains($0) }.map(String.init)
    }
}

extension Cells {
    /// What a hub that held these cells would hold after taking all of `pushed`.
    package func merging(_ pushed: Cells) -> Cells {
        let all = merging(pushed) { mine, theirs in
            guard mine.stamp == theirs.stamp else { return mine.stamp > theirs.stamp ? mine : theirs }
            if mine.isNull || theirs.isNull { return mine.isNull ? mine : theirs }
            return mine.json > theirs.json ? mine : theirs
        }
        guard let floor = all[.floor] else { return all }
        return all.filter { $0.key == .floor || $0.value.stamp > floor.stamp }
    }

    /// Whether nothing but the stamps tells these cells from the others.
    package func saysTheSame(as other: Cells) -> Bool {
        func values(_ cells: Cells) -> [Slot: String] { cells.filter { !$0.key.isMark }.mapValues(\.json) }
        return existence == other.existence && values(self) == values(other)
    }

    /// Whether these cells only stand for others, and hold none of their values.
    package var holdsNoValue: Bool { values.allSatisfy { ["", "0", "null"].contains($0.json) } }
}
