import TidemarkBase
import TidemarkHashing

/// The one line with which a device joins a space: where the hub is, how to trust it, and a secret.
///
/// The line ends in a checksum, so one that was cut or mistyped is found out before anything is sent. Spaces and line breaks
/// anywhere in it are skipped, since mail and terminals add them.
package struct InvitationCode: Equatable, Sendable {
    /// The limit on the text of a code, with any spaces and line breaks.
    package static let maxTextBytes: Int = 64 << 10
    /// The limit on the certificates of a code, as DER.
    package static let maxCertificateBytes: Int = 16 << 10
    package static let secretBytes: Int = 32

    private static let prefix: String = "tmi1_"
    private static let checksumBytes: Int = 6

    /// The hub's address.
    package let hub: String
    package let space: String
    package let secret: Bytes
    /// The certificates to trust in place of the system's, as DER. There are none for a hub with a public one.
    package let certificates: [Bytes]

    package init(hub: String, space: String, secret: Bytes, certificates: [Bytes]) {
        self.hub = hub
        self.space = space
        self.secret = secret
        self.certificates = certificates
    }

    /// All that a hub or a device keeps of a secret. It is random, so a fast hash without salt is enough.
    package static func hash(ofSecret secret: Bytes) -> Bytes { Bytes(blake2b(Array(secret), length: 32)) }

    /// Whether a text starts as a code does.
    package static func resembles(_ text: String) -> Bool { text.trimmed.hasPrefix(prefix) }

    /// The line, without a line break. It has only letters, digits, dashes and underscores.
    package var text: String {
        var content: [UInt8] = []
        for part in [Bytes(hub), Bytes(space), secret] + certificates { content.append(sized: part) }
        content += Self.checksum(of: content)
        return Self.prefix + Self.base64URL(of: Bytes(content))
    }

    /// Reads what `text` wrote.
    package init(parsing text: Bytes) throws(TidemarkError) {
        guard text.count <= Self.maxTextBytes else { throw Self.notACode }
        let line = text.string.unicodeScalars.filter { !$0.properties.isWhitespace && $0 != "\u{FEFF}" }
        let letters = Bytes(String(line))
        guard !letters.isEmpty else {
            throw TidemarkError(
                .invalidData, "The invitation is empty. Give the line that 'tidemark hub invite' printed.")
        }
        guard letters.starts(with: Self.prefix.utf8) else { throw Self.notACode }
        let parts = try Self.parts(of: letters.slice(from: Self.prefix.utf8.count))
        guard parts.count >= 3, parts[0].isValidUTF8, parts[2].count == Self.secretBytes else { throw Self.damaged }
        guard Wire.isValidSpaceName(parts[1].string) else { throw Self.damaged }
        self.init(hub: parts[0].string, space: parts[1].string, secret: parts[2], certificates: Array(parts[3...]))
    }

    private static func parts(of letters: Bytes) throws(TidemarkError) -> [Bytes] {
        guard let bytes = bytes(ofBase64URL: letters), bytes.count > checksumBytes else { throw damaged }
        let content = bytes.slice(0..<bytes.count - checksumBytes)
        guard checksum(of: Array(content)).elementsEqual(bytes.slice(from: content.count)) else { throw damaged }
        var reader = ByteReader(content)
        var parts: [Bytes] = []
        while !reader.isAtEnd {
            guard let part = try? reader.sized() else { throw damaged }
            parts.append(part)
        }
        return parts
    }

    private static func checksum(of content: [UInt8]) -> [UInt8] {
        Array(blake2b(content, length: 16).prefix(checksumBytes))
    }

    private static func base64URL(of bytes: Bytes) -> String {
        bytes.base64.string.replacing("+", with: "-").replacing("/", with: "_").replacing("=", with: "")
    }

    private static func bytes(ofBase64URL letters: Bytes) -> Bytes? {
        let standard = letters.string.replacing("-", with: "+").replacing("_", with: "/")
        let padding = String(repeating: "=", count: (4 - letters.count % 4) % 4)
        return Bytes(base64: Bytes(standard + padding))
    }

    // Neither message quotes the text, which may be a secret.

    private static var notACode: TidemarkError {
        TidemarkError(
            .invalidData,
            "That is no invitation. Give the line that 'tidemark hub invite' printed, which starts with '\(prefix)'.")
    }

    private static var damaged: TidemarkError {
        TidemarkError(
            .invalidData,
            "The invitation is cut short or altered, so it was not sent. Copy the whole line again, and nothing else.")
    }
}
