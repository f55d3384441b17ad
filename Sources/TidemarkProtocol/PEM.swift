import TidemarkBase

/// The text form of certificates, of RFC 7468.
package enum PEM {
    private static let opening: String = "-----BEGIN CERTIFICATE-----"
    private static let closing: String = "-----END CERTIFICATE-----"
    private static let lineLength: Int = 64

    /// The certificates in a text, as DER, or nil if one is broken. All else is left out, a private key above all.
    package static func certificates(in text: Bytes) -> [Bytes]? {
        var certificates: [Bytes] = []
        var letters: String?
        for line in text.string.split(whereSeparator: \.isNewline).map({ String($0).trimmed }) {
            if line == opening {
                letters = ""
            } else if line == closing {
                guard let certificate = letters.take().flatMap({ Bytes(base64: Bytes($0)) }) else { return nil }
                certificates.append(certificate)
            } else {
                letters?.append(line)
            }
        }
        return letters == nil ? certificates : nil
    }

    package static func text(of certificates: [Bytes]) -> String {
        var lines: [String] = []
        for letters in certificates.map(\.base64) {
            lines.append(opening)
            for start in stride(from: 0, to: letters.count, by: lineLength) {
                lines.append(letters.slice(start..<min(start + lineLength, letters.count)).string)
            }
            lines.append(closing)
        }
        return lines.map { $0 + "\n" }.joined()
    }
}
