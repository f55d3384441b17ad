import Dispatch
import Glibc
import Tidemark
import TidemarkDaemon
import TidemarkOS
import TidemarkService

extension Command {
    static let daemon: Command = Command(
        name: "daemon", summary: "Sync live and answer on a socket, in the foreground.",
        options: Option.syncing + [.rebind, .socket],
        details: "One runs on a store. It works without a hub, and stops cleanly on SIGTERM.",
        examples: ["tidemark daemon --hub http://127.0.0.1:8470 --token-file token"]
    ) { invocation in
        ServiceManager.prepare()
        let configuration = try invocation.syncConfiguration()
        let container = try invocation.container(creating: true)
        let socket = invocation[.socket] ?? DefaultPaths.socket(forStore: invocation.storePath)
        let daemon = try Daemon(container: container, configuration: configuration, socketPath: socket)
        Log.write(.info, "Serving \(invocation.storePath) on \(socket); hub: \(try container.status().hub ?? "none").")
        _ = Worker(name: "tidemark.signals") {
            ServiceManager.runUntilStopped()
            daemon.stop()
            container.store.database.closeSoon()
            Log.write(.info, "Stopped.")
            _exit(0)
        }
        dispatchMain()
    }
}

extension Option {
    fileprivate static let socket: Option = Option(
        "socket", "PATH", "Where to listen, in place of the store's path with '.sock' added.", isSetting: true)
}
