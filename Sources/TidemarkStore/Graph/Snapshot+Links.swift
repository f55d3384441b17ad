import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Following links.
///
/// A link that a plain object's many-to-one column shows is found through that column's index. Every other link has a row in
/// `tm_links`, with the visibility of its source.
extension Snapshot {
    typealias Visibilities = ClosedRange<StoredObject.Visibility>

    /// The relationships that the model gives an object, with the implicit inverses.
    func relationships(of key: ObjectKey) -> [Property] {
        model?.concreteEntity(originallyNamed: key.entity)?.relationships ?? []
    }

    /// The object that an id names in an entity's family. Should a merge leave several, a live one comes first.
    ///
    /// - Parameter known: An object that is being written, and stands in for its row.
    func resolve(_ id: Bytes, in entity: Entity, knowing known: StoredObject? = nil) throws -> StoredObject? {
        var deleted: StoredObject?
        for member in entity.family {
            let key = ObjectKey(entity: member.originalName, id: id)
            let found = try key == known?.key ? known : load(key, of: member)
            guard let found, found.visibility != .unborn else { continue }
            if entity.family.count == 1 || found.state.existence == .live { return found }
            deleted = deleted ?? found
        }
        return deleted
    }

    /// Whether links of this relationship that name the object's id lead to it, and not to a namesake in its family.
    func isTarget(_ key: ObjectKey, of relationship: Property) throws -> Bool {
        try relationship.target.family.count == 1 || resolve(key.id, in: relationship.target)?.key == key
    }

    /// Visits the objects whose own cells name `id` in a relationship, while `visit` returns true. One may come twice.
    func scanSources(
        of relationship: Property, to id: Bytes, _ visibilities: Visibilities, _ visit: (ObjectKey) throws -> Bool
    ) throws {
        guard relationship.holdsLinks else { return }
        let hasColumn = relationship.isToOne && !relationship.isOneToOne
        var goesOn = true
        for entity in relationship.owner.family {
            func scan(_ sql: String, _ values: [SQLValue]) throws {
                guard goesOn else { return }
                try connection[sql].scan(values) { row in
                    goesOn = try visit(ObjectKey(entity: entity.originalName, id: row.bytes(0)))
                    return goesOn
                }
            }
            if hasColumn, visibilities.contains(.plain) {
                try suspendedIndexes.rebuild()
                let layout = layout(of: entity)
                let column = relationship.name.sqlName
                try scan("SELECT \(layout.id) FROM \(layout.name) WHERE \(column) = ?", [.text(id)])
            }
            let sql = """
                SELECT source FROM tm_links
                WHERE entity = ? AND property = ? AND target = ? AND standing BETWEEN ? AND ?
                """
            let link = [entity.originalName, relationship.originalName, id].map(SQLValue.text)
            let bounds = [visibilities.lowerBound, visibilities.upperBound]
            try scan(sql, link + bounds.map { .integer(Int($0.rawValue)) })
        }
    }

    /// The objects whose own cells name `id` in a relationship, each once and sorted.
    func sources(of relationship: Property, to id: Bytes, _ visibilities: Visibilities) throws -> [ObjectKey] {
        var keys: [ObjectKey] = []
        try scanSources(of: relationship, to: id, visibilities) { key in
            keys.append(key)
            return true
        }
        keys.sort()
        // Repeats now lie side by side, so dropping them takes far less memory than a set would.
        return keys.indices.filter { $0 == 0 || keys[$0] != keys[$0 - 1] }.map { keys[$0] }
    }

    /// Whether any of those objects `counts`. It stops at the first.
    func hasSource(
        of relationship: Property, to id: Bytes, _ visibilities: Visibilities,
        where counts: (ObjectKey) -> Bool = { _ in true }
    ) throws -> Bool {
        var isFound = false
        try scanSources(of: relationship, to: id, visibilities) { source in
            isFound = counts(source)
            return !isFound
        }
        return isFound
    }

