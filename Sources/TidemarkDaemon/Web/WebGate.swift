import TidemarkBase
import TidemarkHashing
import TidemarkService

/// Lets through only the requests that have the secret and that no other site has caused.
///
/// A browser sends its cookie whoever asks, and pages on other ports of this machine count as the same site to it. So the gate also
/// goes by the headers that a page cannot forge.
struct WebGate: Sendable {
    private let secretHash: [UInt8]
    /// Browsers share cookies between ports, so the name has the port.
    private let cookieName: String
    private let cookieValue: String

    init(secret: String, port: Int) {
        secretHash = Self.hash(secret)
        cookieName = "tidemark_\(port)"
        cookieValue = Self.hash("cookie " + secret).hexadecimal
    }

    /// Throws the response that refuses a request, or that trades the secret in a page's link for a cookie.
    func admit(_ request: HTTPRequest, isForPage: Bool) throws {
        let host = request.headers["host"]?.lowercased() ?? ""
        guard host.wholeMatch(of: /(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d{1,5})?/) != nil else {
            throw HTTPResponse.problem(
                403, "This server answers only as localhost or a loopback address. Use one of those.")
        }
        let origin = request.headers["origin"]?.lowercased()
        let namesOwnOrigin = origin == "http://" + host
        let namesOtherOrigin = origin != nil && !namesOwnOrigin
        let site = request.headers["sec-fetch-site"]
        let comesFromElsewhere = site != nil && site != "same-origin" && site != "none"
        let followsLink = isForPage && request.method == "GET" && request.headers["sec-fetch-dest"] == "document"
        guard !namesOtherOrigin, !comesFromElsewhere || followsLink else {
            throw HTTPResponse.problem(
                403, "Another site has made this request. Serve the page from this one, with --web.")
        }
        if isForPage, request.method == "GET",
            request.query.contains(where: { $0.name == "token" && isSecret($0.value) })
        {
            throw redirection(of: request).adding(
                "Set-Cookie", "\(cookieName)=\(cookieValue); Path=/; HttpOnly; SameSite=Strict")
        }
        if let token = request.bearerToken, isSecret(token) { return }
        guard request.cookie(cookieName).map(Self.hash) == Self.hash(cookieValue) else {
            throw HTTPResponse.problem(
                401, "This needs the secret. Open /?token=SECRET in a browser, or send it as a bearer token."
            )
            .adding("WWW-Authenticate", "Bearer")
        }
        guard request.method == "GET" || namesOwnOrigin else {
            throw HTTPResponse.problem(
                403, "A write with the cookie must name its Origin. A program should send the bearer token.")
        }
    }

    /// Only hashes are compared, so the time that it takes says nothing about the secret.
    private func isSecret(_ text: String) -> Bool { Self.hash(text) == secretHash }

    private static func hash(_ text: String) -> [UInt8] { blake2b(Array(text.utf8), length: 32) }

    /// Leads to the same page without the secret.
    private func redirection(of request: HTTPRequest) -> HTTPResponse {
        let segments = request.path.drop(while: \.isEmpty).map(\.percentEscaped)
        let query = request.query.filter { $0.name != "token" }.map {
            "\($0.name.percentEscaped)=\($0.value.percentEscaped)"
        }
        let location = "/" + segments.joined(separator: "/") + (query.isEmpty ? "" : "?" + query.joined(separator: "&"))
        return HTTPResponse(status: 303).adding("Location", location).adding("Cache-Control", "no-store")
    }
}
