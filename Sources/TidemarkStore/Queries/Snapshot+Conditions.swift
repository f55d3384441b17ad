import TidemarkBase
import TidemarkModel

extension Snapshot {
    /// Whether an object shows, and meets a condition in the words of `query --where`.
    package func object(_ id: ObjectID, meets condition: String) throws -> Bool {
        guard let row = try row(id.key) else { return false }
        var query = try query(of: row.key.entity.string, where: condition, sort: nil, limit: nil)
        let isThisObject = Condition.compare(.value(PropertyPath()), .equal, .constant(.text(row.key.id)))
        query.condition = .all([isThisObject, query.condition])
        return try count(query) > 0
    }
}
