/// One difference between a model and the one that follows it. Its description is a line of a migration's plan.
package enum ModelChange: Equatable, Sendable, CustomStringConvertible {
    /// Something that an entity declares about all of its objects.
    package enum EntitySetting: Sendable, CustomStringConvertible {
        case key
        case uniqueLists
        case indexes
        case inheritance
        case sealing
        case search

        package var description: String {
            switch self {
            case .key: "key"
            case .uniqueLists: "unique lists"
            case .indexes: "indexes"
            case .inheritance: "inheritance"
            case .sealing: "sealing"
            case .search: "search"
            }
        }
    }

    case addsEntity(String)
    case removesEntity(String)
    case renamesEntity(String, to: String)
    case changesEntity(String, EntitySetting)
    case addsProperty(String, entity: String)
    case removesProperty(String, entity: String)
    case renamesProperty(String, entity: String, to: String)
    /// A type of nil stands for a relationship.
    case retypesProperty(String, entity: String, from: AttributeType?, to: AttributeType?)
    case changesProperty(String, entity: String)

    /// Whether values that were declared become undeclared.
    package var isRemoval: Bool {
        switch self {
        case .removesEntity, .removesProperty: true
        default: false
        }
    }

    package var description: String {
        switch self {
        case .addsEntity(let entity):
            "adds \(entity)"
        case .removesEntity(let entity):
            "removes \(entity)"
        case .renamesEntity(let entity, let newName):
            "renames \(entity) to \(newName)"
        case .changesEntity(let entity, let setting):
            "changes the \(setting) of \(entity)"
        case .addsProperty(let property, let entity):
            "adds \(entity).\(property)"
        case .removesProperty(let property, let entity):
            "removes \(entity).\(property)"
        case .renamesProperty(let property, let entity, let newName):
            "renames \(entity).\(property) to \(newName)"
        case .retypesProperty(let property, let entity, let old, let new):
            "retypes \(entity).\(property) from \(Self.name(of: old)) to \(Self.name(of: new))"
        case .changesProperty(let property, let entity):
            "changes the settings of \(entity).\(property)"
        }
    }

    private static func name(of type: AttributeType?) -> String { type?.rawValue ?? "a relationship" }
}
