import Tidemark
import TidemarkOS
import TidemarkStore

/// What one sync exchanged.
public struct SyncReport: Equatable, Sendable {
    /// Objects that the hub took.
    public let pushed: Int
    /// Objects that brought something new.
    public let pulled: Int
    /// Files that the hub lacked, and now has.
    public let filesSent: Int
    /// Files that the store lacked, and now has.
    public let filesFetched: Int

    package var movedFiles: Bool { filesSent + filesFetched > 0 }

    package var members: [(name: String, value: JSONValue)] {
        let files: JSONValue = ["sent": JSONValue(filesSent), "fetched": JSONValue(filesFetched)]
        return [("pushed", JSONValue(pushed)), ("pulled", JSONValue(pulled))] + (movedFiles ? [("files", files)] : [])
    }

    package var json: JSONValue { JSONValue(members: members) }
}

/// One sync that retries passing faults until it is caught up, is refused, or has made no progress for its timeout.
package final class SingleSync: Sendable {
    /// What a sync that shows its progress is doing.
    package enum Stage {
        case objects, files
    }

    let store: Store
    let configuration: SyncConfiguration
    private let transport: Transport
    private let isCancelled: Locked<Bool> = Locked(false)

    package init(store: Store, configuration: SyncConfiguration) throws {
        try configuration.check()
        self.store = store
        self.configuration = configuration
        transport = try Transport()
    }

    /// Makes `run` throw soon. Any thread may call it.
    package func cancel() {
        isCancelled.with { $0 = true }
        transport.wake()
    }

    /// Syncs, and blocks this thread until the end. `onProgress` is given the share of a stage that is done, from 0 to 1.
    ///
    /// - Parameters:
    ///   - requiresAllSent: If false, what the hub does not take is a notice and no failure.
    ///   - movesFiles: If false, files are left to a later sync.
    package func run(
        requiresAllSent: Bool = true, movesFiles: Bool = true, onNotice: @escaping (String) -> Void = { _ in },
        onProgress: ((Stage, Double) -> Void)? = nil
    ) throws -> SyncReport {
        let run = try SyncRun(in: openSession(), onNotice: onNotice, onProgress: onProgress)
        return try run.finish(requiresAllSent: requiresAllSent, movesFiles: movesFiles)
    }

    var hasHub: Bool {
        get throws { try configuration.hub != nil || store.read { try $0.syncRecord().hub != nil } }
    }

    func openSession() throws -> Session { try Session(over: connect()) }

    func connect(to side: SideHub) throws -> HubConnection {
        let address = try configuration.address(of: side, for: store)
        return HubConnection(
            store: store, address: address, configuration: configuration, transport: transport, sideHub: side
        ) {
            [self] in isCancelled.current
        }
    }

    func connect() throws -> HubConnection {
        guard let address = try configuration.bind(store) else {
            throw TidemarkError(
                .usage,
                "This store has no hub yet. Name one with --hub URL; the store then remembers it. "
                    + "With an invitation, run 'tidemark join'.")
        }
        return HubConnection(store: store, address: address, configuration: configuration, transport: transport) {
            [self] in isCancelled.current
        }
    }
}