    /// Whether a visible object's own cells hold a link by which it needs this one.
    func hasVisibleSourceThatNeeds(_ object: StoredObject) throws -> Bool {
        try object.relationships.map(\.inverse).contains { incoming in
            try incoming.needsTarget && hasSource(of: incoming, to: object.key.id, .visible)
        }
    }

    /// The objects that a link of a relationship joins to `object`, whichever end holds it.
    func linked(to object: StoredObject, by relationship: Property, _ visibilities: Visibilities) throws -> [ObjectKey]
    {
        var incoming: [ObjectKey] = []
        if try isTarget(object.key, of: relationship.inverse) {
            incoming = try sources(of: relationship.inverse, to: object.key.id, visibilities)
        }
        let outgoing = try targets(of: object, by: relationship, visibilities)
        return outgoing.isEmpty ? incoming : Set(incoming + outgoing).sorted()
    }

    /// Visits what `linked` returns without holding it all in memory. The order is any, and an object may come twice.
    func scanLinked(
        to object: StoredObject, by relationship: Property, _ visibilities: Visibilities,
        _ visit: (ObjectKey) throws -> Void
    ) throws {
        try targets(of: object, by: relationship, visibilities).forEach(visit)
        guard try isTarget(object.key, of: relationship.inverse) else { return }
        try scanSources(of: relationship.inverse, to: object.key.id, visibilities) { source in
            try visit(source)
            return true
        }
    }

    /// The objects that the own cells of `object` name in a relationship.
    private func targets(of object: StoredObject, by relationship: Property, _ visibilities: Visibilities) throws
        -> [ObjectKey]
    {
        try object.state.targets(of: relationship).compactMap { id in
            guard let target = try links.target(id, in: relationship.target) else { return nil }
            return visibilities.contains(target.visibility) ? target.key : nil
        }
    }

    /// The id that a to-one's column should show.
    func shownTarget(of object: StoredObject, by toOne: Property) throws -> Bytes? {
        if toOne.isOneToOne, let partner = try partner(of: object, by: toOne) { return partner.id }
        guard let id = object.state.target(of: toOne) else { return nil }
        // An object that links to its own id may be between its two rows.
        let visibility =
            try id == object.key.id
            ? resolve(id, in: toOne.target, knowing: object)?.visibility : links.visibility(of: id, in: toOne.target)
        guard let visibility else { return nil }
        if visibility.isVisible { return toOne.isOneToOne ? nil : id }
        return toOne.inverse.spec.onDelete == .noAction ? id : nil
    }

    /// The visible objects that a visible one shows in a relationship, in their order.
    func related(to object: StoredObject, by relationship: Property) throws -> [ObjectKey] {
        if relationship.isOneToOne { return try partner(of: object, by: relationship).map { [$0] } ?? [] }
        let keys = try linked(to: object, by: relationship, .visible)
        guard relationship.isMany else { return keys }
        let isInOrderOfIDs = !relationship.spec.isOrdered && relationship.target.family.count == 1
        if isInOrderOfIDs { return keys }
        let positions = relationship.spec.isOrdered ? object.positions(in: relationship) : [:]
        let members = keys.map { key in (key: key, member: Member(id: key.id, position: positions[key.id] ?? "")) }
        return members.sorted { Member.inOrder($0.member, $1.member) }.map(\.key)
    }

    /// The members of a visible object's to-many, in their order.
    package func members(of owner: PresentKey, by relationship: Property) throws -> [PresentKey] {
        let original = model?.entity(named: owner.entity)?.originalName ?? owner.entity
        let key = ObjectKey(entity: original, id: owner.id)
        guard let object = try load(key), object.visibility.isVisible else { return [] }
        return try related(to: object, by: relationship).map { objectID(of: $0).key }
    }
}

extension StoredObject.Visibility: Comparable {
    package static func < (left: Self, right: Self) -> Bool { left.rawValue < right.rawValue }
}

extension ClosedRange<StoredObject.Visibility> {
    static var visible: Self { .plain ... .held }
    static var visibleOrHidden: Self { .plain ... .hidden }
    static var invisible: Self { .hidden ... .deleted }
    static var doomed: Self { .sheltered ... .deleted }
    static var any: Self { .plain ... .deleted }
}
