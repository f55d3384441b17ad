/// What names an object, in every context, process and replica.
public struct ObjectID: Hashable, Sendable, CustomStringConvertible {
    package let key: ObjectKey

    /// The id of the object `id` of an entity.
    public init(entity: String, id: String) { key = ObjectKey(entity: Bytes(entity), id: Bytes(id)) }

    /// The entity's name.
    public var entity: String { key.entity.string }
    /// The id within the entity.
    public var id: String { key.id.string }
    /// The entity and the id.
    public var description: String { key.description }
}
