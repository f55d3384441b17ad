import TidemarkCore

/// The visible graph, computed from scratch and word for word from the rules, to judge the store's incremental one by.
struct Reference {
    private struct Edge {
        let from: ObjectKey
        let side: Property
        let to: ObjectKey
        /// The object whose cell holds it.
        let holder: ObjectKey
        let stamp: Stamp
    }

    private let model: Model
    private let states: [ObjectKey: ObjectState]
    /// Each link twice, once from either end.
    private var edges: [Edge] = []
    private(set) var visible: Set<ObjectKey> = []

    init(_ all: [ObjectKey: ObjectState], model: Model) {
        (self.model, states) = (model, all.filter { $0.value.existence != .unknown })
        for (key, state) in states {
            for link in model.entity(originallyNamed: key.entity).map(state.links) ?? [] {
                guard let target = resolve(link) else { continue }
                let stamp = state.cell(holding: link)?.stamp ?? .lowest
                edges.append(Edge(from: key, side: link.relationship, to: target, holder: key, stamp: stamp))
                edges.append(Edge(from: target, side: link.relationship.inverse, to: key, holder: key, stamp: stamp))
            }
        }
        let cascades = edges.filter { $0.side.spec.onDelete == .cascade }
        let needs = edges.filter {
            $0.side.inverse.spec.onDelete == .deny
                || $0.side.inverse.spec.onDelete == .nullify && !$0.side.isMany && !$0.side.isOptional
        }
        var held: Set<ObjectKey> = []
        while true {
            var gone = Set(states.filter { $0.value.existence != .live }.keys).subtracting(held)
            while let edge = cascades.first(where: {
                gone.contains($0.from) && !gone.contains($0.to) && !held.contains($0.to)
            }) { gone.insert(edge.to) }
            func canBeHeld(_ key: ObjectKey) -> Bool { gone.contains(key) && states[key]?.existence != .erased }
            var holding = Set(needs.filter { !gone.contains($0.from) && canBeHeld($0.to) }.map(\.to))
            while let edge = cascades.first(where: {
                holding.contains($0.to) && canBeHeld($0.from) && !holding.contains($0.from)
            }) { holding.insert(edge.from) }
            visible = Set(states.keys).subtracting(gone)
            if holding.isEmpty { break }
            held.formUnion(holding)
        }
    }

    /// What a relationship of a visible object shows: ids, sorted.
    func shown(_ key: ObjectKey, _ relationship: Property) -> [Bytes] {
        func candidates(_ key: ObjectKey, _ side: Property) -> [Edge] {
            edges.filter { $0.from == key && $0.side === side && visible.contains($0.to) }
        }
        func latest(_ key: ObjectKey, _ side: Property) -> ObjectKey? {
            candidates(key, side).max {
                ($0.stamp, $0.holder.id, $0.holder.entity, $0.to) < ($1.stamp, $1.holder.id, $1.holder.entity, $1.to)
            }?.to
        }
        var targets = Set(candidates(key, relationship).map(\.to))
        if relationship.isOneToOne {
            targets = targets.filter { latest(key, relationship) == $0 && latest($0, relationship.inverse) == key }
        }
        if targets.isEmpty, relationship.isToOne, relationship.inverse.spec.onDelete == .noAction {
            targets = Set(
                edges.filter {
                    $0.holder == key && $0.from == key && $0.side === relationship && !visible.contains($0.to)
                }.map(\.to))
        }
        return targets.map(\.id).sorted()
    }

    private func resolve(_ link: Link) -> ObjectKey? {
        let present = link.relationship.target.family.map { ObjectKey(entity: $0.originalName, id: link.target) }.filter
        { states[$0] != nil }
        return present.first { states[$0]?.existence == .live } ?? present.first
    }
}
