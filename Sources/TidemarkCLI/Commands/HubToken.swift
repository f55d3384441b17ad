import Tidemark
import TidemarkHub
import TidemarkOS
import TidemarkRoles

extension Command {
    static let hubTokenAdd: Command = Command(
        name: "hub token add", summary: "Make a token for a device, and print it this once.", operands: "NAME",
        operandCount: 1...1, options: [.data, .tokenSpace, .role, .set, .readOnly, .admin, .tokenExpires],
        details: "The hub keeps only its hash. It works at once on a running hub.",
        examples: [
            "tidemark hub token add kiosk-1 --data hub.db > token",
            "tidemark hub token add till-1 --role till --set shop=north --expires 90d --data hub.db > token",
        ]
    ) { invocation in
        let name = invocation.operands[0]
        let access = try invocation.accessOfNewToken()
        let lifetime = try invocation.age(.tokenExpires)
        // An admin without a space sees them all.
        let defaultSpace = access == .admin ? nil : "default"
        let storage = try invocation.hubStorage(creating: true)
        let space = invocation[.tokenSpace] ?? defaultSpace
        let token = try storage.issueToken(
            named: name, space: space, access: storage.spelled(access, inSpace: space), lifetime: lifetime)
        do {
            try Console.print(token)
        } catch {
            // Nobody saw it, so it would only take up the name.
            _ = try storage.revokeToken(named: name)
            throw error
        }
    }

    static let hubTokenSet: Command = Command(
        name: "hub token set", summary: "Change a token's role, its values or when it expires.", operands: "NAME",
        operandCount: 1...1, options: [.data, .tokenSpace, .role, .set, .tokenExpires],
        details:
            """
            --set replaces the values of that name, and '--expires never' takes the limit away. The device follows at once,
            and evicts what it may no longer hold.
            """,
        examples: ["tidemark hub token set till-1 --set shop=south --data hub.db"]
    ) { invocation in
        let values = try invocation.tokenValues()
        let neverExpires = invocation[.tokenExpires]?.lowercased() == "never"
        let lifetime = neverExpires ? nil : try invocation.age(.tokenExpires)
        let changesRole = invocation[.role] != nil || !values.isEmpty
        guard changesRole || lifetime != nil || neverExpires else {
            throw TidemarkError(.usage, "Say what to change, with --role, --set or --expires.")
        }
        let storage = try invocation.hubStorage()
        var grant = try invocation.namedGrant(in: storage)
        if changesRole {
            try grant.assign(role: invocation[.role], values: values, checkedIn: storage)
            grant.access = try storage.spelled(grant.access, inSpace: grant.space)
        }
        if neverExpires { grant.expires = nil }
        if let lifetime { grant.expires = Environment.system.now().wholeSeconds.adding(lifetime) }
        guard try storage.updateToken(grant) else {
            throw TidemarkError(.notFound, "The token \(grant.name.quoted) has just been revoked.")
        }
        try Console.print("\(grant.name): \(grant.text)")
    }

    static let hubTokenList: Command = Command(
        name: "hub token list", summary: "List the tokens by name.", options: [.data, .json],
        examples: ["tidemark hub token list --data hub.db"]
    ) { invocation in
        let grants = try invocation.hubStorage().grants()
        if try invocation.isSet(.json) {
            let entries = grants.map { grant -> JSONValue in
                [
                    "name": JSONValue(grant.name), "space": JSONValue(orNull: grant.space),
                    "role": JSONValue(grant.access.name), "values": grant.assignment?.valuesJSON ?? [:],
                    "expires": JSONValue(orNull: grant.expires?.rfc3339),
                    "created": JSONValue(grant.created.rfc3339),
                ]
            }
            return try Console.print(json: JSONValue(entries))
        }
        guard !grants.isEmpty else { return Console.notice("There are no tokens.") }
        try Console.print(Help.columns(grants.map { ($0.name, $0.text) }, indent: ""))
    }

    static let hubTokenRevoke: Command = Command(
        name: "hub token revoke", summary: "Make a token useless, and end its long polls.", operands: "NAME",
        operandCount: 1...1,
        options: [.data, .tokenSpace], examples: ["tidemark hub token revoke kiosk-1 --data hub.db"]
    ) { invocation in
        let storage = try invocation.hubStorage()
        _ = try storage.revokeToken(named: invocation.namedGrant(in: storage).name)
    }
}

extension Grant {
    /// All about it but its name, in one line.
    fileprivate var text: String {
        var parts = [access.name]
        if let values = assignment?.valuesText, !values.isEmpty { parts.append(values) }
        parts.append(space.map { "space " + $0 } ?? "every space")
        parts.append("made \(created.rfc3339)")
        if let expires { parts.append("expires \(expires.rfc3339)") }
        return parts.joined(separator: ", ")
    }
}

extension Invocation {
    fileprivate func accessOfNewToken() throws -> Access {
        let access = try access()
        guard try isSet(.admin) else { return access }
        guard access == .readWrite else {
            let other = access == .readOnly ? "--read-only" : "--role"
            throw TidemarkError(.usage, "An admin token cannot sync at all. Leave out \(other) or --admin.")
        }
        return .admin
    }

    /// The token that the operand names. Names are unique on a hub, so `--space` only guards against a mistake.
    fileprivate func namedGrant(in storage: any HubStorage) throws -> Grant {
        let name = operands[0]
        guard let grant = try storage.grant(named: name) else {
            let hint = name.suggestion(among: try storage.grants().map(\.name))
            throw TidemarkError(.notFound, "There is no token named \(name.quoted).\(hint)")
        }
        if isGivenAsFlag(.tokenSpace), let space = self[.tokenSpace], space != grant.space {
            throw TidemarkError(.notFound, "The token \(name.quoted) is not for the space \(space.quoted).")
        }
        return grant
    }
}

extension Option {
    fileprivate static let tokenSpace: Option = Option(
        "space", "NAME", "The space that it is for ('default', or all for an admin).", isSetting: true)
    fileprivate static let admin: Option = Option(
        "admin", nil, "Let it see the fleet page and metrics, of --space or of all, and not sync.")
    fileprivate static let tokenExpires: Option = Option(
        "expires", "AGE", "Let it stop working after this long, such as 90d.")
}
