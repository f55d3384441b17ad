import Tidemark
import TidemarkBase
import TidemarkOS

/// How a store is served to browsers.
package struct WebSettings: Equatable, Sendable {
    private static let secretBytes: ClosedRange<Int> = 16...1024

    let address: String
    let secret: String
    /// A program's own pages, in place of the built-in one.
    let folder: String?

    /// Without a file, it makes up a secret.
    package init(address: String, secretFile: String?, folder: String?) throws(TidemarkError) {
        if let folder, !Path.isFolder(folder) {
            throw TidemarkError(.usage, "\(folder.quoted) is no folder. Give --web the one with index.html.")
        }
        self.address = address
        self.folder = folder
        secret =
            try secretFile.map(Self.readSecret) ?? (0..<3).map { _ in Environment.system.random().hexadecimal }.joined()
    }

    private static func readSecret(in path: String) throws(TidemarkError) -> String {
        let remedy = "Make one with: head -c 24 /dev/urandom | basenc --base64url > FILE"
        let text: Bytes
        do {
            text = try File(path: path).readAll(limit: 4096)
        } catch {
            throw error.explained(.usage, "The secret in \(path.printable()) cannot be read", remedy: remedy)
        }
        let secret = try text.asPlainUTF8(named: path).string.trimmed
        guard secretBytes.contains(secret.utf8.count), secret.utf8.allSatisfy({ (0x21..<0x7F).contains($0) }) else {
            throw TidemarkError(
                .usage, "The secret in \(path.printable()) must be one word of 16 to 1,024 ASCII characters. \(remedy)")
        }
        return secret
    }
}
