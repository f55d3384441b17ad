import CLinux
import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkService

/// The hub's HTTP server. It gives each request to the health check, the admin's routes, joining, sync or files,
/// which all reach the storage through one `StorageGuard`.
package final class HubServer: Sendable {
    private let syncing: SyncRoutes
    private let contacts: ContactLog
    private let sweeper: Sweeper
    private let server: HTTPServer

    /// Serves until `stop()`. `usesTLS` serves what `TLSIdentity` has loaded.
    package init(
        storage: any HubStorage, on listener: Listener, requiresTokens: Bool, usesTLS: Bool = false,
        keeping retention: HistoryRetention = .standard, maxFileBytes: Int = Limits.fileBytes
    ) throws {
        // Left to itself, glibc raises this threshold to the largest block freed, and each thread then hoards such blocks.
        mallopt(M_MMAP_THRESHOLD, 1 << 20)
        mallopt(M_TRIM_THRESHOLD, 2 << 20)
        let database = StorageGuard()
        let responses = ResponseCounts()
        let writeProbe = WriteProbe(storage: storage)
        let hub = Hub(storage: storage, keeping: retention, maxFileBytes: maxFileBytes)
        contacts = ContactLog(storage: storage, database: database)
        sweeper = Sweeper(hub: hub, database: database)
        let tokens = TokenGate(storage: storage, database: database, contacts: contacts, requiresTokens: requiresTokens)
        let syncing = SyncRoutes(hub: hub, database: database, writeProbe: writeProbe, tokens: tokens, sweeper: sweeper)
        let files = FileRoutes(files: FileHub(of: hub), database: database, tokens: tokens)
        let admin = AdminRoutes(
            storage: storage, database: database, sessions: AdminSessions(storage: storage),
            requiresTokens: requiresTokens, usesTLS: usesTLS,
            responses: responses, longPolls: syncing.longPolls, retention: retention)
        let health = HealthCheck(writeProbe: writeProbe, database: database)
        let joining = JoinRoute(storage: storage, database: database)
        self.syncing = syncing
        server = try HTTPServer(on: listener, usesTLS: usesTLS, capacity: .fleet, counting: responses) { request in
            if request.path == ["healthz"] { return try health.route(request) }
            if let route = try admin.route(request) ?? syncing.route(request) { return route }
            if let route = try files.route(request) ?? joining.route(request) { return route }
            throw HTTPResponse.refusal(.unknownRoute, "This Tidemark hub has no such route. Check the hub's address.")
        }
    }

    /// Ends the long polls, stops serving, and writes the last contacts.
    package func stop() {
        sweeper.stop()
        syncing.longPolls.dismissAll()
        server.stop()
        contacts.flushSoon()
    }
}
