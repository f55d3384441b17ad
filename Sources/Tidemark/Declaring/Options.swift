import TidemarkMerge

/// A check or setting of an attribute. Each has the meaning of the model file's key of the same name.
public struct AttributeOption: Sendable {
    enum Kind {
        case key, unique, indexed
        /// Options are made anew with every object, so these are worked out only when the class is described.
        case min(@Sendable () -> JSONValue)
        case max(@Sendable () -> JSONValue)
        case minLength(Int)
        case maxLength(Int)
        case pattern(String)
        case merge(MergeStrategy)
        case sealed(Bool)
        case originalName(String)
        case jsonKey(String)
        case dateFormat(String)
        case decimalSeparator(String)
        case nullValues([JSONValue])
        case name(String)
        case defaultValue(@Sendable () -> JSONValue)
    }

    let kind: Kind

    /// Its value is the object's id. Without this, that is a required attribute named `id`, if there is one.
    public static var key: AttributeOption { AttributeOption(kind: .key) }
    /// No two objects have the same value.
    public static var unique: AttributeOption { AttributeOption(kind: .unique) }
    /// Its column gets an index.
    public static var indexed: AttributeOption { AttributeOption(kind: .indexed) }
    /// Its values are encrypted on the device, with the keyring that the container was given.
    public static var sealed: AttributeOption { AttributeOption(kind: .sealed(true)) }
    /// Its values are not encrypted, although its entity is sealed.
    public static var unsealed: AttributeOption { AttributeOption(kind: .sealed(false)) }
    /// The attribute's name, in place of the property's.
    public static func name(_ name: String) -> AttributeOption { AttributeOption(kind: .name(name)) }
    /// The model's default in the type's JSON, for a type that has no literal.
    public static func `default`(_ value: @autoclosure @escaping @Sendable () -> JSONValue) -> AttributeOption {
        AttributeOption(kind: .defaultValue(value))
    }
    /// The minimum value, in the type's JSON.
    public static func min(_ value: @autoclosure @escaping @Sendable () -> JSONValue) -> AttributeOption {
        AttributeOption(kind: .min(value))
    }
    /// The maximum value, in the type's JSON.
    public static func max(_ value: @autoclosure @escaping @Sendable () -> JSONValue) -> AttributeOption {
        AttributeOption(kind: .max(value))
    }
    /// The minimum number of code points, or bytes of `Data`.
    public static func minLength(_ length: Int) -> AttributeOption { AttributeOption(kind: .minLength(length)) }
    /// The maximum number of code points, or bytes of `Data`.
    public static func maxLength(_ length: Int) -> AttributeOption { AttributeOption(kind: .maxLength(length)) }
    /// How edits that devices make at once combine.
    public static func merge(_ strategy: MergeStrategy) -> AttributeOption { AttributeOption(kind: .merge(strategy)) }
    /// A regular expression that the whole value matches.
    public static func pattern(_ pattern: String) -> AttributeOption { AttributeOption(kind: .pattern(pattern)) }
    /// The first name that it ever had, which it travels under.
    public static func originalName(_ name: String) -> AttributeOption { AttributeOption(kind: .originalName(name)) }
    /// The dotted path at which an import finds it.
    public static func jsonKey(_ path: String) -> AttributeOption { AttributeOption(kind: .jsonKey(path)) }
    /// How an import's dates are written, such as `dd/MM/yyyy`.
    public static func dateFormat(_ format: String) -> AttributeOption { AttributeOption(kind: .dateFormat(format)) }
    /// Whether an import's numbers have "." or "," before their fraction.
    public static func decimalSeparator(_ mark: String) -> AttributeOption {
        AttributeOption(kind: .decimalSeparator(mark))
    }
    /// Values that an import reads as null.
    public static func nullValues(_ values: JSONValue...) -> AttributeOption {
        AttributeOption(kind: .nullValues(values))
    }
}

/// A check or setting of a relationship.
public struct RelationshipOption: Sendable {
    enum Kind {
        case required, ordered
        case name(String)
        case minCount(Int)
        case maxCount(Int)
        case originalName(String)
        case jsonKey(String)
    }

    let kind: Kind

    /// A to-one must be set; a to-many must have its `minCount` even when it is empty.
    public static var required: RelationshipOption { RelationshipOption(kind: .required) }
    /// A to-many keeps the order that it is given. Otherwise saved members come by id.
    public static var ordered: RelationshipOption { RelationshipOption(kind: .ordered) }
    /// The relationship's name, in place of the property's.
    public static func name(_ name: String) -> RelationshipOption { RelationshipOption(kind: .name(name)) }
    /// The minimum number of members.
    public static func minCount(_ count: Int) -> RelationshipOption { RelationshipOption(kind: .minCount(count)) }
    /// The maximum number of members.
    public static func maxCount(_ count: Int) -> RelationshipOption { RelationshipOption(kind: .maxCount(count)) }
    /// The first name that it ever had, which it travels under.
    public static func originalName(_ name: String) -> RelationshipOption {
        RelationshipOption(kind: .originalName(name))
    }
    /// The dotted path at which an import finds it.
    public static func jsonKey(_ path: String) -> RelationshipOption { RelationshipOption(kind: .jsonKey(path)) }
}

/// A setting of a class's entity.
public struct EntityOption: Equatable, Sendable {
    enum Kind: Equatable {
        case abstract, sealed
        case name(String)
        case originalName(String)
        case key([String])
        case unique([String])
        case index([String])
        case search([String])
    }

    let kind: Kind

    /// Only its subclasses have objects.
    public static var abstract: EntityOption { EntityOption(kind: .abstract) }
    /// Every attribute is sealed, but for the key and those that are `unsealed`.
    public static var sealed: EntityOption { EntityOption(kind: .sealed) }
    /// The entity's name, in place of the class's.
    public static func name(_ name: String) -> EntityOption { EntityOption(kind: .name(name)) }
    /// The first name that it ever had, which it travels under.
    public static func originalName(_ name: String) -> EntityOption { EntityOption(kind: .originalName(name)) }
    /// The attributes whose values are the id. With none, every object gets a fresh UUID.
    public static func key(_ attributes: String...) -> EntityOption { EntityOption(kind: .key(attributes)) }
    /// No two objects have the same values in these properties.
    public static func unique(_ properties: String...) -> EntityOption { EntityOption(kind: .unique(properties)) }
    /// The attributes that a search looks in. Their words get an index.
    public static func search(_ attributes: String...) -> EntityOption { EntityOption(kind: .search(attributes)) }
    /// An index over these properties.
    public static func index(_ properties: String...) -> EntityOption { EntityOption(kind: .index(properties)) }
}
