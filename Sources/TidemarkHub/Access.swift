import TidemarkBase
import TidemarkRoles

/// What a token allows in its space.
package enum Access: Equatable, Sendable {
    case readWrite
    case readOnly
    /// It sees the fleet, and no object.
    case admin
    /// What the space's rules give this role.
    case role(Assignment)

    private static let withoutRole: [Access] = [.readWrite, .readOnly, .admin]
    private static let storedNameOfAnyRole: String = "role"

    /// What lists of tokens and devices print as the role.
    package var name: String {
        switch self {
        case .readWrite: "read-write"
        case .readOnly: "read-only"
        case .admin: "admin"
        case .role(let assignment): assignment.role
        }
    }

    package var assignment: Assignment? {
        guard case .role(let assignment) = self else { return nil }
        return assignment
    }

    /// The value of a token's column `role`.
    var storedName: String { assignment == nil ? name : Self.storedNameOfAnyRole }

    /// Reads a token's columns `role` and `assignment`.
    init?(stored name: String?, assignment text: Bytes?) {
        if let access = Self.withoutRole.first(where: { $0.name == name }) {
            self = access
            return
        }
        guard name == Self.storedNameOfAnyRole, let text else { return nil }
        guard let assignment = Assignment(json: JSONValue(canonical: text)) else { return nil }
        self = .role(assignment)
    }
}

extension Grant {
    /// Gives the token another role or other values. It keeps the values of the names that are not given.
    package mutating func assign(role: String?, values: [String: [Bytes]], checkedIn storage: any HubStorage) throws {
        guard access != .admin, let space else {
            throw TidemarkError(.invalidData, "\(name.quoted) is an admin token, which cannot sync. Add another token.")
        }
        guard let role = role ?? assignment?.role else {
            throw TidemarkError(
                .invalidData, "The token \(name.quoted) has no role to give values to. Add --role ROLE.")
        }
        let earlier = assignment?.values ?? [:]
        var changed = Assignment(role: role, values: earlier)
        changed.set(values)
        try storage.check(changed, inSpace: space, keeping: Set(earlier.keys).subtracting(values.keys))
        access = .role(changed)
    }
}

extension HubStorage {
    /// Throws unless the space has the role, and the assignment has exactly the values that its rules use.
    ///
    /// - Parameter keeping: Names that it may have although the rules do not use them.
    package func check(_ assignment: Assignment, inSpace space: String, keeping: Set<String> = []) throws {
        let roles = try rules(ofSpace: space)?.book.roles ?? [:]
        guard let role = roles[assignment.role] else {
            let hint = assignment.role.suggestion(among: roles.keys)
            let remedy = hint.isEmpty ? " Add it with 'tidemark hub rules apply'." : hint
            throw TidemarkError(.notFound, "The space \(space.quoted) has no role \(assignment.role.quoted).\(remedy)")
        }
        let roleName = "The role \(assignment.role.quoted)"
        if let unused = Set(assignment.values.keys).subtracting(role.variables).subtracting(keeping).min() {
            let hint = unused.suggestion(among: role.variables)
            let remedy = hint.isEmpty ? " Leave it out." : hint
            throw TidemarkError(.invalidData, "\(roleName) uses no value named \(unused.quoted).\(remedy)")
        }
        if let missing = role.variables.subtracting(assignment.values.keys).min() {
            throw TidemarkError(.invalidData, "\(roleName) needs a value for $\(missing). Add --set \(missing)=VALUE.")
        }
        let count = assignment.values.values.reduce(0) { $0 + $1.count }
        guard count <= Assignment.maxValues, assignment.json.json.count <= Assignment.maxBytes else {
            let limits = "\(Assignment.maxValues.grouped) values and \(Assignment.maxBytes >> 10) KiB"
            throw TidemarkError(.invalidData, "A token has up to \(limits). Select by something that has fewer.")
        }
    }
}
