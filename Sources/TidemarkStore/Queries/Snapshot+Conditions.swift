import TidemarkBase
import TidemarkModel

extension Snapshot {
    /// Whether an object shows, and meets a condition in the words of `query --where`.
    package func object(_ id: ObjectID, meets condition: String) throws -> Bool {
        guard let row = try row(id.key) else { return false }
        return try selects(row.key.id, query(of: row.key.entity.string, where: condition, sort: nil, limit: nil))
    }

    /// Whether a query selects the object with this id.
    package func selects(_ id: Bytes, _ given: Query) throws -> Bool {
        var query = given
        let isThisObject = Condition.compare(.value(PropertyPath()), .equal, .constant(.text(id)))
        query.condition = .all([isThisObject, query.condition])
        return try count(query) > 0
    }
}
