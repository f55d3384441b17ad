import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// The store as of one commit, or as a transaction has made it so far. Every read goes through one.
///
/// It holds prepared statements and caches, so it is valid only inside the closure that it is lent to.
package final class Snapshot {
    package internal(set) var replica: UInt64
    /// What tells the store's file from a copy of it. It is nil until the store `roams`.
    var fileOrigin: String?
    /// The number of the latest change.
    package internal(set) var lastChange: Int
    private(set) var modelNumber: Int
    private(set) var schema: Schema?
    package let sealer: Sealer
    let connection: Connection
    let entities: NameTable
    let authors: NameTable
    let rightsCache: RightsCache
    private(set) var looseTable: ObjectTable
    lazy var suspendedIndexes: SuspendedIndexes = SuspendedIndexes(for: self)
    lazy var links: LinkIndex = LinkIndex(for: self)
    private var declaredTables: [ObjectTable?]
    private var knownToHaveFileTables: Bool?

    init(on connection: Connection, schemas: SchemaCache, rights: RightsCache, keyring: Keyring?) throws {
        sealer = Sealer(keyring: keyring)
        rightsCache = rights
        let origin = connection.format >= 2 ? "origin" : "NULL"
        let state = try connection["SELECT replica, last_change, model_number, \(origin) FROM tm_state"].first { row in
            (
                replica: row.bits(0), lastChange: row.integer(1), modelNumber: row.integer(2),
                origin: row.isNull(3) ? nil : row.string(3)
            )
        }
        guard let state else { throw connection.damaged("tm_state is empty") }
        replica = state.replica
        fileOrigin = state.origin
        lastChange = state.lastChange
        modelNumber = state.modelNumber
        self.connection = connection
        schema = try schemas.schema(number: modelNumber, on: connection)
        entities = NameTable("tm_entities", on: connection)
        authors = NameTable("tm_authors", on: connection)
        looseTable = ObjectTable(nil, model: schema?.model, on: connection, entities: entities)
        declaredTables = Array(repeating: nil, count: schema?.layouts.count ?? 0)
    }

    package var model: Model? { schema?.model }

    /// Whether the store has ever met a side hub, or a second main hub.
    package var roams: Bool { fileOrigin != nil }

    /// Reads by another model from here on.
    func use(_ model: Model, number: Int) {
        schema = Schema(model)
        modelNumber = number
        links = LinkIndex(for: self)
        looseTable = ObjectTable(nil, model: model, on: connection, entities: entities)
        declaredTables = Array(repeating: nil, count: model.entities.count)
    }

    /// Whether the store has ever had a file or a reference to one.
    func hasFileTables() throws -> Bool {
        let exist = try knownToHaveFileTables ?? FileTables.exist(on: connection)
        knownToHaveFileTables = exist
        return exist
    }

    /// In a transaction only.
    func makeFileTables() throws {
        guard try !hasFileTables() else { return }
        try FileTables.create(on: connection)
        knownToHaveFileTables = true
    }

    /// The latest change that `FileIndex` has seen. It is behind after release 1 has written.
    func lastIndexedChange() throws -> Int { try connection.integer("SELECT indexed_change FROM tm_state") }

    /// Every table that holds objects.
    var tables: [ObjectTable] { [looseTable] + (model?.entities ?? []).filter { !$0.isAbstract }.map(table) }

    /// The table of an entity's visible objects.
    func table(of entity: Entity?) -> ObjectTable {
        guard let entity, let schema else { return looseTable }
        if let table = declaredTables[entity.number] { return table }
        let table = ObjectTable(schema[entity], model: model, on: connection, entities: entities)
        declaredTables[entity.number] = table
        return table
    }

    func layout(of entity: Entity) -> TableLayout { schema?[entity] ?? TableLayout(entity) }

    /// The object with this key, visible or not.
    package func load(_ key: ObjectKey) throws -> StoredObject? {
        try load(key, of: model?.concreteEntity(originallyNamed: key.entity))
    }

    func load(_ key: ObjectKey, of entity: Entity?) throws -> StoredObject? {
        try entity.flatMap { try table(of: $0).load(key) } ?? looseTable.load(key)
    }

    /// The key that an id with a present name travels under.
    package func key(of id: ObjectID) -> ObjectKey {
        guard let entity = model?.entity(named: id.key.entity) else { return ObjectKey(undeclared: id.key) }
        return ObjectKey(entity: entity.originalName, id: entity.canonicalID(id.key.id))
    }

    package func objectID(of key: ObjectKey) -> ObjectID {
        model?.concreteEntity(originallyNamed: key.entity)?.objectID(key.id) ?? ObjectID(key.asUndeclared)
    }

    /// How many objects each entity shows, sorted by present name, without the entities that show none.
    package func counts() throws -> [(name: Bytes, original: Bytes, count: Int)] {
        try connection["SELECT name, visible FROM tm_entities WHERE visible > 0"].all { row in
            let original = row.bytes(0)
            return (model?.concreteEntity(originallyNamed: original)?.presentName ?? original, original, row.integer(1))
        }
        .sorted { ($0.0, $0.1) < ($1.0, $1.1) }
    }
}
