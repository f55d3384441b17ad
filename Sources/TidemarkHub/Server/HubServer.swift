import TidemarkCore
import TidemarkOS
import TidemarkProtocol
import TidemarkService

/// The hub's HTTP server.
package final class HubServer: Sendable {
    private let syncing: SyncRoutes
    private let server: HTTPServer

    /// Serves until `stop()`. `usesTLS` serves what `TLSIdentity` has loaded.
    package init(storage: any HubStorage, on listener: Listener, requiresTokens: Bool, usesTLS: Bool = false) throws {
        let (database, responses) = (StorageGuard(), ResponseCounts())
        let syncing = SyncRoutes(storage: storage, database: database, requiresTokens: requiresTokens)
        let admin = AdminRoutes(
            storage: storage, database: database, requiresTokens: requiresTokens, usesTLS: usesTLS,
            responses: responses, waitingRoom: syncing.waitingRoom)
        let health = HealthCheck(storage: storage, database: database)
        self.syncing = syncing
        server = try HTTPServer(on: listener, usesTLS: usesTLS, counting: responses) { request in
            if request.path == ["healthz"] { return try health.route(request) }
            if let route = try admin.route(request) ?? syncing.route(request) { return route }
            throw HTTPResponse.problem(404, "This Tidemark hub has no such route. Check the hub's address.")
        }
    }

    package func stop() {
        syncing.waitingRoom.dismissAll()
        server.stop()
        syncing.contacts.flushSoon()
    }
}
