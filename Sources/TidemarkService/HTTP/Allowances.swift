import TidemarkOS

/// Bounds the requests and the bytes of bodies that a named client has under way, so that it leaves room for the others.
final class Allowances: Sendable {
    private struct Use {
        var requests: Int = 0
        var bytes: Int = 0
    }

    private static let maxBytes: Int = 96 << 20
    private static let maxRequests: Int = 2048

    private let useByClient: Locked<[String: Use]> = Locked([:])

    /// Adds to what the client has under way, or throws a 429 response and adds nothing.
    /// A client without a name has no limit.
    func take(requests: Int = 0, bytes: Int = 0, for client: String) throws(HTTPResponse) {
        guard !client.isEmpty else { return }
        let isAllowed = useByClient.with { useByClient in
            var use = useByClient[client] ?? Use()
            use.requests += requests
            use.bytes += bytes
            guard use.requests <= Self.maxRequests, use.bytes <= Self.maxBytes else { return false }
            useByClient[client] = use
            return true
        }
        guard isAllowed else {
            throw HTTPResponse.problem(429, "This token has too much under way at once. Try again shortly.")
                .adding("Retry-After", "1")
        }
    }

    /// Gives back one request and its bytes.
    func release(bytes: Int, for client: String) {
        useByClient.with { useByClient in
            guard var use = useByClient[client] else { return }
            use.requests -= 1
            use.bytes -= bytes
            useByClient[client] = use.requests > 0 ? use : nil
        }
    }
}
