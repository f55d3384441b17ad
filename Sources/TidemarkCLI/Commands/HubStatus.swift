import Tidemark
import TidemarkHub
import TidemarkOS

extension Command {
    static let hubStatus: Command = Command(
        name: "hub status", summary: "List the devices, the troubled ones first.", options: [.data, .json],
        details:
            "A device is named by its token. 'Behind' counts changes, and 'clock' is the device's minus the hub's.",
        examples: ["tidemark hub status --data hub.db"]
    ) { invocation in
        let fleet = try FleetStatus(of: invocation.hubStorage(), space: nil, now: Environment.system.now())
        if try invocation.isSet(.json) { return try Console.print(json: fleet.json) }
        if fleet.listed.isEmpty { return try Console.print(fleet.summary + ".") }
        let headings = [
            "Device", "Space", "Last contact", "Behind", "Conflicts", "Clock", "Role", "Version", "Model", "Refused",
            "Trouble",
        ]
        let rows = fleet.listed.map { device -> [String] in
            let role = "\(device.grant.access.name) \(device.grant.assignment?.valuesText ?? "")".trimmed.excerpt
            let profile = device.details.profile
            return [
                device.name, device.space, device.lastContact(at: fleet.now), device.behind.grouped,
                device.conflicts.grouped, "\(device.clockOffsetSeconds) s", role, profile?.version ?? "-",
                profile?.model ?? "-", device.details.refused.grouped,
                device.remarks(at: fleet.now).joined(separator: "; "),
            ]
        }
        try Console.print(fleet.summary + ".\n\n" + Help.columns([headings] + rows))
    }

    static let hubBackup: Command = Command(
        name: "hub backup", summary: "Write a consistent copy of the hub, while it is in use.", operands: "FILE",
        operandCount: 1...1,
        options: [.data, .replace],
        details:
            "The copy is an SQLite hub with the same tokens and invitations, also when it is made from PostgreSQL.",
        examples: ["tidemark hub backup monday.db --data hub.db"]
    ) { invocation in
        try invocation.hubStorage().backUp(to: invocation.operands[0], replacing: invocation.isSet(.replace))
        Console.notice("Wrote \(invocation.operands[0]).")
    }
}
