import Glibc
import TidemarkBase
import TidemarkHashing
import TidemarkOS

/// A file, a pipe or a run of bytes that is to be stored. It is read in bounded memory, and refused if it is too large or changes meanwhile.
package struct FileSource: Sendable {
    /// A hash with the size of what was hashed.
    package struct Content: Sendable {
        package let hash: FileHash
        package let size: Int
    }

    private enum Origin {
        case file(File)
        case memory(Bytes)
    }

    static let blockBytes: Int = 1 << 20

    /// What messages call it.
    package let name: String
    /// Nil for a pipe.
    package let size: Int?

    private let origin: Origin
    /// Where a regular file's content starts, which on standard input need not be its first byte.
    private let start: Int?
    private let version: [Int]

    package init(_ file: File, named name: String) {
        origin = .file(file)
        self.name = name
        // The files of /proc and /sys say that they are empty.
        start = (file.size ?? 0) > 0 ? lseek(file.descriptor, 0, SEEK_CUR) : nil
        size = start.map { max((file.size ?? 0) - $0, 0) }
        version = Self.version(of: origin)
    }

    package init(_ bytes: Bytes, named name: String) {
        origin = .memory(bytes)
        self.name = name
        start = 0
        size = bytes.count
        version = []
    }

    package init(path: String) throws(TidemarkError) {
        guard !Path.isFolder(path) else {
            throw TidemarkError(.invalidData, "\(path.quoted) is a folder. Name a file.")
        }
        do {
            self.init(try File(path: path), named: path.quoted)
        } catch {
            throw error.explained(.notFound, "\(path.quoted) cannot be read", remedy: "Check the path and its mode.")
        }
    }

    /// Passes the bytes to `consume`, a block at a time. A large file is read and hashed on a second thread meanwhile.
    package func read(limit: Int, into consume: (Bytes) throws -> Void) throws -> Content {
        try Self.check(size: size ?? 0, of: name, limit: limit)
        if let size, size < Self.blockBytes { return try produce(limit: limit, consume) }
        let content = Locked<Content?>(nil)
        try pipeline(
            produce: { emit in
                let produced = try produce(limit: limit, emit)
                content.with { $0 = produced }
            }, consume: consume)
        guard let content = content.current else { throw CancellationError() }
        return content
    }

    package static func check(size: Int, of name: String, limit: Int) throws(TidemarkError) {
        guard size > limit else { return }
        throw TidemarkError(
            .invalidData,
            "\(name.asSentence) is larger than the \(ByteSize.text(limit)) that a file may have. Split it, or raise the "
                + "limit with 'tidemark hub serve --max-file' and sync.")
    }

    private func produce(limit: Int, _ emit: (Bytes) throws -> Void) throws -> Content {
        let hasher = ContentHasher()
        var count = 0
        while true {
            // One byte more than is left shows whether the file has grown.
            let wanted = min((size ?? .max - 1) - count + 1, Self.blockBytes)
            let block = try readBlock(of: wanted, at: count)
            count += block.count
            try Self.check(size: count, of: name, limit: limit)
            let isLast = block.count < wanted
            if let size, count > size || isLast && count < size || Self.version(of: origin) != version {
                throw TidemarkError(
                    .invalidData,
                    "\(name.asSentence) changed while it was being read, so it was not stored. Wait until it is whole.")
            }
            hasher.add(block)
            if !block.isEmpty { try emit(block) }
            if isLast { return Content(hash: hasher.finish(), size: count) }
        }
    }

    private func readBlock(of count: Int, at offset: Int) throws(TidemarkError) -> Bytes {
        do {
            switch origin {
            case .file(let file): return try file.read(upTo: count, at: start.map { $0 + offset })
            case .memory(let bytes): return bytes.slice(offset..<min(offset + count, bytes.count))
            }
        } catch {
            throw error.explained(
                .invalidData, "\(name.asSentence) cannot be read", remedy: "Check the file and its disk.")
        }
    }

    /// What any write to a regular file changes.
    private static func version(of origin: Origin) -> [Int] {
        guard case .file(let file) = origin else { return [] }
        var status = stat()
        fstat(file.descriptor, &status)
        return [status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec]
    }
}
