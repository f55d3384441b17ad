import TidemarkBase
import TidemarkOS

/// A request as far as its headers, with its path and query decoded.
package struct HTTPRequest: Sendable {
    /// A HEAD request has the method GET here, and the server leaves out the body of its response.
    package let method: String
    /// The path's segments.
    package let path: [String]
    package let query: [(name: String, value: String)]
    /// By lower-case name.
    package let headers: [String: String]

    /// The value of the first cookie with that name.
    package func cookie(_ name: String) -> String? {
        guard let header = headers["cookie"] else { return nil }
        let prefix = name + "="
        for part in header.split(separator: ";") {
            let cookie = String(part).trimmed
            if cookie.hasPrefix(prefix) { return String(cookie.dropFirst(prefix.count)) }
        }
        return nil
    }

    /// The token of an `Authorization: Bearer` header.
    package var bearerToken: String? {
        let scheme = "bearer "
        guard let header = headers["authorization"] else { return nil }
        guard header.lowercased().hasPrefix(scheme) else { return nil }
        return String(header.dropFirst(scheme.count)).trimmed
    }
}

/// The whole body of a request or a response, in memory or in a scratch file.
package enum HTTPBody: Sendable {
    case memory(Bytes)
    case spooled(File)

    /// The bytes of a body that was kept in memory.
    package var bytes: Bytes {
        guard case .memory(let bytes) = self else { return "" }
        return bytes
    }

    /// A field of a form that a browser has posted.
    package func formValue(_ name: String) throws -> String? {
        let prefix = (name + "=").utf8
        let fields = bytes.split(separator: UInt8(ascii: "&"))
        guard let field = fields.first(where: { $0.starts(with: prefix) }) else { return nil }
        // A form writes a space as a plus sign.
        let escaped = field.dropFirst(prefix.count).map { $0 == "+" ? UInt8(ascii: " ") : $0 }
        return try HTTPRequest.decode(escaped)
    }
}

/// A response, which a handler may also throw.
package struct HTTPResponse: Error, Sendable {
    package enum Content: Sendable {
        case bytes(Bytes)
        /// Bytes that already count against the limits of `SpooledBody`.
        case held(HeldBytes)
        case stream(HTTPStream)
    }

    package let status: Int
    package var headers: [(name: String, value: String)]
    let content: Content

    package init(status: Int = 200, type: String?, content: Content) {
        self.status = status
        self.content = content
        headers = []
        if let type { headers.append(("Content-Type", type)) }
    }

    package init(status: Int = 200, type: String? = nil, body: Bytes = "") {
        self.init(status: status, type: type, content: .bytes(body))
    }

    /// A response whose body is the value and a line feed.
    package static func json(
        _ value: JSONValue, status: Int = 200, type: String = "application/json"
    ) -> HTTPResponse {
        HTTPResponse(status: status, type: type, body: Bytes(Array(value.json) + [0x0A]))
    }

    /// An error in the form of RFC 9457.
    package static func problem(
        _ status: Int, _ detail: String, cause: TidemarkError? = nil
    ) -> HTTPResponse {
        var members: [(name: String, value: JSONValue)] = [
            ("title", JSONValue(titles[status] ?? "Error")),
            ("status", JSONValue(status)),
            ("detail", JSONValue(detail)),
        ]
        if let cause {
            members.append(("code", JSONValue(cause.code.description)))
            let failures = cause.failures.prefix(maxListedFailures).map(describe)
            if !failures.isEmpty { members.append(("failures", JSONValue(failures))) }
        }
        return json(JSONValue(members: members), status: status, type: "application/problem+json")
    }

    /// The refusal of a method, given those that the route takes, such as "GET, PATCH". GET brings HEAD with it.
    package static func notAllowed(_ methods: String) -> HTTPResponse {
        let listed = methods.split(separator: ", ").filter { $0 != "HEAD" }
        let allowed = listed.map { $0 == "GET" ? "GET, HEAD" : $0 }.joined(separator: ", ")
        return problem(405, "This route takes \(allowed).").adding("Allow", allowed)
    }

    /// The response for whatever a handler threw.
    package init(error: any Error) {
        if let response = error as? HTTPResponse {
            self = response
            return
        }
        let cause = error as? TidemarkError
        let status = cause.flatMap { Self.statusByCode[$0.code] } ?? 500
        self = .problem(status, "\(error)", cause: cause)
    }

    /// The same response with one more header.
    package func adding(_ name: String, _ value: String) -> HTTPResponse {
        var response = self
        response.headers.append((name, value))
        return response
    }

    private static func describe(_ failure: ValidationFailure) -> JSONValue {
        [
            "kind": JSONValue(failure.kind.description),
            "entity": JSONValue(failure.objectID.entity),
            "id": JSONValue(failure.objectID.id),
            "property": JSONValue(orNull: failure.property),
            "reason": JSONValue(failure.reason),
        ]
    }

    private static let maxListedFailures: Int = 100

    private static let statusByCode: [TidemarkError.Code: Int] = [
        .usage: 400, .forbidden: 403, .notFound: 404, .precondition: 412, .invalidData: 422, .validation: 422,
        .model: 422,
        .hub: 502, .store: 503, .unavailable: 503, .diskFull: 507,
    ]

    private static let titles: [Int: String] = [
        400: "Bad Request", 401: "Unauthorized", 403: "Forbidden", 404: "Not Found",
        405: "Method Not Allowed", 409: "Conflict", 412: "Precondition Failed", 413: "Content Too Large",
        416: "Range Not Satisfiable", 422: "Unprocessable Content", 429: "Too Many Requests",
        500: "Internal Server Error",
        502: "Bad Gateway", 503: "Service Unavailable", 507: "Insufficient Storage",
    ]
}
