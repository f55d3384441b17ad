import Glibc
import Tidemark
import TidemarkBase
import TidemarkHub
import TidemarkOS
import TidemarkSQLite
import TidemarkService

extension Command {
    static let hubServe: Command = Command(
        name: "hub serve", summary: "Run the server that devices sync with.",
        options: [.data, .listen, .certificate, .key, .noAuth, .history, .maxFile],
        details: """
            Requests carry a token from 'tidemark hub token add'. GET /healthz needs none, and GET / shows the fleet to an admin.
            SIGHUP reads the certificate again.
            """,
        examples: [
            "tidemark hub serve --data hub.db --listen 127.0.0.1:8470",
            "tidemark hub serve --data postgresql:///tidemark --listen 0.0.0.0:8470 --tls-cert hub.pem --tls-key hub.key",
        ]
    ) { invocation in
        try HubProcess(invocation: invocation).run()
    }
}

/// The life of `hub serve`, from reading its settings to its exit.
private struct HubProcess {
    let invocation: Invocation

    func run() throws {
        ServiceManager.prepare()
        // Until the hub serves, `systemctl status` shows what it is waiting for, such as an upgrade.
        DatabaseNotices.send { notice in
            Log.write(.warning, notice)
            ServiceManager.show(status: notice)
        }
        let requiresTokens = try !invocation.isSet(.noAuth)
        let address = invocation[.listen] ?? "127.0.0.1:8470"
        _ = try invocation.required(.data)
        let retention = try invocation.historyRetention()
        let maxFileBytes = try invocation.parsed(.maxFile, as: ByteSize.expectation, ByteSize.parse)
        let usesTLS = try invocation.loadCertificate()
        let listener = try invocation.blaming(.listen) {
            try Listener(address: address, loopbackOnly: !requiresTokens)
        }
        let storage = try invocation.openHubStorage(creating: true)
        // A database that is down may come back, and until then the hub answers 503.
        let hasTokens = Result { try !storage.grants().isEmpty }
        if case .failure(let error as TidemarkError) = hasTokens, error.code == .newerFormat {
            throw error
        }
        DatabaseNotices.send { Log.write(.warning, $0) }

        let server = try HubServer(
            storage: storage, on: listener, requiresTokens: requiresTokens, usesTLS: usesTLS, keeping: retention,
            maxFileBytes: maxFileBytes ?? Limits.fileBytes)
        let url = Self.url(address: address, port: listener.port, usesTLS: usesTLS)
        let ending = requiresTokens ? "." : " without tokens."
        Log.write(.info, "Serving \(storage.name) on \(url)\(ending)")
        ServiceManager.show(status: "Serving on \(url)")
        logTokenProblem(hasTokens, requiresTokens: requiresTokens)
        if !usesTLS, !listener.isLocal {
            Log.write(
                .warning,
                "Other machines reach this hub over plain HTTP. "
                    + "Set --tls-cert and --tls-key, unless a TLS proxy is before it.")
        }

        let stalls = StallDetector()
        ServiceManager.run(
            reload: { try reload(usesTLS: usesTLS) },
            stuckPart: {
                let isStuck = stalls.isStuck(isBusy: storage.isWriting, steps: WritePulse.count)
                return isStuck ? "A write to the database" : nil
            })
        server.stop()
        storage.close()
        Log.write(.info, "Stopped.")
        _exit(0)
    }

    /// The port is the one that was bound, since `address` may leave the choice to the system.
    private static func url(address: String, port: Int, usesTLS: Bool) -> String {
        let scheme = usesTLS ? "https" : "http"
        let host = address[..<(address.lastIndex(of: ":") ?? address.endIndex)]
        return "\(scheme)://\(host):\(port)"
    }

    private func logTokenProblem(_ hasTokens: Result<Bool, any Error>, requiresTokens: Bool) {
        switch hasTokens {
        case .failure(let error):
            Log.write(.error, "\(error)")
        case .success(false) where requiresTokens:
            Log.write(
                .warning,
                "There is no token yet, so no device can sync. "
                    + "Make one with 'tidemark hub token add NAME', or invite devices with 'tidemark hub invite'.")
        case .success:
            break
        }
    }

    /// Loads the certificate again, and warns if any other setting has changed.
    private func reload(usesTLS: Bool) throws {
        let fresh = try invocation.reread()
        let keepsTLS = try fresh.loadCertificate() == usesTLS
        let keepsTheRest = [Option.data, .listen, .noAuth, .history, .maxFile].allSatisfy {
            fresh[$0] == invocation[$0]
        }
        if keepsTLS, keepsTheRest { return }
        Log.write(
            .warning, "Only the certificate can change while the hub runs. The rest takes a restart.")
    }
}

extension Option {
    static let data: Option = Option(
        "data", "FILE", "The hub's SQLite file, or a URL such as postgresql://host/database.", isSetting: true)
    fileprivate static let listen: Option = Option(
        "listen", "HOST:PORT", "Where to listen (127.0.0.1:8470).", isSetting: true)
    fileprivate static let certificate: Option = Option(
        "tls-cert", "FILE", "The certificate chain, as PEM, to serve HTTPS with.", isSetting: true)
    fileprivate static let key: Option = Option("tls-key", "FILE", "Its private key, as PEM.", isSetting: true)
    fileprivate static let history: Option = Option(
        "history", "DAYS", "For how long changes can be looked up and undone (30). 0 keeps none.", isSetting: true)
    fileprivate static let maxFile: Option = Option(
        "max-file", "SIZE", "How large a file may be (4G).", isSetting: true)
    fileprivate static let noAuth: Option = Option(
        "no-auth", nil, "Ask for no token. Only on loopback.", isSetting: true)
}

extension Invocation {
    /// Opens the hub that `--data` names, for a command whose notices go to the terminal.
    func hubStorage(creating: Bool = false) throws -> any HubStorage {
        DatabaseNotices.send(to: Console.notice)
        return try openHubStorage(creating: creating)
    }

    fileprivate func openHubStorage(creating: Bool) throws -> any HubStorage {
        let data = try required(.data)
        return try blaming(.data) {
            if PostgresStorage.isNamed(by: data) { return try PostgresStorage(url: data, creating: creating) }
            let signsOfConnectionString = ["://", "host=", "dbname=", "password="]
            if signsOfConnectionString.contains(where: data.contains) {
                throw TidemarkError(.usage, "It takes the path of a file, or a URL that starts with postgresql://.")
            }
            let storage = try SQLiteStorage(path: data, creating: creating)
            if storage.database.wasCreated { Console.notice("Created a hub at \(data).") }
            return storage
        }
    }

    fileprivate func historyRetention() throws -> HistoryRetention {
        try parsed(.history, as: "a whole number of days from 0 to \(HistoryRetention.maxDays.grouped)") {
            text -> HistoryRetention? in
            let days = Int(text.hasSuffix("d") ? String(text.dropLast()) : text)
            guard let days, (0...HistoryRetention.maxDays).contains(days) else { return nil }
            return HistoryRetention(days: days)
        } ?? .standard
    }

    /// Loads the certificate that the settings name, and returns false if they name none.
    fileprivate func loadCertificate() throws -> Bool {
        guard self[.certificate] != nil || self[.key] != nil else { return false }
        let certificate = try required(.certificate)
        let key = try required(.key)
        try TLSIdentity.load(certificate: certificate, key: key)
        return true
    }
}
