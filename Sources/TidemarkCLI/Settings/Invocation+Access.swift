import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkModel
import TidemarkRoles
import TidemarkStore

extension Option {
    static let role: Option = Option("role", "ROLE", "Give it only what the space's rules give this role.")
    static let set: Option = Option(
        "set", "NAME=VALUE", "A value for $NAME in the role's rules. Repeat it for more.", isRepeatable: true)
    static let readOnly: Option = Option("read-only", nil, "Let it pull but not push.")
}

extension Invocation {
    /// What `--role`, `--set` and `--read-only` ask for.
    func access() throws -> Access {
        let values = try tokenValues()
        guard let role = self[.role] else {
            guard values.isEmpty else { throw TidemarkError(.usage, "--set gives values to a role. Add --role ROLE.") }
            return try isSet(.readOnly) ? .readOnly : .readWrite
        }
        guard try !isSet(.readOnly) else {
            throw TidemarkError(.usage, "A role's rules say what it may write. Leave out --read-only or --role.")
        }
        return .role(Assignment(role: role, values: values))
    }

    /// The values of `--set`, by name.
    func tokenValues() throws -> [String: [Bytes]] {
        var values: [String: [Bytes]] = [:]
        for pair in all(.set) {
            let parts = pair.split(separator: "=", maxSplits: 1, omittingEmptySubsequences: false)
            guard parts.count == 2, !parts[0].isEmpty, !parts[1].isEmpty else {
                throw TidemarkError(.usage, "--set takes NAME=VALUE, such as shop=north, not \(pair.quoted).")
            }
            values[String(parts[0]), default: []].append(Bytes(String(parts[1])))
        }
        return values
    }

    /// The option as a length of time with its unit.
    func age(_ option: Option) throws -> Age? { try parsed(option, as: Age.expectation, Age.init) }
}

extension HubStorage {
    /// The model that is published in a space, if one is.
    func model(ofSpace space: String) throws -> Model? {
        try publishedModel(ofSpace: space).flatMap(Publication.init)?.model()
    }

    /// The same access, with a role's values spelled as the published model has them.
    func spelled(_ access: Access, inSpace space: String?) throws -> Access {
        guard let assignment = access.assignment, let space, let model = try model(ofSpace: space) else {
            return access
        }
        guard let role = try rules(ofSpace: space)?.book.roles[assignment.role] else { return access }
        return .role(try assignment.spelled(as: model, under: role))
    }
}
