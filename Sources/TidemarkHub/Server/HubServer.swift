import CLinux
import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkService

/// The hub's HTTP server. It gives each request to the health check, the admin's routes, joining or the sync routes,
/// which all reach the storage through one `StorageGuard`.
package final class HubServer: Sendable {
    private let syncing: SyncRoutes
    private let sweeper: HistorySweeper
    private let server: HTTPServer

    /// Serves until `stop()`. `usesTLS` serves what `TLSIdentity` has loaded.
    package init(
        storage: any HubStorage, on listener: Listener, requiresTokens: Bool, usesTLS: Bool = false,
        keeping retention: HistoryRetention = .standard
    ) throws {
        // Left to itself, glibc raises this threshold to the largest block freed, and each thread then hoards such blocks.
        mallopt(M_MMAP_THRESHOLD, 1 << 20)
        mallopt(M_TRIM_THRESHOLD, 2 << 20)
        let database = StorageGuard()
        let responses = ResponseCounts()
        let writeProbe = WriteProbe(storage: storage)
        let hub = Hub(storage: storage, keeping: retention)
        let syncing = SyncRoutes(hub: hub, database: database, writeProbe: writeProbe, requiresTokens: requiresTokens)
        let admin = AdminRoutes(
            storage: storage, database: database, sessions: AdminSessions(storage: storage),
            requiresTokens: requiresTokens, usesTLS: usesTLS,
            responses: responses, longPolls: syncing.longPolls, retention: retention)
        let health = HealthCheck(writeProbe: writeProbe, database: database)
        let joining = JoinRoute(storage: storage, database: database)
        self.syncing = syncing
        sweeper = HistorySweeper(hub: hub, database: database)
        server = try HTTPServer(on: listener, usesTLS: usesTLS, counting: responses) { request in
            if request.path == ["healthz"] { return try health.route(request) }
            if let route = try admin.route(request) ?? syncing.route(request) ?? joining.route(request) { return route }
            throw HTTPResponse.refusal(.unknownRoute, "This Tidemark hub has no such route. Check the hub's address.")
        }
    }

    /// Ends the long polls, stops serving, and writes the last contacts.
    package func stop() {
        sweeper.stop()
        syncing.longPolls.dismissAll()
        server.stop()
        syncing.contacts.flushSoon()
    }
}
