import Dispatch
import Glibc
import Tidemark
import TidemarkDaemon
import TidemarkOS
import TidemarkSQLite
import TidemarkService
import TidemarkSync

extension Command {
    static let daemon: Command = Command(
        name: "daemon", summary: "Sync live and answer on a socket, in the foreground.",
        options: Option.syncing + [.rebind, .socket, .inbox, .invitationFile],
        details:
            "One runs on a store. It works without a hub, reads its settings again on SIGHUP, and stops cleanly on SIGTERM.",
        examples: ["tidemark daemon --hub http://127.0.0.1:8470 --token-file token"]
    ) { invocation in
        ServiceManager.prepare()
        let settings = try invocation.daemonSettings()
        let container = try invocation.container(creating: true)
        DatabaseNotices.send { Log.write(.warning, $0) }
        let socketPath = invocation.socketPath
        let daemon = try Daemon(container: container, settings: settings, socketPath: socketPath)
        let hub = try container.status().hub ?? "none"
        Log.write(.info, "Serving \(invocation.storePath) on \(socketPath); hub: \(hub).")
        _ = Worker(name: "tidemark.signals") {
            // This returns when the daemon is told to stop.
            ServiceManager.run(reload: { try invocation.reload(daemon) }, stuckPart: daemon.stuckPart)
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
    fileprivate static let inbox: Option = Option(
        "inbox", "DIR", "A folder whose JSON files are imported as they come.", isSetting: true)
    fileprivate static let invitationFile: Option = Option(
        "invitation-file", "FILE", "An invitation to join with, if this machine has no token yet.", isSetting: true)
}

extension Invocation {
    fileprivate var socketPath: String { self[.socket] ?? DefaultPaths.socket(forStore: storePath) }

    /// Reads the config again, and gives the daemon what it can change while it runs.
    fileprivate func reload(_ daemon: Daemon) throws {
        let fresh = try reread()
        try daemon.reload(fresh.daemonSettings(rebinding: false))
        if fresh.storePath != storePath || fresh.socketPath != socketPath {
            Log.write(.warning, "Another store or socket takes a restart.")
        }
    }

    /// `--rebind` is for the start, and must not undo a later move at each reload.
    fileprivate func daemonSettings(rebinding: Bool = true) throws -> Daemon.Settings {
        var sync = try syncConfiguration()
        sync.rebinds = sync.rebinds && rebinding
        sync.invitationFile = DefaultPaths.invitationFile(named: self[.invitationFile]).map(InvitationFile.init)
        try blaming(.inbox) {
            guard let inbox = self[.inbox], Path.exists(inbox), !Path.isFolder(inbox) else { return }
            throw TidemarkError(
                .usage, "\(inbox.quoted) is no folder. Name one, which need not exist yet.")
        }
        return Daemon.Settings(sync: sync, inbox: self[.inbox])
    }
}
