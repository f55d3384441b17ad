/// What a store should show, computed from scratch and word for word from the rules in `docs/merging.md`.
package struct Reference {
    /// One direction of a link.
    struct Edge {
        let from: Ref
        let side: Schema.Side
        let to: Ref
        /// The object whose cell holds the link.
        let holder: Ref
        let stamp: StampedValue.Stamp
    }

    let schema: Schema
    /// By the object that they start from. Each link is here twice, once from either end.
    private(set) var edges: [Ref: [Edge]] = [:]
    private(set) var visible: Set<Ref> = []
    private let holdings: Holdings
    private var hasLinkToNothing: Bool = false

    package init(_ holdings: Holdings, schema: Schema) {
        self.schema = schema
        self.holdings = holdings
        for (ref, cells) in holdings where cells.existence != .neverCreated {
            for side in schema.sides(of: ref.entity) where side.isDeclared { addLinks(of: ref, cells: cells, by: side) }
        }
        visible = findVisible()
    }

    package var view: View {
        var view = View()
        for ref in visible {
            var object = View.Object()
            for name in Schema.attributes {
                object.attributes[name] =
                    holdings[ref]?[.property(name)]?.json.withoutQuotes ?? schema.defaultValue(of: name)
            }
            for side in schema.sides(of: ref.entity) where side.isDeclared {
                object.links[side.name] = shown(ref, side)
            }
            view.objects[ref] = object
        }
        return view
    }

    /// Whether the store holds nothing out of sight that a save could bring to light: no held or hidden object, no link
    /// that reads as null, and no two objects of a family with one id. A save then does just what it would in Core Data.
    package var isPlain: Bool {
        guard !hasLinkToNothing else { return false }
        return holdings.allSatisfy { ref, cells in
            let isLive = cells.existence == .live
            guard cells.existence != .neverCreated, isLive == visible.contains(ref) else { return false }
            let family = schema.family(of: schema.root(of: ref.entity))
            guard family.count(where: { holdings[Ref(entity: $0, id: ref.id)] != nil }) == 1 else { return false }
            guard isLive else { return true }
            return edges[ref, default: []].allSatisfy { edge in
                guard visible.contains(edge.to) else {
                    // A live object that cascades from an erased one shows only because it is held.
                    let isHeld = schema.inverse(of: edge.side).onDelete == .cascade
                    return edge.holder != ref && !isHeld
                }
                return !schema.isOneToOne(edge.side) || shown(ref, edge.side) == [edge.to.id]
            }
        }
    }

    private mutating func addLinks(of ref: Ref, cells: Cells, by side: Schema.Side) {
        let inverse = schema.inverse(of: side)
        // The members of a one-to-many hold its links. Its owner holds only their positions.
        guard !side.isMany || inverse.isMany else { return }
        for (slot, value) in cells where !value.isNull {
            let id: String
            switch slot {
            case .property(side.name) where !side.isMany: id = value.json.withoutQuotes
            case .member(side.name, let member) where side.isMany: id = member
            default: continue
            }
            guard let target = resolve(id, in: side.target) else {
                hasLinkToNothing = true
                continue
            }
            edges[ref, default: []].append(Edge(from: ref, side: side, to: target, holder: ref, stamp: value.stamp))
            edges[target, default: []].append(
                Edge(from: target, side: inverse, to: ref, holder: ref, stamp: value.stamp))
        }
    }

    private func resolve(_ id: String, in entity: String) -> Ref? {
        let candidates = schema.family(of: entity).map { Ref(entity: $0, id: id) }
        let created = candidates.filter { existence(of: $0) != .neverCreated }
        return created.first { existence(of: $0) == .live } ?? created.first
    }

    private func existence(of ref: Ref) -> Existence { holdings[ref]?.existence ?? .neverCreated }

    private func findVisible() -> Set<Ref> {
        let all = holdings.keys.filter { existence(of: $0) != .neverCreated }
        var held: Set<Ref> = []
        while true {
            let deleted = all.filter { existence(of: $0).isGone }
            let gone = reach(from: deleted, allowing: { !held.contains($0) }, along: { $0.onDelete == .cascade })
            let shown = all.filter { !gone.contains($0) }
            let needed = shown.flatMap { edges[$0, default: []] }.filter { schema.needsTarget($0.side) }.map(\.to)
            let newlyHeld = reach(
                from: needed, allowing: { gone.contains($0) && existence(of: $0) != .erased },
                along: { schema.inverse(of: $0).onDelete == .cascade })
            if newlyHeld.isEmpty { return Set(shown) }
            held.formUnion(newlyHeld)
        }
    }

    /// The allowed objects among `start`, and those that some sides lead to from there.
    func reach(from start: [Ref], allowing isAllowed: (Ref) -> Bool, along isFollowed: (Schema.Side) -> Bool) -> Set<
        Ref
    > {
        var reached: Set<Ref> = []
        var waiting = start
        while let ref = waiting.popLast() {
            guard isAllowed(ref), reached.insert(ref).inserted else { continue }
            waiting += edges[ref, default: []].filter { isFollowed($0.side) }.map(\.to)
        }
        return reached
    }

    /// The visible objects that a side of a visible object leads to.
    func related(_ ref: Ref, _ side: Schema.Side) -> Set<Ref> {
        let targets = Set(claims(at: ref, side).map(\.to))
        guard schema.isOneToOne(side) else { return targets }
        return targets.filter {
            latestClaim(at: ref, side) == $0 && latestClaim(at: $0, schema.inverse(of: side)) == ref
        }
    }

    private func shown(_ ref: Ref, _ side: Schema.Side) -> [String] {
        let ids = related(ref, side).map(\.id).sorted()
        if side.isOrdered { return inOrder(ids, of: ref, side) }
        guard ids.isEmpty, !side.isMany, schema.inverse(of: side).onDelete == .noAction else { return ids }
        guard let id = holdings[ref]?[.property(side.name)]?.json.withoutQuotes,
            let target = resolve(id, in: side.target)
        else { return [] }
        return visible.contains(target) ? [] : [id]
    }

    /// Members go by their positions, and those without one last. Ties go by id.
    private func inOrder(_ ids: [String], of ref: Ref, _ side: Schema.Side) -> [String] {
        func position(_ id: String) -> String {
            guard let json = holdings[ref]?[.member(side.name, id: id)]?.json, json.hasPrefix("\"") else { return "~" }
            return json.withoutQuotes
        }
        return ids.sorted { (position($0), $0) < (position($1), $1) }
    }

    private func claims(at ref: Ref, _ side: Schema.Side) -> [Edge] {
        edges[ref, default: []].filter { $0.side.name == side.name && visible.contains($0.to) }
    }

    private func latestClaim(at ref: Ref, _ side: Schema.Side) -> Ref? {
        claims(at: ref, side).max { left, right in
            (left.stamp, left.holder.id, left.holder.entity, left.to) < (
                right.stamp, right.holder.id, right.holder.entity, right.to
            )
        }?.to
    }
}
