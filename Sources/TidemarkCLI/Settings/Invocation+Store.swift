import FoundationEssentials
import Glibc
import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkSQLite
import TidemarkStore
import TidemarkSync

extension Invocation {
    var storePath: String { self[.store] ?? DefaultPaths().store }

    /// Opens the store. Only a command that writes may create one, and then says so.
    func container(creating: Bool = false) throws -> PersistentContainer {
        guard creating || !Path.isMissing(storePath) else {
            let remedy = "Name one with --store, or create it with 'tidemark import'."
            throw TidemarkError(.notFound, "There is no store at \(storePath.printable()). \(remedy)")
        }
        if storePath == DefaultPaths.systemStore { try checkAccessToSystemStore() }
        let keyring = try keyring()
        DatabaseNotices.send(to: Console.notice)
        let store = try Store(path: storePath, creating: creating)
        if store.database.wasCreated { Console.notice("Created a store at \(storePath).") }
        let container = try PersistentContainer(store)
        try keyring.map(container.useKeyring)
        return container
    }

    /// The keyring that a setting names, or that systemd has handed over.
    func keyring() throws -> Keyring? {
        try (self[.keyring] ?? DefaultPaths.credential("keyring")).map { try Keyring(contentsOf: URL(filePath: $0)) }
    }

    /// Opens the store as `container(creating:)` does, for a command that reads or writes objects.
    func containerOfObjects(creating: Bool = false) throws -> PersistentContainer {
        let container = try container(creating: creating)
        try container.store.read { try $0.sealingWarning() }.map(Console.notice)
        return container
    }

    func service(creating: Bool = false) throws -> ObjectService {
        ObjectService(try containerOfObjects(creating: creating))
    }

    private func checkAccessToSystemStore() throws {
        let folder = Path.folder(of: storePath)
        if Path.isWritable(folder) || Path.isMissing(folder) { return }
        let message = """
            This user may not use the system's store, \(storePath). Join the group 'tidemark', \
            use sudo, or name a store of your own with --store.
            """
        throw TidemarkError(.store, message)
    }

    /// Runs a command that writes. A dry run makes no store; where there is none, it works on one that is removed again.
    func withContainer<Result>(
        isDryRun: Bool, _ body: (PersistentContainer) throws -> Result
    ) throws -> Result {
        guard isDryRun, Path.isMissing(storePath) else {
            return try body(container(creating: true))
        }
        let path = "\(Path.temporaryFolder)/tidemark-\(Environment.system.newUUID())"
        do throws(SystemError) {
            _ = try File(path: path, flags: O_WRONLY | O_CREAT | O_EXCL, mode: 0o600)
        } catch {
            throw error.explained(
                .store, "A dry run needs a scratch file in \(Path.temporaryFolder)",
                remedy: "Set TMPDIR.")
        }
        let container = try PersistentContainer(Store(path: path))
        let result = Swift.Result {
            try keyring().map(container.useKeyring)
            return try body(container)
        }
        try container.destroyStore()
        return try result.get()
    }

    /// Runs `body` on a background context of the store.
    func withContext<Result: Sendable>(
        creating: Bool = false, _ body: @Sendable (Context) throws -> Result
    ) throws -> Result {
        try container(creating: creating).newBackgroundContext().performAndWait(body)
    }

    /// The settings of sync, checked. A token file given as a flag overrides `TIDEMARK_TOKEN`.
    func syncConfiguration() throws -> SyncConfiguration {
        var configuration = SyncConfiguration(hub: self[.hub], space: self[.space])
        configuration.token = isGivenAsFlag(.tokenFile) ? nil : environmentValue("TIDEMARK_TOKEN")
        let tokenFile = self[.tokenFile] ?? DefaultPaths.tokenFile(besideConfig: configPath)
        configuration.tokenFile = tokenFile.map { URL(filePath: $0) }
        configuration.caFile = self[.caFile].map { URL(filePath: $0) }
        configuration.rebinds = try isSet(.rebind)
        let pinsModel = try parsed(.model, as: "'pinned' or 'published'") {
            ["pinned": true, "published": false][$0.lowercased()]
        }
        configuration.pinsModel = pinsModel ?? false
        let isOnDemand = try parsed(.files, as: "'all' or 'on-demand'") {
            ["all": false, "on-demand": true][$0.lowercased()]
        }
        let cacheBytes = try parsed(.fileCache, as: ByteSize.expectation, ByteSize.parse)
        configuration.fetchesFilesOnDemand = isOnDemand ?? (cacheBytes != nil)
        if let cacheBytes { configuration.fileCacheBytes = cacheBytes }
        if let timeout = try seconds(.timeout) { configuration.timeoutSeconds = max(timeout, 0.1) }
        try blaming(.hub) { try SyncConfiguration(hub: configuration.hub).check() }
        try blaming(.caFile) {
            if let file = self[.caFile], Path.isMissing(file) {
                throw TidemarkError(.usage, "There is no file \(file.quoted). Check the path.")
            }
        }
        try blaming(.space) { try configuration.check() }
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

    static let model: Option = Option(
        "model", "WHICH", "'pinned' keeps the store's model; 'published' (the default) follows the space's.",
        isSetting: true)

    static let files: Option = Option(
        "files", "WHICH", "'all' (the default) fetches every file in the scope; 'on-demand' only those asked for.",
        isSetting: true)
    static let fileCache: Option = Option(
        "file-cache", "SIZE", "On demand, how much to keep of the files that the hub has too (1G).", isSetting: true)

    static let fetching: [Option] = [.files, .fileCache]
    static let syncing: [Option] = [.hub, .space, .tokenFile, .caFile, .timeout, .model]
}
