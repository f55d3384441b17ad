import Tidemark
import TidemarkSync

extension Command {
    static let verify: Command = Command(
        name: "verify", summary: "Check the file, and compare its values with the hub's.",
        options: [.repair, .local] + Option.syncing + [.json],
        details: "It syncs first, names each object that differs, and exits 1 if any does.",
        examples: ["tidemark verify", "tidemark verify --repair", "tidemark verify --local --store monday.db"]
    ) { invocation in
        let repairs = try invocation.isSet(.repair)
        let isLocal = try invocation.isSet(.local)
        guard !repairs || !isLocal else {
            throw TidemarkError(.usage, "A repair takes values from the hub. Choose one of --repair and --local.")
        }
        let isJSON = try invocation.isSet(.json)
        let store = try invocation.container().store
        let sync = try SingleSync(store: store, configuration: invocation.syncConfiguration())
        var listed: [JSONValue] = []
        let report = try sync.verify(repairing: repairs, asksHub: !isLocal) { object, reason in
            if isJSON {
                listed.append([
                    "entity": JSONValue(object.entity),
                    "id": JSONValue(object.id),
                    "reason": JSONValue(reason),
                ])
            } else {
                try Console.print("\(object.entity) '\(object.id)': \(reason)".printable())
            }
        }
        let found = report.differences.counting("object")
        if isJSON {
            try Console.print(json: [
                "compared": JSONValue(report.wasCompared),
                "repaired": JSONValue(repairs),
                "differences": JSONValue(listed),
            ])
        } else if report.differences == 0, isLocal {
            try Console.print("The file is sound.")
        } else if report.differences == 0 {
            try Console.print(
                report.wasCompared
                    ? "The file is sound, and its values equal the hub's."
                    : "The file is sound. There is no hub to compare it with.")
        } else if repairs {
            try Console.print(
                "Repaired \(found). Any local value that was replaced is in 'tidemark conflicts'.")
        }
        if report.differences > 0, !repairs {
            throw TidemarkError(
                .invalidData,
                "Found \(found) that should be otherwise. Run 'tidemark verify --repair', "
                    + "or see 'tidemark status' where the hub has not taken a write.")
        }
    }
}

extension Option {
    fileprivate static let repair: Option = Option(
        "repair", nil, "Take the hub's value where stamps are equal, and merge the rest.")
    fileprivate static let local: Option = Option(
        "local", nil, "Only check the file, as for a backup. It neither syncs nor compares.")
}
