import Dispatch
import Glibc
import TidemarkDaemon
import TidemarkOS
import TidemarkService

extension Command {
    static let browse: Command = Command(
        name: "browse", summary: "Serve a page that shows and edits the store, and print its link.",
        options: [.address] + Option.syncing,
        details:
            "It runs until it is stopped, beside a daemon or without one. The link has a secret that is new each time.",
        examples: ["tidemark browse"]
    ) { invocation in
        ServiceManager.prepare()
        let settings = try WebSettings(address: invocation[.address] ?? "127.0.0.1:0", secretFile: nil, folder: nil)
        let container = try invocation.container()
        let server = try WebServer(settings, container: container, sync: invocation.syncConfiguration())
        try Console.print(server.link)
        _ = Worker(name: "tidemark.signals") {
            // This returns when it is told to stop. A terminal that closes sends the signal to reload.
            ServiceManager.run(reload: { kill(getpid(), SIGTERM) }, stuckPart: { nil })
            server.stop()
            container.store.database.closeSoon()
            _exit(0)
        }
        dispatchMain()
    }
}

extension Option {
    fileprivate static let address: Option = Option(
        "listen", "HOST:PORT", "Where to listen, in place of a free port of 127.0.0.1.")
}
