import TidemarkBase

/// A hub that this process runs itself, in a file or in memory. `TidemarkLocalHub` has both kinds.
package protocol LocalHub: AnyObject, Sendable {
    /// Stands in for an address.
    var name: String { get }
    /// For a file, something that differs once that has been written, replaced or taken away. Nil for a hub that can be watched.
    var revision: String? { get }

    /// Makes the hub ready to answer about a space, until `close`.
    func open(space: String) throws(SyncFault)
    func close()
    /// What a server would answer. It returns nil for a long poll that has no news yet.
    func answer(_ body: Bytes, at path: String) throws(SyncFault) -> HubResponse?
    /// Calls `onCommit` after each push, for as long as the result is kept.
    func watch(_ onCommit: @escaping @Sendable () -> Void) -> AnyObject?
}

/// Lets settings that name a local hub be compared.
package struct LocalHubReference: Equatable, Sendable {
    package let hub: any LocalHub

    package init(_ hub: any LocalHub) { self.hub = hub }

    package static func == (left: Self, right: Self) -> Bool { left.hub.name == right.hub.name }
}

/// A request that is on its way to a hub of either kind.
protocol RunningRequest: AnyObject {
    /// Nil until it has ended.
    var result: Result<HubResponse, SyncFault>? { get }
}

/// A request to a local hub, which answers when it is asked for the result.
final class LocalRequest: RunningRequest {
    private let hub: any LocalHub
    private let path: String
    private let body: Bytes
    private let watcher: AnyObject?
    private var answer: Result<HubResponse, SyncFault>?

    init(_ body: Bytes, to path: String, on hub: any LocalHub, waking transport: Transport) {
        self.hub = hub
        self.path = path
        self.body = body
        watcher = hub.watch { transport.wake() }
    }

    var result: Result<HubResponse, SyncFault>? {
        if let answer { return answer }
        do {
            answer = try hub.answer(body, at: path).map { .success($0) }
        } catch {
            answer = .failure(error)
        }
        return answer
    }
}
