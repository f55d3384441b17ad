import Tidemark
import TidemarkOS
import TidemarkSQLite
import TidemarkService
import TidemarkSync

/// A store's one daemon: live sync, and the socket.
package final class Daemon: Sendable {
    private let socketPath: String
    private let lockFile: LockFile?
    private let sync: LiveSync
    private let server: HTTPServer

    /// Runs until `stop()`. The socket answers point reads on the main actor, so that must be served.
    package init(container: PersistentContainer, configuration: SyncConfiguration, socketPath: String) throws {
        let storePath = container.store.database.path
        self.socketPath = socketPath
        lockFile = try storePath.map { try LockFile(database: $0) }
        guard try lockFile?.take(.daemon) != false else {
            throw TidemarkError(
                .usage, "A daemon already runs on \((storePath ?? "").printable()). Stop it first, or use it.")
        }
        let listener = try Listener(socketPath: socketPath, ownedLike: storePath)
        sync = try LiveSync(store: container.store, configuration: configuration) { event in
            switch event {
            case .trouble(let reason): Log.write(.warning, reason)
            case .notice(let text): Log.write(.info, text)
            }
        }
        let routes = SocketRoutes(container: container)
        server = try HTTPServer(on: listener, router: routes.route)
    }

    /// Returns within two seconds. Work that has not ended by then is unacknowledged, so the process may exit.
    package func stop() {
        do { try Path.remove(socketPath) } catch { Log.write(.warning, "The socket was not removed: \(error.reason).") }
        sync.stop(waitingSeconds: 0)
        server.stop()
        sync.stop(waitingSeconds: 1)
        lockFile?.release(.daemon)
    }
}
