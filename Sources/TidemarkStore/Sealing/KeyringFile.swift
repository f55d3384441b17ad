import Glibc
import TidemarkBase
import TidemarkHashing
import TidemarkOS

/// A keyring as text: a line `key ID SECRET` for each key, the newest last. The id follows from the secret, and so checks it.
///
/// No message quotes the file, since any part of it may be a secret.
package struct KeyringFile {
    private static let maxBytes: Int = 64 << 10
    private static let heading: String =
        "# A Tidemark keyring. Keep it secret, and keep a copy: only it opens the sealed values.\n"
    private static let remedy: String = "Copy it again from a device where it works."

    private let path: String
    private var name: String { "The keyring \(path.printable())" }

    package init(path: String) { self.path = path }

    package func read() throws(TidemarkError) -> Keyring {
        let text: String
        do {
            text = try File(path: path).readAll(limit: Self.maxBytes).string
        } catch {
            throw error.explained(.invalidData, "\(name) cannot be read", remedy: "Check the path and its mode.")
        }
        var keys: [SealingKey] = []
        let lines = text.trimmingPrefix("\u{FEFF}").split(omittingEmptySubsequences: false, whereSeparator: \.isNewline)
        for (number, line) in zip(1..., lines) {
            let words = line.lowercased().split(whereSeparator: \.isWhitespace)
            guard let first = words.first, !first.hasPrefix("#") else { continue }
            guard words.count == 3, first == "key", let key = Self.key(from: words[2]), key.id.asKeyID == words[1]
            else {
                throw TidemarkError(.invalidData, "\(name) is damaged: line \(number) is no whole key. \(Self.remedy)")
            }
            keys.append(key)
        }
        guard let newest = keys.popLast() else {
            throw TidemarkError(.invalidData, "\(name) has no key. \(Self.remedy)")
        }
        return Keyring(older: keys, newest: newest, description: "the keyring \(path.printable())")
    }

    /// Makes the file with one key, and returns that key's id. It never replaces a file.
    package func create() throws(TidemarkError) -> String {
        let key = SealingKey()
        do throws(SystemError) {
            let file = try File(path: path, flags: O_WRONLY | O_CREAT | O_EXCL, mode: 0o600)
            do {
                try append(Self.heading + Self.line(of: key), to: file)
            } catch {
                try Path.remove(path)
                throw error
            }
            try Path.synchronise(Path.folder(of: path))
        } catch {
            let remedy =
                error.number == EEXIST
                ? "Add a key with 'tidemark keyring rotate', or choose another name." : "Check the folder."
            throw error.explained(.invalidData, "\(name) cannot be made", remedy: remedy)
        }
        return key.id.asKeyID
    }

    /// Adds a key, and returns its id. It only appends, so no earlier key can be lost.
    package func rotate() throws(TidemarkError) -> String {
        _ = try read()
        let key = SealingKey()
        let addition = "\n" + Self.line(of: key)
        guard (Path.status(of: path)?.st_size ?? 0) + addition.utf8.count <= Self.maxBytes else {
            throw TidemarkError(
                .invalidData, "\(name) is full. Run 'tidemark keyring reseal', and remove its oldest keys.")
        }
        do {
            try append(addition, to: File(path: path, flags: O_WRONLY | O_APPEND))
        } catch {
            throw error.explained(
                .invalidData, "\(name) cannot be written", remedy: "Check its mode and the free space.")
        }
        return key.id.asKeyID
    }

    /// Returns once the text would survive a power cut. If it fails, the file is as it was.
    private func append(_ text: String, to file: File) throws(SystemError) {
        let end = try systemCall { lseek(file.descriptor, 0, SEEK_END) }
        do throws(SystemError) {
            try file.write(Bytes(text))
            try systemCall { fsync(file.descriptor) }
        } catch {
            try systemCall { ftruncate(file.descriptor, end) }
            throw error
        }
    }

    private static func line(of key: SealingKey) -> String { "key \(key.id.asKeyID) \(key.secret.hexadecimal)\n" }

    private static func key(from word: Substring) -> SealingKey? {
        let digits = word.utf8.compactMap(\.hexadecimalValue)
        guard digits.count == word.utf8.count, digits.count.isMultiple(of: 2) else { return nil }
        return SealingKey(secret: stride(from: 0, to: digits.count, by: 2).map { digits[$0] << 4 | digits[$0 + 1] })
    }
}
