import Glibc
import Tidemark
import TidemarkOS

/// Input that can be read at any offset, and so more than once.
package struct ByteSource: Sendable {
    private enum Content {
        case memory(Bytes)
        case file(File)
    }

    /// What messages call it.
    package let name: String
    /// The entity that its name suggests.
    package let suggestedEntity: String?
    package let size: Int
    private let content: Content

    package init(bytes: Bytes, name: String) {
        (self.name, suggestedEntity, size, content) = (name, nil, bytes.count, .memory(bytes))
    }

    /// Takes a file as it is, and copies a pipe to a scratch file in `spoolFolder`, so that no slow writer holds the
    /// store's lock.
    package init(file: File, name: String, suggestedEntity: String? = nil, spoolFolder: String?) throws(TidemarkError) {
        (self.name, self.suggestedEntity) = (name, suggestedEntity)
        do {
            if let size = file.size, size > 0, lseek(file.descriptor, 0, SEEK_CUR) == 0 {
                (self.size, content) = (size, .file(file))
                return
            }
            let spool = try File.scratch(in: spoolFolder ?? environmentValue("TMPDIR") ?? "/var/tmp")
            var size = 0
            while case let chunk = try file.read(upTo: 1 << 20), !chunk.isEmpty {
                try spool.write(chunk)
                size += chunk.count
            }
            (self.size, content) = (size, .file(spool))
        } catch {
            throw error.explained(.invalidData, "\(name.printable()) cannot be read", remedy: "Name a file of JSON.")
        }
    }

    /// A file that this process has just written.
    package init(spooled file: File, name: String) {
        (self.name, suggestedEntity, size, content) = (name, nil, file.size ?? 0, .file(file))
    }

    package init(path: String, spoolFolder: String?) throws(TidemarkError) {
        let file: File
        do {
            file = try File(path: path)
        } catch {
            throw error.explained(.notFound, "\(path.printable()) cannot be opened", remedy: "Check the path.")
        }
        let name = Path.name(of: path)
        let stem = name.lastIndex(of: ".").map { String(name[..<$0]) } ?? name
        let isNamed = file.size != nil && !stem.isEmpty && !path.hasPrefix("/dev/std") && !path.hasPrefix("/dev/fd/")
        try self.init(file: file, name: path, suggestedEntity: isNamed ? stem : nil, spoolFolder: spoolFolder)
    }

    /// Reads `count` bytes, or up to the end.
    func read(_ count: Int, at offset: Int) throws(TidemarkError) -> Bytes {
        let range = min(offset, size)..<min(offset + count, size)
        switch content {
        case .memory(let bytes):
            return bytes.slice(range)
        case .file(let file):
            let bytes: Bytes
            do {
                bytes = try file.read(upTo: range.count, at: range.lowerBound)
            } catch {
                throw error.explained(.invalidData, "\(name.printable()) cannot be read", remedy: "Check the disk.")
            }
            guard bytes.count == range.count else {
                throw TidemarkError(
                    .invalidData, "\(name.printable()) shrank while it was read. Import it once it is whole.")
            }
            return bytes
        }
    }
}
