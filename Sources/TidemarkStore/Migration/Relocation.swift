import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Moves objects from the tables of one model to those of another.
///
/// The rows go to temporary tables and come back as if they were pulled into an empty store. So all that is derived from them
/// is derived by the code that always does that. Entities that no change can reach stay where they are.
struct Relocation {
    private let rows: RowWriter
    private let queue: MaintenanceQueue
    private let snapshot: Snapshot
    private let old: Model?
    private let new: Model
    /// The original names of the entities whose declaration differs.
    private let changed: Set<Bytes>
    /// Those and all that is related to them, with the targets of to-ones first so that few links wait for theirs.
    private let affected: [Bytes]

    init(to new: Model, rows: RowWriter, queue: MaintenanceQueue) {
        let old = rows.snapshot.model
        self.rows = rows
        self.queue = queue
        self.old = old
        self.new = new
        snapshot = rows.snapshot
        let entities = new.entities + (old?.entities ?? [])
        changed = Set(
            entities.map(\.originalName).filter { Self.lineage(of: $0, in: old) != Self.lineage(of: $0, in: new) })
        affected = Self.targetsFirst(Self.related(to: changed, among: entities), in: new)
    }

    func run(noting migration: inout ModelMigration) throws {
        let copies = try setAside()
        snapshot.use(new, number: snapshot.modelNumber + 1)
        rows.modelDidChange()
        for entity in affected.compactMap(new.concreteEntity) {
            try snapshot.connection.execute(snapshot.layout(of: entity).creation)
        }
        for (name, copy) in copies { try bringBack(copy, of: name, noting: &migration) }
        try snapshot.connection["SELECT DISTINCT entity, id FROM tm_conflicts WHERE rule IS NOT NULL"].scan { row in
            try queue.add(.check, ObjectKey(entity: row.bytes(0), id: row.bytes(1)))
            return true
        }
    }

    // MARK: Which entities

    /// The declarations of an entity and its ancestors.
    private static func lineage(of name: Bytes, in model: Model?) -> [EntitySpec] {
        guard let entity = model?.entity(originallyNamed: name) else { return [] }
        return sequence(first: entity, next: \.parent).map(\.spec)
    }

    /// These entities, and all that inheritance or a relationship joins to them.
    private static func related(to names: Set<Bytes>, among entities: [Entity]) -> Set<Bytes> {
        var reached: Set<Bytes> = []
        var waiting = Array(names)
        while let name = waiting.popLast() {
            guard reached.insert(name).inserted else { continue }
            for entity in entities where entity.originalName == name {
                let neighbours = entity.root.family + entity.relationships.flatMap(\.target.family)
                waiting += neighbours.map(\.originalName)
            }
        }
        return reached
    }

    private static func targetsFirst(_ names: Set<Bytes>, in model: Model) -> [Bytes] {
        var remaining = names
        var order: [Bytes] = []
        func add(_ name: Bytes) {
            guard remaining.remove(name) != nil else { return }
            for toOne in model.entity(originallyNamed: name)?.relationships ?? [] where toOne.isToOne {
                toOne.target.family.map(\.originalName).forEach(add)
            }
            order.append(name)
        }
        names.sorted().forEach(add)
        return order
    }

    // MARK: Moving

    /// Empties every table that has something of the affected entities, and returns the copies of their rows.
    private func setAside() throws -> [(name: Bytes, copy: ObjectTable)] {
        let removals = [
            "DELETE FROM tm_objects WHERE tm_entity = (SELECT number FROM tm_entities WHERE name = ?)",
            "DELETE FROM tm_locked WHERE entity = (SELECT number FROM tm_entities WHERE name = ?)",
            "DELETE FROM tm_links WHERE entity = ?",
            "DELETE FROM tm_lookalikes WHERE entity = ?",
            "UPDATE tm_entities SET visible = 0 WHERE name = ?",
        ]
        var copies: [(name: Bytes, copy: ObjectTable)] = []
        for name in affected {
            for (table, filter) in try snapshot.tables(holding: name) {
                copies.append((name, try table.copy(where: filter, to: "temp.tm_relocating_\(copies.count)")))
            }
            if let entity = old?.concreteEntity(originallyNamed: name) {
                let layout = snapshot.layout(of: entity)
                for case let table? in [layout.name, layout.searchTable] {
                    try snapshot.connection.execute("DROP TABLE main.\(table)")
                }
            }
            for sql in removals { try snapshot.connection[sql].run([.text(name)]) }
        }
        return copies
    }

    private func bringBack(_ copy: ObjectTable, of name: Bytes, noting migration: inout ModelMigration) throws {
        let entity = new.concreteEntity(originallyNamed: name)
        let oldEntity = old?.concreteEntity(originallyNamed: name)
        let hasNewKey = Self.keySignature(of: entity) != Self.keySignature(of: oldEntity)
        let isChanged = changed.contains(name)
        // By relationship, how many objects have a value there that is no link.
        var unusableCounts: [String: Int] = [:]
        try copy.scan("", []) { object in
            if let entity, object.visibility.isVisible {
                if hasNewKey { try Self.checkKey(of: object, as: entity) }
                for relationship in entity.relationships where isChanged && Self.holdsNoLinks(object, in: relationship)
                {
                    unusableCounts[relationship.name, default: 0] += 1
                }
            }
            try rows.relocate(object, as: entity, changesVisibleValues: isChanged)
            migration.rewrittenObjects += 1
            return true
        }
        try snapshot.connection.execute("DROP TABLE \(copy.sqlName)")
        for (relationship, count) in unusableCounts.sorted(by: { $0.key < $1.key }) {
            migration.warnings.append(
                "\(entity?.name ?? "").\(relationship): \(count.counting("object")) with a value that this "
                    + "relationship cannot show, such as nested objects. "
                    + "It is kept; import the data again to make links of it.")
        }
    }

    // MARK: Checking

    private static func keySignature(of entity: Entity?) -> [String] {
        entity?.key.flatMap { [$0.originalName.string, $0.columnType.rawValue] } ?? []
    }

    /// A key shows the id, so another value would be hidden, and an import would make a second object for it.
    private static func checkKey(of object: StoredObject, as entity: Entity) throws {
        guard !entity.key.isEmpty else { return }
        let values = entity.keyValues(of: object.key.id) ?? []
        let cellsAgree = zip(entity.key, values).allSatisfy { attribute, value in
            guard let cell = object.state[attribute.originalName], !cell.value.isNull else { return true }
            return attribute.reading(cell.value)?.json == value.json
        }
        if !values.isEmpty, cellsAgree, entity.id(ofKey: values) == object.key.id { return }
        let key = entity.key.map { "\($0.name) (\($0.columnType.rawValue))" }.joined(separator: ", ")
        throw TidemarkError(
            .model,
            "\(entity.name) cannot have the key \(key): \(object.objectID) would need another id, "
                + "and an id never changes. Make the key a string that holds the present ids, "
                + "or leave it out and use \"unique\". Or apply the model to a new store, "
                + "and import the output of 'tidemark query' there.\nThe store is unchanged.")
    }

    private static func holdsNoLinks(_ object: StoredObject, in relationship: Property) -> Bool {
        guard let value = object.state[relationship.originalName]?.value, !value.isNull else { return false }
        guard relationship.isMany else { return value.asID == nil }
        return JSONValue(canonical: value).all(\.json.asID) == nil
    }
}
