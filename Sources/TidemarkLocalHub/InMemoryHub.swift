import TidemarkBase
import TidemarkHub
import TidemarkOS
import TidemarkSync

/// A real hub that lives in memory, with which a program can test its sync without a server or a network.
///
///     let hub = try InMemoryHub()
///     try await laptop.sync(hub.configuration)
///     try await kiosk.sync(hub.configuration)
///
/// Any thread may use it, and a `SyncEngine` hears of its changes at once.
public final class InMemoryHub: Sendable {
    private let endpoint: Endpoint

    /// An empty hub.
    public init() throws { endpoint = try Endpoint() }

    /// Settings that make it a store's main hub.
    public var configuration: SyncConfiguration {
        var configuration = SyncConfiguration(hub: endpoint.name)
        configuration.local = LocalHubReference(endpoint)
        return configuration
    }

    /// The same hub as a side hub.
    public var sideHub: SideHub { SideHub(endpoint) }

    /// While this is false, every request fails as it would without a network.
    public var isReachable: Bool {
        get { endpoint.isReachable.current }
        set {
            endpoint.isReachable.with { $0 = newValue }
            endpoint.notify()
        }
    }
}

private final class Endpoint: LocalHub {
    private final class Watcher: Sendable {
        let onCommit: @Sendable () -> Void

        init(_ onCommit: @escaping @Sendable () -> Void) { self.onCommit = onCommit }
    }

    private struct WeakWatcher {
        weak var watcher: Watcher?
    }

    let name: String = "memory:\(Environment.system.newUUID())"
    let revision: String? = nil
    let isReachable: Locked<Bool> = Locked(true)
    private let hub: Hub
    private let watchers: Locked<[WeakWatcher]> = Locked([])

    init() throws { hub = Hub(storage: try SQLiteStorage(path: nil)) }

    func open(space: String) {}
    func close() {}

    func answer(_ body: Bytes, at path: String) throws(SyncFault) -> HubResponse? {
        guard isReachable.current else { throw SyncFault(.passing, "The hub in memory is set to be out of reach.") }
        defer { if path.hasSuffix("/push") { notify() } }
        do {
            return try hub.response(to: body, at: path)
        } catch {
            throw SyncFault(.blocking, "\(error)")
        }
    }

    func watch(_ onCommit: @escaping @Sendable () -> Void) -> AnyObject? {
        let watcher = Watcher(onCommit)
        watchers.with { $0 = $0.filter { $0.watcher != nil } + [WeakWatcher(watcher: watcher)] }
        return watcher
    }

    func notify() {
        for watcher in watchers.with({ $0.compactMap(\.watcher) }) { watcher.onCommit() }
    }
}
