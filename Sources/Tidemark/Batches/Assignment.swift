import TidemarkBase
import TidemarkModel

/// What ``Context/batchUpdate(_:_:)`` does to one attribute or to-one of each object.
public struct Assignment<Object: ManagedObject>: Sendable {
    enum Action: Sendable {
        case set(Result<Bytes, TidemarkError>)
        case add(JSONValue)
        /// Makes the function from the column that an object has to the JSON that it gets.
        case change(@Sendable () -> (SQLValue) throws -> Bytes)
    }

    let property: PropertyName
    let action: Action

    /// Gives every object this value.
    public static func set<Value>(_ path: ReferenceWritableKeyPath<Object, Value> & Sendable, to value: Value)
        -> Assignment
    {
        Assignment(property: .path(path), action: .set(Result { () throws(TidemarkError) in try Constant(value).json }))
    }

    /// Gives every object this value of the property with this name, as ``ManagedObject/setValue(_:forKey:)`` takes it.
    public static func set(_ name: String, to value: JSONValue) -> Assignment {
        Assignment(property: .text(name), action: .set(.success(value.json)))
    }

    /// Gives each object what a function makes of the value that it has. If that throws, nothing is changed.
    public static func change<Value>(
        _ path: ReferenceWritableKeyPath<Object, Value> & Sendable,
        _ transform: @escaping @Sendable (Value) throws -> Value
    ) -> Assignment {
        let action = Action.change {
            let codec = AttributeCodec<Value>.known
            let (decode, encode, type) = (codec?.decode, codec?.encode, codec?.type ?? .string)
            return { column in
                guard let old = decode?(column), column.isNull || encode?(old) != .null else {
                    let shown = type.json(of: column).string.excerpt
                    throw TidemarkError(
                        .invalidData,
                        "\(Probe.title(of: path)) cannot be changed, since \(shown) is no \(Value.self). Set it instead."
                    )
                }
                let new = try transform(old)
                guard let changed = encode?(new) else {
                    throw TidemarkError(
                        .invalidData,
                        "\(Probe.title(of: path)) cannot hold \(String(describing: new).excerpt). Give it another value."
                    )
                }
                return type.json(of: changed)
            }
        }
        return Assignment(property: .path(path), action: action)
    }

    /// Adds a number, or a string that holds one, to a counter. The adds of other devices count too.
    public static func add(_ amount: JSONValue, to counter: PartialKeyPath<Object> & Sendable) -> Assignment {
        Assignment(property: .path(counter), action: .add(amount))
    }
}
