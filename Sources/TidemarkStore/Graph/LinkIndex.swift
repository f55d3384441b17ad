import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Keeps `tm_links` in step with the objects, and remembers for one transaction what bulk writes ask again and again.
final class LinkIndex {
    /// What an id resolves to.
    struct Target {
        let key: ObjectKey
        let visibility: StoredObject.Visibility
    }

    private static let maxCachedTargets: Int = 20_000

    private unowned let snapshot: Snapshot
    /// By the number of the entity that the id was looked up in.
    private var targets: [[Bytes: Target?]]
    private var usedRelationships: [ObjectIdentifier: Bool] = [:]
    // These statements are prepared when they are first needed.
    private var inserting: Statement?
    private var findingByTarget: Statement?

    init(for snapshot: Snapshot) {
        self.snapshot = snapshot
        targets = Array(repeating: [:], count: snapshot.model?.entities.count ?? 0)
    }

    func target(of link: Link) throws -> Target? { try target(link.target, in: link.relationship.target) }

    func visibility(of id: Bytes, in entity: Entity) throws -> StoredObject.Visibility? {
        try target(id, in: entity)?.visibility
    }

    /// Whether it must hear of this entity's new objects.
    func follows(_ entity: Entity) -> Bool {
        entity.hasMembersByToOne || entity.parent != nil || !targets[entity.number].isEmpty
    }

    /// What an id names in an entity's family, without decoding the object where that can be avoided.
    @inline(__always)
    func target(_ given: Bytes, in entity: Entity) throws -> Target? {
        if let known = targets[entity.number][given] { return known }
        let id = given.detached()
        let found = try lookUp(id, in: entity)
        remember(found, as: id, of: entity)
        return found
    }

    private func lookUp(_ id: Bytes, in entity: Entity) throws -> Target? {
        if entity.family.count == 1, let visibility = try snapshot.table(of: entity.family[0]).visibility(ofID: id) {
            return Target(key: ObjectKey(entity: entity.family[0].originalName, id: id), visibility: visibility)
        }
        guard let object = try snapshot.resolve(id, in: entity) else { return nil }
        return Target(key: object.key, visibility: object.visibility)
    }

    /// Notes a new plain object. If it can have members, they are likely to come next.
    func didInsert(_ key: ObjectKey, of entity: Entity) {
        forget(key.id, of: entity)
        guard entity.hasMembersByToOne else { return }
        let id = key.id.detached()
        remember(Target(key: ObjectKey(entity: key.entity, id: id), visibility: .plain), as: id, of: entity)
    }

    private func remember(_ target: Target?, as id: Bytes, of entity: Entity) {
        if targets[entity.number].count >= Self.maxCachedTargets {
            targets[entity.number].removeAll(keepingCapacity: true)
        }
        targets[entity.number].updateValue(target, forKey: id)
    }

    /// Drops what is remembered of an id, because its object has changed.
    func forget(_ id: Bytes, of entity: Entity) {
        if !targets[entity.number].isEmpty { targets[entity.number].removeValue(forKey: id) }
        if let parent = entity.parent { forget(id, of: parent) }
    }

    /// Whether any link that no column shows leads to this id.
    func hasLinks(to id: Bytes, of entity: Entity) throws -> Bool {
        try entity.relationships.contains { try hasRow(for: Link($0.inverse, to: id)) }
    }

    /// Whether any object has a row for this link, whatever its visibility.
    func hasRow(for link: Link) throws -> Bool {
        guard try isUsed(link.relationship) else { return false }
        let sql = "SELECT 1 FROM tm_links WHERE entity = ? AND property = ? AND target = ?"
        let statement = try findingByTarget ?? snapshot.connection[sql]
        findingByTarget = statement
        return try link.relationship.owner.family.contains { entity in
            let values: [SQLValue] = [
                .text(entity.originalName), .text(link.relationship.originalName), .text(link.target),
            ]
            return try statement.first(values) { _ in true } != nil
        }
    }

