import CCurl
import Glibc
import Tidemark

/// A hub and one of its spaces.
package struct HubAddress: Equatable, Sendable {
    /// It has no slash at its end.
    package let url: String
    package let space: String
    /// Whether the hub is on this machine, so that no request to it may go through a proxy.
    package let isLoopback: Bool

    package init(url: String, space: String) {
        self.url = String(url.reversed().drop { $0 == "/" }.reversed())
        self.space = space
        if let host = Self.host(of: url) {
            isLoopback = Self.isLoopback(host)
        } else {
            isLoopback = false
        }
    }

    /// What to say if tokens and objects would cross a network in the clear.
    var warning: String? {
        guard url.lowercased().hasPrefix("http://"), !isLoopback else { return nil }
        return "\(url.printable()) is plain HTTP, so anyone on the way can read the token "
            + "and the objects. Use https."
    }

    /// The host as libcurl will read it, which spells `127.1` as `127.0.0.1`.
    private static func host(of url: String) -> String? {
        guard let parsed = curl_url() else { return nil }
        defer { curl_url_cleanup(parsed) }
        var host: UnsafeMutablePointer<CChar>?
        defer { curl_free(host) }
        guard curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK,
            curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK
        else { return nil }
        return host.map { String(cString: $0).lowercased() }
    }

    /// Linux takes the unspecified address for this machine too.
    private static func isLoopback(_ host: String) -> Bool {
        if host == "localhost" || host == "localhost." || host.hasSuffix(".localhost") { return true }
        // An IPv4 address is read in its IPv6 form, so that one parser serves both.
        let literal = host.hasPrefix("[") ? String(host.dropFirst().dropLast()) : "::ffff:" + host
        var address: UInt128 = 0
        guard inet_pton(AF_INET6, literal, &address) == 1 else { return false }
        let number = UInt128(bigEndian: address)
        let isVersion4 = number >> 32 == 0xFFFF
        guard isVersion4 else { return number <= 1 }
        let version4 = UInt32(truncatingIfNeeded: number)
        return version4 >> 24 == 127 || version4 == 0
    }
}
