import Tidemark
import TidemarkService
import TidemarkSync

/// Serves a store's routes and some pages to browsers on this machine.
package final class WebServer: Sendable {
    /// Where it listens, such as `http://127.0.0.1:8471`.
    package let url: String
    /// The link that signs a browser in. It has the secret, so no log may have it.
    package let link: String

    private let server: HTTPServer

    /// Serves a store without a daemon, so nothing syncs unless a request asks for it.
    package convenience init(_ settings: WebSettings, container: PersistentContainer, sync: SyncConfiguration) throws {
        let routes = SocketRoutes(container: container, hub: HubContact { sync })
        try self.init(settings, on: Self.listener(for: settings), counting: routes.responses, routes: routes.route)
    }

    init(
        _ settings: WebSettings, on listener: Listener, counting responses: ResponseCounts,
        routes: @escaping @Sendable (HTTPRequest) throws -> HTTPRoute
    ) throws {
        let gate = WebGate(secret: settings.secret, port: listener.port)
        let pages = WebPages(folder: settings.folder)
        url =
            "http://\(settings.address.split(separator: ":", omittingEmptySubsequences: false).dropLast().joined(separator: ":")):\(listener.port)"
        link = "\(url)/?token=\(settings.secret.percentEscaped)"
        server = try HTTPServer(on: listener, counting: responses) { request in
            let isForPage = request.path.first != "v1" && request.path != ["metrics"]
            try gate.admit(request, isForPage: isForPage)
            return try isForPage ? pages.route(request) : routes(request)
        }
    }

    /// It has no TLS, so the secret must not cross a network.
    static func listener(for settings: WebSettings) throws -> Listener {
        let listener = try Listener(address: settings.address)
        guard listener.isLocal else {
            throw TidemarkError(
                .usage,
                "Other machines could reach \(settings.address.quoted). Listen on 127.0.0.1, and tunnel to it with ssh."
            )
        }
        return listener
    }

    package func stop() { server.stop(graceSeconds: 0.3) }
}
