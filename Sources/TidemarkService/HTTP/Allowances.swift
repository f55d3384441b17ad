import TidemarkOS

/// Shares the server's requests and its memory for bodies, so that no named client can take all of either.
final class Allowances: Sendable {
    private struct Use {
        var requests: Int = 0
        var bytes: Int = 0
    }

    private static let allBytes: Int = 256 << 20
    private static let bytesOfClient: Int = 96 << 20
    private static let requestsOfClient: Int = HTTPServer.mostConnections / 2

    private let used: Locked<(bytes: Int, byClient: [String: Use])> = Locked((0, [:]))

    func take(requests: Int = 0, bytes: Int = 0, for client: String) throws(HTTPResponse) {
        let refusal = used.with { used -> HTTPResponse? in
            let own = used.byClient[client] ?? Use()
            guard
                client.isEmpty
                    || own.requests + requests <= Self.requestsOfClient && own.bytes + bytes <= Self.bytesOfClient
            else {
                return .problem(429, "This token has too much under way at once. Try again shortly.")
            }
            guard used.bytes + bytes <= Self.allBytes else {
                return .problem(503, "The server is receiving too much at once. Try again shortly.")
            }
            used.bytes += bytes
            used.byClient[client] = Use(requests: own.requests + requests, bytes: own.bytes + bytes)
            return nil
        }
        if let refusal { throw refusal.adding("Retry-After", "1") }
    }

    /// Gives back one request and its bytes.
    func release(bytes: Int, for client: String) {
        used.with { used in
            used.bytes -= bytes
            used.byClient[client] = used.byClient[client].flatMap {
                $0.requests > 1 ? Use(requests: $0.requests - 1, bytes: $0.bytes - bytes) : nil
            }
        }
    }
}
