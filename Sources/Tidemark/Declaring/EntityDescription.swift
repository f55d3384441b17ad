import TidemarkModel

/// What a model says of one entity, with all that it inherits.
public struct EntityDescription: Hashable, Sendable {
    /// Its name.
    public let name: String
    /// The name of the entity that it inherits from.
    public let parent: String?
    /// Whether only its descendants have objects.
    public let isAbstract: Bool
    /// The names of the attributes whose values are an object's id.
    public let key: [String]
    /// Its attributes, by name.
    public let attributes: [AttributeDescription]
    /// Its relationships, by name.
    public let relationships: [RelationshipDescription]
}

/// What a model says of one attribute. ``Model/json`` has its checks too.
public struct AttributeDescription: Hashable, Sendable {
    /// Its name.
    public let name: String
    /// Its type as a model file writes it, such as `string` or `date`.
    public let type: String
    /// Whether it may be nil.
    public let isOptional: Bool
    /// What it shows until it is set, if the model says.
    public let defaultValue: JSONValue?
    /// Whether its values are encrypted on the device.
    public let isSealed: Bool
}

/// What a model says of one relationship.
public struct RelationshipDescription: Hashable, Sendable {
    /// Its name.
    public let name: String
    /// The name of the entity that it leads to.
    public let target: String
    /// The name of its other side, if the model has one.
    public let inverse: String?
    /// Whether it leads to many objects.
    public let isToMany: Bool
    /// Whether its members keep their order.
    public let isOrdered: Bool
    /// Whether it may be empty.
    public let isOptional: Bool
    /// What deleting an object does to those that it leads to.
    public let deleteRule: DeleteRule
}

extension Model {
    /// Its entities, by name.
    public var entityDescriptions: [EntityDescription] {
        entities.map { entity in
            let properties = entity.properties.sorted { $0.name < $1.name }
            return EntityDescription(
                name: entity.name, parent: entity.parent?.name, isAbstract: entity.isAbstract,
                key: entity.key.map(\.name),
                attributes: properties.filter { $0.type != nil }.map(Self.describe(attribute:)),
                relationships: properties.filter { $0.type == nil }.map(Self.describe(relationship:)))
        }
    }

    private static func describe(attribute: Property) -> AttributeDescription {
        AttributeDescription(
            name: attribute.name, type: attribute.columnType.rawValue, isOptional: attribute.isOptional,
            defaultValue: attribute.spec.defaultValue, isSealed: attribute.isSealed)
    }

    private static func describe(relationship: Property) -> RelationshipDescription {
        RelationshipDescription(
            name: relationship.name, target: relationship.target.name,
            inverse: relationship.inverse.isImplicit ? nil : relationship.inverse.name, isToMany: relationship.isMany,
            isOrdered: relationship.spec.isOrdered, isOptional: relationship.isOptional,
            deleteRule: relationship.spec.onDelete)
    }
}
