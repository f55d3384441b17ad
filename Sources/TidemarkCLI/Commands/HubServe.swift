import Glibc
import Tidemark
import TidemarkHub
import TidemarkService

extension Command {
    static let hubServe: Command = Command(
        name: "hub serve", summary: "Run the server that devices sync with.", options: [.data, .listen, .noAuth],
        details: "Requests carry a token from 'tidemark hub token add'. GET /healthz needs none.",
        examples: ["tidemark hub serve --data hub.db --listen 127.0.0.1:8470"]
    ) { invocation in
        ServiceManager.prepare()
        let isOpen = try invocation.isSet(.noAuth)
        let (data, address) = (try invocation.required(.data), invocation[.listen] ?? "127.0.0.1:8470")
        let listener = try Listener(address: address, loopbackOnly: isOpen)
        let storage = try invocation.hubStorage(creating: true)
        let server = try HubServer(storage: storage, on: listener, requiresTokens: !isOpen)
        let host = address.reversed().drop { $0 != ":" }.reversed()
        Log.write(
            .info, "Serving \(data) on http://\(String(host))\(listener.port)" + (isOpen ? " without tokens." : "."))
        if !isOpen, try storage.grants().isEmpty {
            Log.write(
                .warning, "There is no token yet, so no device can sync. Make one with 'tidemark hub token add NAME'.")
        }
        ServiceManager.run(reload: {}, stuckPart: { nil })
        server.stop()
        storage.database.closeSoon()
        Log.write(.info, "Stopped.")
        _exit(0)
    }
}

extension Option {
    static let data: Option = Option("data", "FILE", "The hub's database.", isSetting: true)
    fileprivate static let listen: Option = Option(
        "listen", "HOST:PORT", "Where to listen (127.0.0.1:8470).", isSetting: true)
    fileprivate static let noAuth: Option = Option(
        "no-auth", nil, "Ask for no token. Only on loopback.", isSetting: true)
}

extension Invocation {
    func hubStorage(creating: Bool = false) throws -> SQLiteStorage {
        let path = try required(.data)
        guard !path.contains("://") else { throw TidemarkError(.usage, "--data takes the path of a file, not a URL.") }
        let storage = try SQLiteStorage(path: path, creating: creating)
        if storage.database.wasCreated { Console.notice("Created a hub at \(path).") }
        return storage
    }
}
