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
        options: Option.syncing + Option.fetching + [
            .via, .rebind, .socket, .inbox, .inboxEncoding, .invitationFile, .webAddress, .webTokenFile, .webFolder,
        ],
        details:
            "One runs on a store. It works without a hub, reads its settings again on SIGHUP, and stops cleanly on SIGTERM.",
        examples: ["tidemark daemon --hub http://127.0.0.1:8470 --token-file token"]
    ) { invocation in
        ServiceManager.prepare()
        // A wrong setting is reported before a store is made.
        _ = try invocation.daemonSettings(hasMainHub: true)
        let web = try invocation.webSettings()
        let container = try invocation.container(creating: true)
        let settings = try invocation.daemonSettings(hasMainHub: container.status().hub != nil)
        DatabaseNotices.send { Log.write(.warning, $0) }
        let socketPath = invocation.socketPath
        let daemon = try Daemon(container: container, settings: settings, socketPath: socketPath, web: web)
        if let url = daemon.web?.url { Log.write(.info, "Browsers can open \(url)/?token=SECRET.") }
        let hub = try container.status().hub ?? "none"
        Log.write(.info, "Serving \(invocation.storePath) on \(socketPath); hub: \(hub).")
        _ = Worker(name: "tidemark.signals") {
            // This returns when the daemon is told to stop.
            ServiceManager.run(
                reload: { try invocation.reload(daemon, on: container, startedWith: web) },
                stuckPart: daemon.stuckPart)
            daemon.stop()
            container.store.database.closeSoon()
            Log.write(.info, "Stopped.")
            _exit(0)
        }
        dispatchMain()
    }
}

extension Option {
    fileprivate static let webAddress: Option = Option(
        "listen", "HOST:PORT", "Also serve browsers on this loopback address.", isSetting: true)
    fileprivate static let webTokenFile: Option = Option(
        "web-token-file", "FILE", "A file with the secret that they need.", isSetting: true)
    fileprivate static let webFolder: Option = Option(
        "web", "DIR", "A program's own pages for them, in place of the built-in one.", isSetting: true)
    fileprivate static let socket: Option = Option(
        "socket", "PATH", "Where to listen, in place of the store's path with '.sock' added.", isSetting: true)
    fileprivate static let inbox: Option = Option(
        "inbox", "DIR", "A folder whose files of JSON or CSV are imported as they come.", isSetting: true)
    fileprivate static let inboxEncoding: Option = Option(
        "inbox-encoding", "NAME", "The encoding of those files, unless it is UTF-8 or UTF-16.", isSetting: true)
    fileprivate static let invitationFile: Option = Option(
        "invitation-file", "FILE", "An invitation to join with, if this machine has no token yet.", isSetting: true)
}

extension Invocation {
    fileprivate var socketPath: String { self[.socket] ?? DefaultPaths.socket(forStore: storePath) }

    /// A hub has a setting `listen` too, so one from a shared config counts only beside a secret.
    fileprivate func webSettings() throws -> WebSettings? {
        guard self[.webTokenFile] != nil || isGivenAsFlag(.webAddress) || self[.webFolder] != nil else { return nil }
        return try WebSettings(
            address: required(.webAddress), secretFile: required(.webTokenFile), folder: self[.webFolder])
    }

    /// Reads the config again, and gives the daemon what it can change while it runs.
    fileprivate func reload(_ daemon: Daemon, on container: PersistentContainer, startedWith web: WebSettings?) throws {
        let fresh = try reread()
        let keyring = try fresh.keyring()
        try daemon.reload(fresh.daemonSettings(hasMainHub: container.status().hub != nil, rebinding: false))
        try keyring.map(container.useKeyring)
        if try fresh.storePath != storePath || fresh.socketPath != socketPath || fresh.webSettings() != web {
            Log.write(.warning, "Another store, socket or setting for browsers takes a restart.")
        }
    }

    /// `--rebind` is for the start, and must not undo a later move at each reload.
    fileprivate func daemonSettings(hasMainHub: Bool, rebinding: Bool = true) throws -> Daemon.Settings {
        var sync = try syncConfiguration()
        sync.sideHubs = try sideHubs(takingFlags: !hasMainHub && sync.hub == nil)
        try sync.check()
        sync.rebinds = sync.rebinds && rebinding
        sync.invitationFile = DefaultPaths.invitationFile(named: self[.invitationFile]).map(InvitationFile.init)
        try blaming(.inbox) {
            guard let inbox = self[.inbox], Path.exists(inbox), !Path.isFolder(inbox) else { return }
            throw TidemarkError(
                .usage, "\(inbox.quoted) is no folder. Name one, which need not exist yet.")
        }
        try blaming(.inboxEncoding) { _ = try TextDecoder(for: "", startingWith: "", encoding: self[.inboxEncoding]) }
        return Daemon.Settings(sync: sync, inbox: self[.inbox], inboxEncoding: self[.inboxEncoding])
    }
}
