import TidemarkBase

/// An attribute or a relationship of a checked model, with what follows from its settings.
///
/// It is valid only while its model lives. It is `Sendable` because nothing changes it in that time: `link` is set
/// while the model is made, and cleared when it goes.
package final class Property: @unchecked Sendable {
    package let name: String
    /// The name as bytes.
    package let presentName: Bytes
    /// The name that it travels under.
    package let originalName: Bytes
    package let spec: PropertySpec
    /// The entity that declares it. Descendants of that entity share this object.
    package unowned let owner: Entity
    /// Its index among its entity's properties, or -1 for an implicit inverse.
    package let slot: Int
    package let isKey: Bool
    /// Whether its values are encrypted on the device.
    package let isSealed: Bool
    /// Nil for a relationship.
    package let type: AttributeType?
    package let isMany: Bool
    package let isOptional: Bool
    /// What shows where there is no cell, or none that can be read. It is null if the model gives no default.
    package let defaultValue: AttributeType.Value
    /// It reads an attribute's values. That of a relationship is not used.
    let cellReader: CellReader
    /// Whether it has a `dateFormat`, a `decimalSeparator` or `nullValues`.
    let hasImportSettings: Bool
    /// Nil if it has no range, length or pattern.
    private let checks: AttributeChecks?
    /// Where a relationship leads. It is nil for an attribute.
    var link: (target: Entity, inverse: Property)?

    init(_ spec: PropertySpec, owner: Entity, slot: Int, isKey: Bool) {
        self.spec = spec
        self.owner = owner
        self.slot = slot
        self.isKey = isKey
        isSealed = spec.isSealed ?? (owner.sealsByDefault && spec.type != nil && !isKey)
        name = spec.name
        presentName = Bytes(spec.name)
        originalName = Bytes(spec.originalName ?? spec.name)
        type = spec.type
        isMany = spec.isMany
        isOptional = spec.isOptional
        defaultValue = spec.defaultValue.flatMap { spec.type?.read($0.json) } ?? .null
        cellReader = CellReader(spec, type: spec.type ?? .string)
        hasImportSettings =
            spec.dateFormat != nil || spec.decimalSeparator != nil || !spec.nullValues.isEmpty
        if let type = spec.type {
            let declared = AttributeChecks(spec, type: type)
            checks = declared.isEmpty ? nil : declared
        } else {
            checks = nil
        }
    }

    /// Makes the to-many that is the other side of a relationship that declares none. With it every relationship has
    /// two sides, and the rules need no case for one without.
    convenience init(implicitInverseOf relationship: Property, on entity: Entity) {
        var spec = PropertySpec(name: "\(relationship.owner.name).\(relationship.name)")
        spec.isMany = true
        spec.isOptional = true
        self.init(spec, owner: entity, slot: -1, isKey: false)
        link = (relationship.owner, relationship)
    }

    /// The entity that a relationship leads to.
    package var target: Entity { link?.target ?? owner }
    /// A relationship's other side.
    package var inverse: Property { link?.inverse ?? self }

    /// Whether this is an inverse that the model does not declare.
    package var isImplicit: Bool { slot < 0 }
    package var isToOne: Bool { type == nil && !isMany }
    package var isOneToOne: Bool { isToOne && !inverse.isMany }
    /// Whether an object's own cells can hold links of this relationship. The inverse of a to-one holds none.
    package var holdsLinks: Bool {
        if isToOne { return true }
        return isMany && !isImplicit && inverse.isMany
    }
    /// Whether it is printed as an array of ids.
    package var isPrintedList: Bool { isMany && (holdsLinks || spec.isOrdered) }
    /// Whether an object needs what this leads to: so much that a delete of that is undone while the object shows.
    package var needsTarget: Bool {
        switch inverse.spec.onDelete {
        case .deny: true
        case .nullify: isToOne && !isOptional
        case .cascade, .noAction: false
        }
    }
    /// Whether an object needs, or cascades from, what this leads to.
    package var dependsOnTarget: Bool { needsTarget || inverse.spec.onDelete == .cascade }
    /// Whether it has a `minCount` or a `maxCount`.
    package var hasCounts: Bool { spec.minCount != nil || spec.maxCount != nil }

    /// The type of its column. A to-one's holds an id.
    package var columnType: AttributeType { type ?? .string }

    /// Whether a column's value breaks nothing.
    package func accepts(_ value: SQLValue) -> Bool {
        if value.isNull { return isOptional }
        return checks?.failure(of: value) == nil
    }

    /// What an attribute's stored cell shows, or nil if it cannot be read as this type. See `CellReader`.
    package func reading(_ json: Bytes) -> AttributeType.Value? { cellReader.read(json) }

    /// What a column's value breaks, if anything.
    package func failure(of value: SQLValue, in object: @autoclosure () -> ObjectID) -> ValidationFailure? {
        if value.isNull {
            if isOptional { return nil }
            return ValidationFailure(.required, object(), property: name, "it is required. Give it a value.")
        }
        guard let (kind, rule) = checks?.failure(of: value) else { return nil }
        let json = columnType.json(of: value)
        let reason = "\(json.string.excerpt) \(rule)."
        return ValidationFailure(kind, object(), property: name, value: json, reason)
    }

    /// The failure for a value that is not of this property's type. `reason` goes on from the value.
    package func typeFailure(of json: Bytes, in object: ObjectID, reason: String? = nil) -> ValidationFailure {
        let expected = type?.expectation ?? (isMany ? "an array of ids" : "the id of a \(target.name)")
        let complaint = reason ?? "is not \(expected)."
        return ValidationFailure(
            .type, object, property: name, value: json, "\(json.string.excerpt) \(complaint)")
    }
}
