import TidemarkBase
import TidemarkOS
import TidemarkProtocol
import TidemarkService

/// The pages of the fleet and its devices, signing in to them, and the metrics. Every link is relative, so they work under a proxy's prefix.
struct AdminRoutes: Sendable {
    /// The routes, by the one component of their path.
    private enum Endpoint: String {
        case page = ""
        case device
        case metrics
        case signIn = "sign-in"
        case signOut = "sign-out"

        var methods: [String] {
            switch self {
            case .page, .device, .metrics: ["GET", "HEAD"]
            case .signIn, .signOut: ["POST"]
            }
        }
    }

    let storage: any HubStorage
    let database: StorageGuard
    let sessions: AdminSessions
    let requiresTokens: Bool
    let usesTLS: Bool
    let responses: ResponseCounts
    let longPolls: LongPollRegistry
    let retention: HistoryRetention
    private let pool: WorkerPool = WorkerPool(name: "tidemark.hub.admin", width: 1)

    /// Returns nil if the path is not one of these routes.
    func route(_ request: HTTPRequest) throws -> HTTPRoute? {
        guard request.path.count == 1, let endpoint = Endpoint(rawValue: request.path[0]) else {
            return nil
        }
        guard endpoint.methods.contains(request.method) else {
            throw HTTPResponse.notAllowed(endpoint.methods.joined(separator: ", "))
        }
        return .answering(on: pool, bodyLimit: 1024) { body in
            try database.run {
                switch endpoint {
                case .page: try fleetPage(request)
                case .device: try devicePage(request)
                case .metrics: try metrics(request)
                case .signIn: try signIn(request, token: body.formValue("token")?.trimmed ?? "")
                case .signOut: redirectToPage(request, cookie: "", lastingSeconds: 0)
                }
            }
        }
    }

    /// Shows an admin the page that `make` makes for the admin's space, and anyone else the form to sign in.
    private func page(for request: HTTPRequest, _ make: (_ space: String?) throws -> HTTPResponse) throws
        -> HTTPResponse
    {
        guard requiresTokens else { return try make(nil) }
        guard let grant = try grant(ofVisitor: request) else { return SignInPage.response(status: 401, complaint: nil) }
        guard grant.access == .admin else { return SignInPage.response(status: 403, complaint: Self.notAdmin) }
        return try make(grant.space)
    }

    private func fleetPage(_ request: HTTPRequest) throws -> HTTPResponse {
        try page(for: request) { space in
            let canSignOut = requiresTokens && request.cookie(AdminSessions.cookieName) != nil
            let filter = FleetFilter(query: request.query)
            return FleetPage(of: try status(space: space), filter: filter, canSignOut: canSignOut).response
        }
    }

    private func devicePage(_ request: HTTPRequest) throws -> HTTPResponse {
        try page(for: request) { space in
            let id = request.query.last { $0.name == "id" }?.value ?? ""
            let fleet = try FleetStatus(of: storage, space: space, deviceID: id, now: Environment.system.now())
            guard let device = fleet.listed.first else { return DevicePage.notFound }
            return DevicePage(device: device, changes: try latestEntries(of: device, at: fleet.now), now: fleet.now)
                .response
        }
    }

    private func latestEntries(of device: FleetDevice, at now: Instant) throws -> [LogPage.Entry] {
        // Another device may have had this name before, or have taken it since.
        let earliest = max(retention.earliestTime(at: now), device.grant.created.microseconds)
        let latest = device.revoked.map { $0.microseconds + 1_000_000 } ?? .max
        guard earliest <= latest else { return [] }
        let filter = PushLog.Filter(times: earliest...latest, author: device.name, onlyFirstOfEntry: true)
        return try storage.read(space: device.space) { space in
            guard space.hasHistory else { return [] }
            return try PushLog(tables: space.tables).find(filter, limit: 20, newestFirst: true).map(\.asEntry)
        }
    }

    /// A bearer token comes before a cookie, even if the hub does not know the token.
    private func grant(ofVisitor request: HTTPRequest) throws -> Grant? {
        if let token = request.bearerToken { return try unexpired(storage.grant(for: token)) }
        guard let cookie = request.cookie(AdminSessions.cookieName) else { return nil }
        return try unexpired(sessions.grant(of: cookie, now: Environment.system.now()))
    }

    private func unexpired(_ grant: Grant?) -> Grant? {
        grant.flatMap { $0.hasExpired(at: Environment.system.now()) ? nil : $0 }
    }

    private func signIn(_ request: HTTPRequest, token: String) throws -> HTTPResponse {
        guard let grant = try storage.grant(for: token) else {
            return SignInPage.response(status: 401, complaint: "This hub does not know that token.")
        }
        guard grant.access == .admin else { return SignInPage.response(status: 403, complaint: Self.notAdmin) }
        guard unexpired(grant) != nil else {
            return SignInPage.response(status: 401, complaint: "That token has expired.")
        }
        let cookie = sessions.start(for: grant, now: Environment.system.now())
        return redirectToPage(request, cookie: cookie, lastingSeconds: AdminSessions.seconds)
    }

    private func metrics(_ request: HTTPRequest) throws -> HTTPResponse {
        var space: String?
        if requiresTokens {
            guard let grant = try unexpired(request.bearerToken.flatMap(storage.grant(for:))) else {
                throw HTTPResponse.unauthorised("The metrics need an admin token.")
            }
            guard grant.access == .admin else { throw HTTPResponse.problem(403, Self.notAdmin) }
            space = grant.space
        }
        // The process's own figures are about every space.
        var metrics = space == nil ? Metrics(responses: responses) : Metrics()
        if space == nil {
            metrics.add("hub_long_polls", "Devices that wait for news at this process.", longPolls.count)
        }
        try status(space: space).add(to: &metrics)
        return metrics.response
    }

    private func status(space: String?) throws -> FleetStatus {
        try FleetStatus(of: storage, space: space, now: Environment.system.now())
    }

    /// Sets the session's cookie, and sends the browser to the fleet page. The cookie has no path,
    /// so it belongs to the folder of the address that the browser sees.
    private func redirectToPage(_ request: HTTPRequest, cookie: String, lastingSeconds: Int) -> HTTPResponse {
        var parts = [
            "\(AdminSessions.cookieName)=\(cookie)", "Max-Age=\(lastingSeconds)", "HttpOnly",
            "SameSite=Lax",
        ]
        let isSecure = usesTLS || request.headers["x-forwarded-proto"] == "https"
        if isSecure { parts.append("Secure") }
        return HTTPResponse(status: 303)
            .adding("Location", "./")
            .adding("Cache-Control", "no-store")
            .adding("Set-Cookie", parts.joined(separator: "; "))
    }

    private static let notAdmin: String =
        "That token is a device's. Make one with 'tidemark hub token add NAME --admin'."
}
