import Tidemark
import TidemarkSync

extension Command {
    static let sync: Command = Command(
        name: "sync", summary: "Pull and push until caught up with the hub.",
        options: Option.syncing + [.rebind, .json],
        details: "It retries passing faults, and exits 3 when refused or after the timeout without progress.",
        examples: ["tidemark sync --hub http://127.0.0.1:8470 --token-file token", "tidemark sync"]
    ) { invocation in
        let configuration = try invocation.syncConfiguration()
        let container = try invocation.container(creating: configuration.hub != nil)
        let report = try SingleSync(store: container.store, configuration: configuration).runShowingProgress()
        if try invocation.isSet(.json) {
            return try Console.print(json: report.json)
        }
        try Console.print(report.text)
    }
}

extension SingleSync {
    func runShowingProgress(requiresAllSent: Bool = true) throws -> SyncReport {
        let bar = ProgressBar("Syncing")
        // The bar must be gone before an error is printed too.
        defer { bar?.clear() }
        return try run(requiresAllSent: requiresAllSent, onNotice: Console.notice, onProgress: bar?.show)
    }
}

extension SyncReport {
    var text: String { "\(pushed.grouped) pushed, \(pulled.grouped) pulled" }
}
