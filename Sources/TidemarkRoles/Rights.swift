import TidemarkBase
import TidemarkMerge

/// What one device may hold and change. The hub works them out from the token and the rules, and tells the device.
///
/// Both sides ask the same rights the same questions. The device asks so that it can refuse a write at once, and the hub
/// because it trusts no device.
package final class Rights: Sendable, Equatable {
    /// For how long an object belongs on the device.
    package enum Stay: Equatable, Sendable {
        /// It matches no rule.
        case outside
        /// Up to this time of the hub's clock.
        case until(Instant)
        case always

        package func includes(_ time: Instant) -> Bool {
            guard case .until(let end) = self else { return self == .always }
            return time <= end
        }
    }

    /// Those of a token without a role, and of a device that has not heard of any.
    package static let unrestricted: Rights = Rights(json: [:])
    package static let readOnly: Rights = Rights(json: ["readOnly": true], isReadOnly: true)

    /// The form in which they travel and are stored. Equal rights have equal text.
    package let json: JSONValue
    /// Nil for a device that holds the whole space.
    package let assignment: Assignment?
    package let isReadOnly: Bool
    /// By the entity's original name, or by `Role.otherEntities`.
    package let permitsByEntity: [Bytes: [Permit]]

    /// - Parameter revision: Changes whenever the role's rules do, so that rules which are changed and then changed back
    ///   still count as new.
    package convenience init(_ assignment: Assignment, rules role: Role, revision: Int) {
        self.init(
            json: ["token": assignment.json, "rules": role.json, "revision": JSONValue(revision)],
            assignment: assignment,
            permits: role.rules.mapValues { rules in rules.map { Permit($0, for: assignment) } })
    }

    private init(
        json: JSONValue, assignment: Assignment? = nil, isReadOnly: Bool = false, permits: [Bytes: [Permit]] = [:]
    ) {
        self.json = json
        self.assignment = assignment
        self.isReadOnly = isReadOnly
        permitsByEntity = permits
    }

    /// Reads what `json` holds, or returns nil if it is something else.
    package static func decoding(_ json: JSONValue) -> Rights? {
        if json == unrestricted.json { return unrestricted }
        if json == readOnly.json { return readOnly }
        guard let assignment = json["token"].flatMap(Assignment.init(json:)) else { return nil }
        guard let role = json["rules"].flatMap(Role.init(json:)) else { return nil }
        let permits = role.rules.mapValues { rules in rules.map { Permit($0, for: assignment) } }
        // The text is kept as it came, since the hub knows these rights by its fingerprint.
        return Rights(json: json, assignment: assignment, permits: permits)
    }

    package static func == (left: Rights, right: Rights) -> Bool { left.json == right.json }

    /// What a request names its sender's rights by. Nil for unrestricted ones.
    package var version: String? { isUnrestricted ? nil : json.json.fingerprint.hexadecimal }
    package var isUnrestricted: Bool { assignment == nil && !isReadOnly }
    package var hasRole: Bool { assignment != nil }

    /// The names that the role's rules use and the token has no value for.
    package var missingValues: [String] {
        let role = Role(rules: permitsByEntity.mapValues { $0.map(\.rule) })
        return role.variables.filter { assignment?.values[$0] == nil }.sorted()
    }

    /// Whether the passing of time alone can take an object out of the scope.
    package var hasRetention: Bool {
        permitsByEntity.values.joined().contains { $0.rule.retention != nil }
    }

    /// The role's rules for an entity. No rule reaches the published model.
    package func permits(for entity: Bytes) -> [Permit] {
        if let named = permitsByEntity[entity] { return named }
        return entity == ObjectKey.publishedModel.entity ? [] : permitsByEntity[Role.otherEntities] ?? []
    }

    /// For how long an object with these cells is in the scope.
    package func stay(of key: ObjectKey, _ state: ObjectState) -> Stay {
        guard hasRole, key != .publishedModel else { return .always }
        var latest: Instant?
        for permit in permits(for: key.entity) where permit.matches(key.id, state) {
            guard let expiry = permit.expiry(of: state) else { return .always }
            latest = max(latest ?? expiry, expiry)
        }
        return latest.map(Stay.until) ?? .outside
    }

    /// Whether every object of an entity is always in the scope, so that none needs a look.
    package func includesAll(of entity: Bytes) -> Bool {
        !hasRole || permits(for: entity).contains { $0.rule.condition == nil && $0.rule.retention == nil }
    }
}

extension ObjectKey {
    /// The reserved object that holds a space's model. It has no mark of creation, so no release ever shows it.
    package static let publishedModel: ObjectKey = ObjectKey(entity: "tidemark:model", id: "published")
}
