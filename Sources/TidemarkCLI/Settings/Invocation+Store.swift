import Tidemark
import TidemarkOS
import TidemarkSync

extension Invocation {
    var storePath: String { self[.store] ?? DefaultPaths().store }

    /// Opens the store. Only a command that writes may create one, and then says so.
    func container(creating: Bool = false) throws -> PersistentContainer {
        guard creating || !Path.isMissing(storePath) else {
            throw TidemarkError(
                .notFound,
                "There is no store at \(storePath.printable()). Name one with --store, or create it with 'tidemark import'."
            )
        }
        let store = try Store(path: storePath, creating: creating)
        if store.database.wasCreated { Console.notice("Created a store at \(storePath).") }
        return try PersistentContainer(store)
    }

    /// Runs `body` on a background context of the store.
    func withContext<Result: Sendable>(creating: Bool = false, _ body: @Sendable (Context) throws -> Result) throws
        -> Result
    {
        try container(creating: creating).newBackgroundContext().performAndWait(body)
    }

    func syncConfiguration() throws -> SyncConfiguration {
        var configuration = SyncConfiguration(hub: self[.hub], space: self[.space])
        configuration.token = isGivenAsFlag(.tokenFile) ? nil : environmentValue("TIDEMARK_TOKEN")
        configuration.tokenFile = self[.tokenFile]
        configuration.caFile = self[.caFile]
        configuration.rebinds = try isSet(.rebind)
        configuration.timeoutSeconds = try seconds(.timeout).map { max($0, 0.1) } ?? configuration.timeoutSeconds
        try configuration.check()
        return configuration
    }
}

extension Option {
    static let hub: Option = Option("hub", "URL", "The hub's address. The store remembers it.", isSetting: true)
    static let space: Option = Option("space", "NAME", "The space on the hub; at first, 'default'.", isSetting: true)
    static let tokenFile: Option = Option(
        "token-file", "FILE", "A file with the token, in place of TIDEMARK_TOKEN.", isSetting: true)
    static let caFile: Option = Option(
        "ca-file", "FILE", "PEM certificates to trust in place of the system's.", isSetting: true)
    static let timeout: Option = Option(
        "timeout", "SECONDS", "How long to go on without progress (30).", isSetting: true)
    static let rebind: Option = Option("rebind", nil, "Move this store, with all its objects, to another space.")

    static let syncing: [Option] = [.hub, .space, .tokenFile, .caFile, .timeout]
}
