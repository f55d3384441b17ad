import TidemarkCore
import TidemarkHashing

/// The cookie of a person who has signed in. It holds no token, works at every hub process of a database, and ends when
/// its time is up or the token is revoked.
enum AdminSession {
    static let cookieName: String = "tidemark"
    static let seconds: Int = 12 * 3600

    static func cookie(for grant: Grant, now: Instant) -> String {
        cookie(for: grant, endingAt: now.unixSeconds + seconds)
    }

    static func grant(of given: String, in storage: any HubStorage, now: Instant) throws -> Grant? {
        let parts = given.split(separator: ".")
        guard parts.count == 3, let end = Int(parts[1]), end > now.unixSeconds,
            let name = Bytes(base64: Bytes(String(parts[0])))?.string, name.printable() == name,
            let grant = try storage.grant(named: name)
        else { return nil }
        // Hashes are compared, so the time that it takes says nothing of the right cookie.
        let digests = [given, cookie(for: grant, endingAt: end)].map { blake2b(Array($0.utf8), length: 32) }
        return digests[0] == digests[1] ? grant : nil
    }

    /// BLAKE2b cannot be extended, so a hash of the secret and the message is a MAC.
    private static func cookie(for grant: Grant, endingAt end: Int) -> String {
        "\(Bytes(grant.name).base64).\(end).\(blake2b(Array(grant.hash) + Array(String(end).utf8), length: 32).hexadecimal)"
    }
}
