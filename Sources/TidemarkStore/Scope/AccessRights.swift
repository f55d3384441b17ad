import TidemarkBase
import TidemarkModel
import TidemarkRoles

/// What this device may do, as of its last contact with the hub. Use it to leave out of a screen what a save would refuse.
///
/// The answers are about an entity as a whole. A rule with a `where` holds only for the objects that match it.
public struct AccessRights: Equatable, Sendable {
    package let rights: Rights
    let model: Model?

    /// Whether the token can only pull.
    public var isReadOnly: Bool { rights.isReadOnly }

    /// The token's values by name, such as `["shop": ["north"]]`.
    public var values: [String: [String]] {
        rights.assignment?.values.mapValues { $0.map(\.string) } ?? [:]
    }

    /// Whether any objects of this entity reach the device.
    public func canRead(_ entity: String) -> Bool {
        !rights.hasRole || !rules(for: entity).isEmpty
    }

    /// Whether it may create objects of this entity.
    public func canCreate(_ entity: String) -> Bool {
        rights.isUnrestricted || rules(for: entity).contains(where: \.canCreate)
    }

    /// Whether it may delete objects of this entity.
    public func canDelete(_ entity: String) -> Bool {
        rights.isUnrestricted || rules(for: entity).contains(where: \.canDelete)
    }

    /// Whether it may change this property of an object that exists.
    public func canWrite(_ property: String, of entity: String) -> Bool {
        let declared = model?.entity(named: Bytes(entity))?.property(named: Bytes(property))
        let name = declared?.originalName ?? Bytes(property)
        return rights.isUnrestricted || rules(for: entity).contains { $0.allowsWriting(name) }
    }

    private func rules(for entity: String) -> [Rule] {
        let name = model?.entity(named: Bytes(entity))?.originalName ?? Bytes(entity)
        return rights.permits(for: name).map(\.rule)
    }

    /// Null for a device that may do everything.
    var json: JSONValue {
        guard !rights.isUnrestricted else { return .null }
        return [
            "readOnly": JSONValue(isReadOnly), "values": rights.assignment?.valuesJSON ?? [:],
            "rules": rights.json["rules"] ?? .null,
        ]
    }
}
