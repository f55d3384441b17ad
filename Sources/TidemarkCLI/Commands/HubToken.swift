import Tidemark
import TidemarkHub

extension Command {
    static let hubTokenAdd: Command = Command(
        name: "hub token add", summary: "Make a token for a device, and print it this once.", operands: "NAME",
        operandCount: 1...1, options: [.data, .tokenSpace, .readOnly, .admin],
        details: "The hub keeps only its hash. It works at once on a running hub.",
        examples: ["tidemark hub token add kiosk-1 --data hub.db > token"]
    ) { invocation in
        let role: Grant.Role =
            try invocation.isSet(.admin) ? .admin : invocation.isSet(.readOnly) ? .readOnly : .readWrite
        guard try role != .admin || !invocation.isSet(.readOnly) else {
            throw TidemarkError(.usage, "An admin token cannot sync at all. Leave out --read-only or --admin.")
        }
        let storage = try invocation.hubStorage(creating: true)
        let token = try storage.issueToken(
            named: invocation.operands[0],
            space: invocation[.tokenSpace] ?? (role == .admin ? nil : "default"),
            role: role)
        do {
            try Console.print(token)
        } catch {
            // Nobody saw it, so it would only take up the name.
            _ = try storage.revokeToken(named: invocation.operands[0])
            throw error
        }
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
                    "role": JSONValue(grant.role.rawValue),
                    "created": JSONValue(grant.created.rfc3339),
                ]
            }
            return try Console.print(json: JSONValue(entries))
        }
        guard !grants.isEmpty else { return Console.notice("There are no tokens.") }
        let rows = grants.map {
            (
                $0.name,
                "\($0.role.rawValue), \($0.space.map { "space " + $0 } ?? "every space"), made \($0.created.rfc3339)"
            )
        }
        try Console.print(Help.columns(rows, indent: ""))
    }

    static let hubTokenRevoke: Command = Command(
        name: "hub token revoke", summary: "Make a token useless, and end its long polls.", operands: "NAME",
        operandCount: 1...1,
        options: [.data], examples: ["tidemark hub token revoke kiosk-1 --data hub.db"]
    ) { invocation in
        let (storage, name) = (try invocation.hubStorage(), invocation.operands[0])
        guard try storage.revokeToken(named: name) else {
            let hint = name.suggestion(among: try storage.grants().map(\.name))
            throw TidemarkError(.notFound, "There is no token named \(name.quoted).\(hint)")
        }
    }
}

extension Option {
    fileprivate static let tokenSpace: Option = Option(
        "space", "NAME", "The space that it is for ('default', or all for an admin).", isSetting: true)
    fileprivate static let readOnly: Option = Option("read-only", nil, "Let it pull but not push.")
    fileprivate static let admin: Option = Option(
        "admin", nil, "Let it see the fleet page and metrics, of --space or of all, and not sync.")
}
