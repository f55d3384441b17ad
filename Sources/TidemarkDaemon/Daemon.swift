import Tidemark
import TidemarkOS
import TidemarkSQLite
import TidemarkService
import TidemarkSync

/// A store's one daemon: live sync, the socket and the inbox.
///
/// It holds the daemon's role in the store's lock file while it runs, so a second one on that store is refused.
package final class Daemon: Sendable {
    /// What a reload can change.
    package struct Settings: Sendable {
        let sync: SyncConfiguration
        let inbox: String?
        let inboxEncoding: String?

        package init(sync: SyncConfiguration, inbox: String?, inboxEncoding: String? = nil) {
            self.inboxEncoding = inboxEncoding
            self.sync = sync
            self.inbox = inbox
        }
    }

    /// What runs under one set of settings. A reload keeps each part whose settings are the same.
    struct Parts: Sendable {
        let settings: Settings
        let sync: LiveSync
        let inbox: Inbox?
    }

    private let container: PersistentContainer
    private let socketPath: String
    private let lockFile: LockFile?
    private let parts: Locked<Parts>
    private let server: HTTPServer
    package let web: WebServer?
    private let housekeeper: Housekeeper
    private let writerStalls: StallDetector = StallDetector()
    private let syncStalls: StallDetector = StallDetector()

    /// Runs until `stop()`. Point reads and change streams depend on the main actor, so that must be served.
    package init(
        container: PersistentContainer, settings: Settings, socketPath: String, web webSettings: WebSettings? = nil
    ) throws {
        let storePath = container.store.database.path
        self.container = container
        self.socketPath = socketPath
        lockFile = try storePath.map { try LockFile(database: $0) }
        if let lockFile, try !lockFile.take(.daemon) {
            let path = (storePath ?? "").printable()
            throw TidemarkError(.usage, "A daemon already runs on \(path). Stop it first, or use it.")
        }
        let webListener = try webSettings.map(WebServer.listener)
        let listener = try Listener(socketPath: socketPath, ownedLike: storePath)
        do {
            try container.store.setWarning(nil, about: .inbox)
            try container.store.setWarning(nil, about: .ignoredFiles)
            parts = Locked(try Self.start(settings, on: container, after: nil))
        } catch {
            try Path.remove(socketPath)
            throw error
        }
        housekeeper = Housekeeper(container.store, lockFile: lockFile)
        let hub = HubContact { [parts] in
            parts.current.settings.sync
        } retryNow: { [parts] in
            parts.current.sync.retryNow()
        }
        let routes = SocketRoutes(container: container, hub: hub)
        let stoppedWriters = StoppedWriterCheck(of: container.store.database)
        let router: @Sendable (HTTPRequest) throws -> HTTPRoute = { request in
            try stoppedWriters.refuseIfItWouldHang(request)
            return try routes.route(request)
        }
        server = try HTTPServer(on: listener, counting: routes.responses, router: router)
        guard let webSettings, let webListener else {
            web = nil
            return
        }
        web = try WebServer(webSettings, on: webListener, counting: routes.responses, routes: router)
    }

    /// Goes on with new settings, or with the old ones if it throws.
    package func reload(_ settings: Settings) throws {
        let old = parts.current
        let new = try Self.start(settings, on: container, after: old)
        parts.with { $0 = new }
        if old.sync === new.sync { new.sync.retryNow() } else { old.sync.stop(waitingSeconds: 0) }
        if old.inbox !== new.inbox { old.inbox?.stop() }
    }

    /// What has been busy since the last call without getting anywhere. Waiting for another process's lock is not that.
    package func stuckPart() -> String? {
        let database = container.store.database
        let sync = parts.current.sync.activity
        let isSyncBusy = sync.isBusy && !database.hasWriters
        // Both are asked each time, because each compares with what it saw when it was last asked.
        let isWriterStuck = writerStalls.isStuck(isBusy: database.isWriting, steps: WritePulse.count)
        let isSyncStuck = syncStalls.isStuck(isBusy: isSyncBusy, steps: sync.steps)
        if isWriterStuck { return "A write to the store" }
        return isSyncStuck ? "Sync" : nil
    }

    /// Returns within two seconds. Work that has not ended by then is unacknowledged, so the process may exit.
    package func stop() {
        do {
            try Path.remove(socketPath)
        } catch {
            Log.write(.warning, "The socket was not removed: \(error.reason).")
        }
        let parts = parts.current
        parts.inbox?.stop()
        parts.sync.stop(waitingSeconds: 0)
        web?.stop()
        server.stop()
        parts.sync.stop(waitingSeconds: 1)
        housekeeper.stop()
        lockFile?.release(.daemon)
    }

    /// Starts the parts whose settings differ from `old`'s. If it throws, nothing has started.
    private static func start(
        _ settings: Settings, on container: PersistentContainer, after old: Parts?
    ) throws -> Parts {
        let isSameInbox = old?.settings.inbox == settings.inbox && old?.settings.inboxEncoding == settings.inboxEncoding
        var inbox = old?.inbox
        if !isSameInbox {
            inbox = try settings.inbox.map {
                try Inbox(folder: $0, container: container, encoding: settings.inboxEncoding)
            }
        }
        let sync: LiveSync
        if let old, old.settings.sync == settings.sync {
            sync = old.sync
        } else {
            sync = try LiveSync(store: container.store, configuration: settings.sync) { event in
                switch event {
                case .trouble(let reason): Log.write(.warning, reason)
                case .notice(let text): Log.write(.info, text)
                }
            }
        }
        if !isSameInbox { inbox?.start() }
        return Parts(settings: settings, sync: sync, inbox: inbox)
    }
}