    /// Whether an object's own cells list a member of a many-to-many.
    func contains(_ link: Link, of source: ObjectKey) throws -> Bool {
        guard link.relationship.holdsLinks else { return false }
        let sql = "SELECT 1 FROM tm_links WHERE entity = ? AND source = ? AND property = ? AND target = ?"
        let values = [source.entity, source.id, link.relationship.originalName, link.target].map(SQLValue.text)
        return try snapshot.connection.integer(sql, values) == 1
    }

    /// Whether any link that no column shows leads to any object of this entity.
    func hasRows(to entity: Entity) throws -> Bool { try entity.relationships.contains { try isUsed($0.inverse) } }

    private func isUsed(_ relationship: Property) throws -> Bool {
        guard relationship.holdsLinks else { return false }
        if let known = usedRelationships[ObjectIdentifier(relationship)] { return known }
        let isUsed = try hasAnyRow(of: relationship)
        usedRelationships[ObjectIdentifier(relationship)] = isUsed
        return isUsed
    }

    /// Those of an object's links that no column stands for.
    func needingRows(_ links: [Link], of object: StoredObject) throws -> [Link] {
        guard object.visibility == .plain else { return links }
        return try links.filter { link in
            if link.relationship.isMany || link.relationship.isOneToOne { return true }
            guard let target = try target(of: link) else { return true }
            return !target.visibility.isVisible
        }
    }

    /// Whether the object has every row that it needs, and none for a link that it lacks.
    func isRight(about object: StoredObject, as entity: Entity) throws -> Bool {
        let links = object.state.links(as: entity)
        let rows = try rows(of: object, as: entity)
        let indexed = rows.filter { $0.visibility == object.visibility.rawValue }.compactMap(\.link)
        guard indexed.count == rows.count, Set(indexed).isSubset(of: links) else { return false }
        return try Set(needingRows(links, of: object)).isSubset(of: indexed)
    }

    /// Makes these the object's rows.
    func index(_ links: [Link], of object: StoredObject, as entity: Entity, isNew: Bool) throws {
        guard !isNew || !links.isEmpty else { return }
        let visibility = Int(object.visibility.rawValue)
        let source: [SQLValue] = [.text(object.key.entity), .text(object.key.id)]
        var missing = Set(links)
        for row in try isNew ? [] : rows(of: object, as: entity) {
            if row.visibility == visibility, let link = row.link, missing.remove(link) != nil { continue }
            let sql = "DELETE FROM tm_links WHERE entity = ? AND source = ? AND property = ? AND target = ?"
            try snapshot.connection[sql].run(source + [.text(row.property), .text(row.target)])
        }
        for link in missing { try insertRow(for: link, of: object.key, as: object.visibility) }
    }

    /// Adds the row of a link that has none.
    func insertRow(for link: Link, of source: ObjectKey, as visibility: StoredObject.Visibility) throws {
        let statement = try inserting ?? snapshot.connection["INSERT INTO tm_links VALUES (?, ?, ?, ?, ?)"]
        inserting = statement
        try statement.run([
            .text(source.entity), .text(source.id), .text(link.relationship.originalName), .text(link.target),
            .integer(Int(visibility.rawValue)),
        ])
        usedRelationships[ObjectIdentifier(link.relationship)] = true
    }

    /// A row of `tm_links`.
    private struct IndexedLink {
        let property: Bytes
        let target: Bytes
        /// The raw value of its source's visibility.
        let visibility: Int
        /// Nil if the model has no such relationship.
        let link: Link?
    }

    private func rows(of object: StoredObject, as entity: Entity) throws -> [IndexedLink] {
        let sql = "SELECT property, target, standing FROM tm_links WHERE entity = ? AND source = ?"
        return try snapshot.connection[sql].all([.text(object.key.entity), .text(object.key.id)]) { row in
            let property = row.bytes(0)
            let target = row.bytes(1)
            let link = entity.property(originallyNamed: property).map { Link($0, to: target) }
            return IndexedLink(property: property, target: target, visibility: row.integer(2), link: link)
        }
    }

    private func hasAnyRow(of relationship: Property) throws -> Bool {
        try relationship.owner.family.contains { entity in
            try snapshot.connection.integer(
                "SELECT 1 FROM tm_links WHERE entity = ? AND property = ?",
                [.text(entity.originalName), .text(relationship.originalName)]) == 1
        }
    }
}
