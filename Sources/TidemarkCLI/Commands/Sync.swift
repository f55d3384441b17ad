import CLinux
import Tidemark
import TidemarkSync

extension Command {
    static let sync: Command = Command(
        name: "sync", summary: "Pull and push until caught up with the hub.",
        options: Option.syncing + Option.fetching + [.via, .rebind, .json],
        details: "It retries passing faults, and exits 3 when refused or after the timeout without progress.",
        examples: [
            "tidemark sync --hub http://127.0.0.1:8470 --token-file token", "tidemark sync",
            "tidemark sync --via /media/stick/hub.db",
        ]
    ) { invocation in
        let configuration = try invocation.syncConfiguration()
        let sideHub = try invocation.sideHubOfSync()
        let container = try invocation.container(creating: configuration.hub != nil || invocation.isGivenAsFlag(.via))
        if configuration.rebinds, case let missing = try container.status().files.missing, missing > 0 {
            Console.notice(
                "This store lacks \(missing.counting("file")), which it cannot take along to another space. To bring those "
                    + "too, move a store that has synced with '--files all'.")
        }
        try container.store.read { try $0.warningOfUnmergedTexts() }.map(Console.notice)
        let makesFile = sideHub?.isMissingFile == true
        let report = try SingleSync(store: container.store, configuration: configuration).runShowingProgress(
            via: sideHub)
        if makesFile, let sideHub { Console.notice("Created a hub at \(sideHub.address.printable()).") }
        if try invocation.isSet(.json) {
            return try Console.print(json: report.json)
        }
        try Console.print(report.text)
    }
}

extension Invocation {
    fileprivate func sideHubOfSync() throws -> SideHub? {
        guard isGivenAsFlag(.via) else { return nil }
        let hubs = try sideHubs(takingFlags: true)
        guard hubs.count == 1, !isGivenAsFlag(.hub), !isGivenAsFlag(.rebind) else {
            throw TidemarkError(
                .usage, "'sync --via' exchanges with one side hub alone. Give it once, and without --hub or --rebind.")
        }
        return hubs.first
    }
}

extension SingleSync {
    func runShowingProgress(via sideHub: SideHub? = nil, requiresAllSent: Bool = true, movesFiles: Bool = true) throws
        -> SyncReport
    {
        // Left to itself, glibc would give back the buffers of each part of a file, and fault them in again for the next.
        mallopt(M_MMAP_THRESHOLD, 8 << 20)
        mallopt(M_TRIM_THRESHOLD, 16 << 20)
        let bar = ProgressBar("Syncing")
        let barOfFiles = ProgressBar("Moving files")
        // The bar must be gone before an error is printed too.
        defer { bar?.clear() }
        func show(_ stage: Stage, share: Double) { (stage == .objects ? bar : barOfFiles)?.show(share) }
        func notice(_ text: String) {
            bar?.clear()
            Console.notice(text)
        }
        if let sideHub { return try run(via: sideHub, onNotice: notice, onProgress: bar == nil ? nil : show) }
        return try run(
            requiresAllSent: requiresAllSent, movesFiles: movesFiles, onNotice: notice,
            onProgress: bar == nil ? nil : show)
    }
}

extension SyncReport {
    var text: String {
        let files = movedFiles ? "; \(filesSent.counting("file")) sent, \(filesFetched.grouped) fetched" : ""
        return "\(pushed.grouped) pushed, \(pulled.grouped) pulled\(files)"
    }
}
