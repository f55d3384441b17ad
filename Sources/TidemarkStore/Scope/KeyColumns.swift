import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// The reserved tables about single objects name each by the number of its entity and its id.
extension Snapshot {
    /// The two columns of a key. In a transaction only, since it may have to number the entity.
    func columns(of key: ObjectKey) throws -> [SQLValue] {
        [.integer(try entities.number(of: key.entity)), .text(key.id)]
    }

    /// Runs a query whose first two columns are those of a key.
    func keys(selectedBy sql: String, _ values: [SQLValue] = []) throws -> [ObjectKey] {
        try connection[sql].all(values) { ObjectKey(entity: try entities.name(of: $0.integer(0)), id: $0.bytes(1)) }
    }

    /// For each table, a query for the two columns of its objects' keys. It can take a `WHERE`.
    func queriesForAllKeys() throws -> [String] {
        var queries = ["SELECT tm_entity AS entity, tm_id AS id FROM tm_objects"]
        for entity in model?.entities ?? [] where !entity.isAbstract {
            guard let number = try entities.existingNumber(of: entity.originalName) else { continue }
            let layout = layout(of: entity)
            queries.append("SELECT \(number) AS entity, \(layout.id) AS id FROM \(layout.name)")
        }
        return queries
    }
}
