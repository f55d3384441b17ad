import TidemarkBase
import TidemarkModel

/// A Swift value as a column would hold it. An object or an `ObjectID` stands for its id.
struct Constant: Sendable {
    let column: SQLValue
    let type: AttributeType

    var json: Bytes { type.json(of: column) }

    init(_ value: Any) throws(TidemarkError) {
        func encode<Value>(_ value: Value) -> (SQLValue, AttributeType)? {
            guard let codec = AttributeCodec<Value>.known, let column = codec.encode(value) else { return nil }
            return (column, codec.type)
        }
        if let id = value as? ObjectID ?? (value as? ManagedObject)?.objectID {
            (column, type) = (.text(id.key.id), .string)
        } else if case Optional<Any>.none = value {
            (column, type) = (.null, .string)
        } else if let encoded = _openExistential(value, do: encode) {
            (column, type) = encoded
        } else {
            throw TidemarkError(
                .usage,
                "The value \(String(describing: value).quoted) cannot become SQL. Give one of a type that an attribute can have."
            )
        }
    }

    /// The JSON of an argument of a condition in the text form. It may be a list of values, for `IN`.
    static func json(ofArgument value: Any?) throws(TidemarkError) -> Bytes {
        guard let value else { return .null }
        guard let list = value as? [Any] ?? (value as? Set<AnyHashable>)?.map(\.base) else {
            return try Constant(value).json
        }
        return Bytes(jsonArray: try list.map(json(ofArgument:)))
    }
}

extension ObjectID {
    /// The id that these values of a class's key give.
    init(of type: ManagedObject.Type, key values: [Any], in model: Model?) throws(TidemarkError) {
        guard let entity = model?.entity(named: Bytes(type.entityName)) else { throw ClassMap.lacking(type) }
        let given = try values.map { value throws(TidemarkError) in try Constant(value).json }
        let parts = zip(entity.key, given).compactMap { $0.columnType.read($1) }
        if entity.key.isEmpty, given.count == 1, let id = given[0].asID {
            self = entity.objectID(id)
            return
        }
        guard !parts.isEmpty, parts.count == entity.key.count, given.count == parts.count else {
            let wanted = entity.key.map { "\($0.name) (\($0.columnType.expectation))" }.joined(separator: ", ")
            throw TidemarkError(.usage, "The key of \(type) is \(wanted.isEmpty ? "its id" : wanted). Give just that.")
        }
        self = entity.objectID(entity.id(ofKey: parts))
    }
}
