import Tidemark
import TidemarkSync

extension Command {
    static let join: Command = Command(
        name: "join", summary: "Join a space with an invitation, and sync.", operands: "CODE|-",
        operandCount: 1...Int.max,
        options: [.deviceName, .caFile, .timeout, .model, .files, .fileCache, .rebind, .json],
        details: """
            The device makes a token of its own and keeps it beside the store, so 'sync' and 'daemon' then need no flags.
            Repeating it uses up nothing, and a refusal is exit 3. Other users can see a CODE in the list of processes.
            """,
        examples: ["tidemark join - < invitation", "tidemark join - --name till-1 < invitation"]
    ) { invocation in
        let code = try invocation.invitationCode()
        let configuration = try invocation.syncConfiguration()
        let container = try invocation.container(creating: true)
        let join = try SingleJoin(store: container.store, code: code, configuration: configuration)
        let name = try join.enrol(as: invocation[.deviceName])
        let isJSON = try invocation.isSet(.json)
        // It is said before the sync, which may fail although the device has joined.
        if !isJSON { try Console.print("Joined the space \(code.space.quoted) as \(name).") }
        warnOfSettings(configuration, thatOverrideHub: code.hub)
        let report = try join.sync.runShowingProgress()
        guard isJSON else { return try Console.print(report.text) }
        let joined = [("name", JSONValue(name)), ("hub", JSONValue(code.hub)), ("space", JSONValue(code.space))]
        try Console.print(json: JSONValue(members: joined + report.members))
    }

    private static func warnOfSettings(_ configuration: SyncConfiguration, thatOverrideHub hub: String) {
        if configuration.givesToken {
            let place = configuration.token == nil ? configuration.tokenFile?.path() : nil
            Console.notice(
                "Later syncs would use the token in \(place ?? "TIDEMARK_TOKEN") in place of the new one. "
                    + "Remove it, and restart the daemon if one runs.")
        }
        if let named = configuration.hub, named != hub {
            Console.notice("Later syncs would go to \(named), which the setting 'hub' names, and not to \(hub).")
        }
    }
}

extension Option {
    fileprivate static let deviceName: Option = Option(
        "name", "NAME", "What the hub should call this device, in place of the host's name.")
}
