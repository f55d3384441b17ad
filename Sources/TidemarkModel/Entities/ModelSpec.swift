import TidemarkBase
import TidemarkMerge

/// What deleting an object does to the objects that it is related to.
public enum DeleteRule: String, CaseIterable, Sendable {
    /// They forget it.
    case nullify
    /// They are deleted too.
    case cascade
    /// The delete is refused while there are any.
    case deny
    /// They keep its id, which then resolves to nothing.
    case noAction
}

/// An entity as it is declared, before it is checked. Model files and Swift classes both come to this.
package struct EntitySpec: Equatable, Sendable {
    package var name: String
    package var originalName: String?
    package var parent: String?
    package var isAbstract: Bool = false
    /// Whether its attributes and its descendants' are sealed, but for the key and those that say otherwise.
    package var isSealed: Bool = false
    package var key: [String] = []
    package var properties: [PropertySpec] = []
    package var unique: [[String]] = []
    package var indexes: [[String]] = []
    package var search: [String] = []

    package init(name: String) { self.name = name }
}

/// An attribute, which has a `type`, or a relationship, which has a `target`.
package struct PropertySpec: Equatable, Sendable {
    package var name: String
    package var originalName: String?
    package var isOptional: Bool = false
    package var jsonKey: String?

    package var type: AttributeType?
    package var defaultValue: JSONValue?
    package var min: JSONValue?
    package var max: JSONValue?
    package var minLength: Int?
    package var maxLength: Int?
    package var pattern: String?
    package var dateFormat: String?
    package var decimalSeparator: String?
    package var nullValues: [JSONValue] = []
    package var merge: MergeStrategy?
    /// Nil leaves it to the entity.
    package var isSealed: Bool?

    package var target: String?
    package var inverse: String?
    package var isMany: Bool = false
    package var isOrdered: Bool = false
    package var minCount: Int?
    package var maxCount: Int?
    package var onDelete: DeleteRule = .nullify

    package init(name: String) { self.name = name }
}
