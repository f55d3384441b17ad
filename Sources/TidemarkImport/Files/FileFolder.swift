import Glibc
import Tidemark
import TidemarkBase
import TidemarkModel
import TidemarkOS
import TidemarkStore

/// The folder in which an import finds its files. No path leads out of it, whether by `..` or by a link.
struct FileFolder: Sendable {
    /// As it was given, for messages.
    private let name: String
    /// Its absolute path without links, ending in a slash.
    private let root: String

    init(_ path: String) throws(TidemarkError) {
        guard Path.isFolder(path) else {
            throw TidemarkError(.usage, "\(path.quoted) is no folder. Give --files the one that the paths start from.")
        }
        name = path
        let resolved = Path.resolved(path)
        root = resolved.hasSuffix("/") ? resolved : resolved + "/"
    }

    /// The path with the separators that lead to a file. Windows writes them as backslashes.
    func spelling(of path: String) -> String {
        has(path) ? path : String(path.map { $0 == "\\" ? "/" : $0 })
    }

    /// Opens an ordinary file under the folder.
    func open(_ path: String) throws(Misspelling) -> FileSource {
        let resolved = Path.resolved(fullPath(of: path))
        guard !path.utf8.contains(0), let status = Path.status(of: resolved) else {
            throw Misspelling("is no file under \(name.quoted). Check the path, which starts from that folder.")
        }
        try checkIsInside(resolved)
        guard status.st_mode & S_IFMT == S_IFREG else { throw Misspelling("is no ordinary file. Name one.") }
        let file: File
        do {
            file = try File(path: resolved, flags: O_RDONLY | O_NOFOLLOW | O_NONBLOCK)
        } catch {
            throw Misspelling("cannot be read: \(error.reason). Check its mode.")
        }
        // A folder on the way may have been replaced by a link just now.
        try checkIsInside(Path.resolved("/proc/self/fd/\(file.descriptor)"))
        return FileSource(file, named: "the file")
    }

    func has(_ path: String) -> Bool { Path.exists(fullPath(of: path)) }

    private func fullPath(of path: String) -> String { path.hasPrefix("/") ? path : root + path }

    private func checkIsInside(_ resolved: String) throws(Misspelling) {
        guard !(resolved + "/").utf8.starts(with: root.utf8) else { return }
        throw Misspelling("leads out of \(name.quoted). Copy the file there, or give --files a folder that holds it.")
    }
}
