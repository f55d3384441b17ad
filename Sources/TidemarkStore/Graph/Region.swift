import TidemarkCore

/// The objects whose standing some changes can affect, and the standing that the rules give each.
///
/// It grows from the changed objects through doomed ones only, so its size follows the change and not the store. Nothing
/// inside it affects anything outside, so the stored standings around it are right and can be relied on.
final class Region {
    private final class Node {
        let key: ObjectKey
        let stored: StoredObject.Standing
        let existence: ObjectState.Existence
        /// Whether it is doomed, was, or cascades from something that may be. Only then can it affect its children.
        var isSuspect: Bool = false
        var links: [(relationship: Property, target: ObjectKey)] = []
        var (parents, children, needs): ([Int], [Int], [Int]) = ([], [], [])
        var isNeededFromOutside: Bool = false

        init(_ object: StoredObject) {
            (key, stored, existence) = (object.key, object.standing, object.state.existence)
        }
    }

    private let snapshot: Snapshot
    private var nodes: [Node] = []
    private var numbers: [ObjectKey: Int] = [:]
    private var waiting: [(key: ObjectKey, isSuspect: Bool)] = []

    init(around seeds: [ObjectKey], in snapshot: Snapshot) throws {
        self.snapshot = snapshot
        waiting = seeds.map { ($0, false) }
        while let (key, isSuspect) = waiting.popLast() { try visit(key, isSuspect: isSuspect) }
        connect()
    }

    /// The objects whose stored standing is not the right one.
    func corrections() throws -> [(key: ObjectKey, standing: StoredObject.Standing)] {
        var held = [Bool](repeating: false, count: nodes.count)
        let doomed = invisible(given: held)
        for number in nodes.indices where doomed[number] { try findOutsideNeed(of: nodes[number]) }
        var gone = doomed
        while true {
            var wanted = nodes.indices.flatMap {
                (gone[$0] ? [] : nodes[$0].needs) + (nodes[$0].isNeededFromOutside ? [$0] : [])
            }
            var holdsMore = false
            while let number = wanted.popLast() {
                guard gone[number], !held[number], nodes[number].existence != .erased else { continue }
                (held[number], holdsMore) = (true, true)
                wanted += nodes[number].parents + nodes[number].needs
            }
            guard holdsMore else { break }
            gone = invisible(given: held)
        }
        return nodes.enumerated().compactMap { number, node in
            let standing: StoredObject.Standing =
                if gone[number] {
                    node.existence == .live ? .hidden : .deleted
                } else if node.existence != .live || node.parents.contains(where: { gone[$0] }) {
                    .held
                } else {
                    doomed[number] ? .sheltered : .plain
                }
            return standing == node.stored ? nil : (node.key, standing)
        }
    }

    /// What is deleted and not held, and whatever cascades from that and is not held.
    private func invisible(given held: [Bool]) -> [Bool] {
        var gone = [Bool](repeating: false, count: nodes.count)
        var falling = nodes.indices.filter { nodes[$0].existence != .live }
        while let number = falling.popLast() {
            guard !gone[number], !held[number] else { continue }
            gone[number] = true
            falling += nodes[number].children
        }
        return gone
    }

    private func visit(_ key: ObjectKey, isSuspect given: Bool) throws {
        let known = numbers[key].map { nodes[$0] }
        if let known, known.isSuspect || !given { return }
        guard let object = try snapshot.load(key), object.standing != .unborn, let entity = object.entity else {
            return
        }
        let node = known ?? Node(object)
        if known == nil {
            numbers[key] = nodes.count
            nodes.append(node)
            try addNeighbours(of: object, as: entity, to: node)
        }
        guard given || object.standing.isDoomed || node.existence != .live else { return }
        node.isSuspect = true
        for relationship in entity.relationships where relationship.spec.onDelete == .cascade {
            waiting += try snapshot.linked(to: object, by: relationship, .visibleOrHidden).map { ($0, true) }
        }
    }

    /// Notes the object's own links, and adds the doomed objects that it needs or cascades from.
    private func addNeighbours(of object: StoredObject, as entity: Entity, to node: Node) throws {
        for link in object.state.links(as: entity) {
            guard let target = try snapshot.resolve(link.target, in: link.relationship.target) else { continue }
            node.links.append((link.relationship, target.key))
            if target.standing.isDoomed, Self.dependsOnTarget(link.relationship) { waiting.append((target.key, true)) }
        }
        for relationship in entity.relationships where Self.dependsOnTarget(relationship) {
            waiting += try snapshot.sources(of: relationship.inverse, to: object.key.id, .doomed).map { ($0, true) }
        }
    }

    private static func dependsOnTarget(_ relationship: Property) -> Bool {
        relationship.needsTarget || relationship.inverse.spec.onDelete == .cascade
    }

    /// Every link inside the region is held by one of its two ends, and has a rule in each direction.
    private func connect() {
        for (source, node) in nodes.enumerated() {
            for (relationship, key) in node.links {
                guard let target = numbers[key] else { continue }
                for (from, side, to) in [(source, relationship, target), (target, relationship.inverse, source)] {
                    if side.needsTarget { nodes[from].needs.append(to) }
                    if side.spec.onDelete == .cascade {
                        nodes[from].children.append(to)
                        nodes[to].parents.append(from)
                    }
                }
            }
        }
    }

    private func findOutsideNeed(of node: Node) throws {
        for (relationship, key) in node.links where relationship.inverse.needsTarget && numbers[key] == nil {
            if try snapshot.load(key)?.standing.isVisible == true { return node.isNeededFromOutside = true }
        }
        let entity = snapshot.model?.concreteEntity(originallyNamed: node.key.entity)
        for relationship in entity?.relationships ?? []
        where relationship.inverse.needsTarget && !node.isNeededFromOutside {
            guard try snapshot.isTarget(node.key, of: relationship.inverse) else { continue }
            try snapshot.scanSources(of: relationship.inverse, to: node.key.id, .visible) { source in
                node.isNeededFromOutside = numbers[source] == nil
                return !node.isNeededFromOutside
            }
        }
    }
}
