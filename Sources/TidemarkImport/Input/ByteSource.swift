import Glibc
import Tidemark
import TidemarkBase
import TidemarkOS

/// Input that can be read at any offset, and so more than once.
package struct ByteSource: Sendable {
    enum Content {
        case memory(Bytes)
        case file(File, size: Int)
    }

    static let chunkBytes: Int = 1 << 20

    /// What messages call it.
    package let name: String
    /// The name whose extension tells its format. It differs from `name` once it is unpacked.
    var fileName: String
    /// The entity that its name suggests.
    package internal(set) var suggestedEntity: String?
    /// How many unpaired surrogates became U+FFFD when it was converted from UTF-16.
    private(set) var halfSurrogates: Int = 0
    var content: Content

    /// Its length in bytes, which is fixed when it is opened.
    package var size: Int {
        switch content {
        case .memory(let bytes): bytes.count
        case .file(_, let size): size
        }
    }

    package init(bytes: Bytes, name: String) {
        self.name = name
        fileName = name
        content = .memory(bytes)
    }

    /// Takes a file as it is. A pipe is copied to a scratch file in `spoolFolder` first, so that no
    /// slow writer holds the store's lock.
    package init(file: File, name: String, suggestedEntity: String? = nil, spoolFolder: String?) throws(TidemarkError) {
        self.name = name
        self.suggestedEntity = suggestedEntity
        fileName = name
        if let size = file.size, size > 0, lseek(file.descriptor, 0, SEEK_CUR) == 0 {
            content = .file(file, size: size)
            return
        }
        content = try Self.spool(name, in: spoolFolder) { () throws(TidemarkError) in
            do throws(SystemError) {
                let chunk = try file.read(upTo: Self.chunkBytes)
                return chunk.isEmpty ? nil : chunk
            } catch {
                throw error.explained(
                    .invalidData, "\(name.printable()) cannot be read", remedy: "Name a file of JSON or CSV.")
            }
        }
    }

    /// Keeps the pieces that `next` gives, until it gives nil. More than one goes to a scratch file.
    static func spool(_ name: String, in folder: String?, _ next: () throws(TidemarkError) -> Bytes?)
        throws(TidemarkError) -> Content
    {
        let first = try next() ?? ""
        guard var piece = try next() else { return .memory(first) }
        func writing<Result>(_ body: () throws(SystemError) -> Result) throws(TidemarkError) -> Result {
            do {
                return try body()
            } catch {
                throw error.explained(
                    .invalidData, "\(name.printable()) cannot be copied to a scratch file",
                    remedy: "Make room beside the store.")
            }
        }
        let file = try writing { () throws(SystemError) in try File.scratch(in: folder ?? Path.temporaryFolder) }
        try writing { () throws(SystemError) in try file.write(first) }
        while true {
            try writing { () throws(SystemError) in try file.write(piece) }
            guard let following = try next() else { return .file(file, size: file.size ?? 0) }
            piece = following
        }
    }

    /// The same text in UTF-8. Without an encoding, it is that already, or UTF-16.
    package func decoded(from encoding: String? = nil, spoolFolder: String? = nil) throws(TidemarkError) -> ByteSource {
        guard let decoder = try TextDecoder(for: name, startingWith: read(4, at: 0), encoding: encoding) else {
            return self
        }
        var offset = 0
        var result = self
        result.content = try Self.spool(name, in: spoolFolder) { () throws(TidemarkError) in
            guard offset < size else { return nil }
            let piece = try read(Self.chunkBytes, at: offset)
            offset += piece.count
            return try decoder.convert(piece, isLast: offset == size)
        }
        result.halfSurrogates = decoder.halfSurrogates
        return result
    }

    /// Unpacked and in UTF-8, as the readers of records need it.
    package func prepared(for options: ImportOptions, spoolFolder: String?) throws(TidemarkError) -> ByteSource {
        try Unpacker(self).run(spoolFolder: spoolFolder).decoded(from: options.encoding, spoolFolder: spoolFolder)
    }

    /// Opens a path. The name of an ordinary file suggests an entity, and that of a pipe does not.
    package init(path: String, spoolFolder: String?) throws(TidemarkError) {
        let file: File
        do {
            file = try File(path: path)
        } catch {
            throw error.explained(
                .notFound, "\(path.printable()) cannot be opened", remedy: "Check the path.")
        }
        let stem = Path.stem(of: path)
        let isDescriptor = path.hasPrefix("/dev/std") || path.hasPrefix("/dev/fd/")
        let isNamed = file.size != nil && !stem.isEmpty && !isDescriptor
        try self.init(
            file: file, name: path, suggestedEntity: isNamed ? stem : nil, spoolFolder: spoolFolder)
    }

    /// Reads `count` bytes, or up to the end.
    func read(_ count: Int, at offset: Int) throws(TidemarkError) -> Bytes {
        let range = min(offset, size)..<min(offset + count, size)
        switch content {
        case .memory(let bytes):
            return bytes.slice(range)
        case .file(let file, _):
            let bytes: Bytes
            do {
                bytes = try file.read(upTo: range.count, at: range.lowerBound)
            } catch {
                throw error.explained(
                    .invalidData, "\(name.printable()) cannot be read", remedy: "Check the disk.")
            }
            guard bytes.count == range.count else {
                throw TidemarkError(
                    .invalidData,
                    "\(name.printable()) shrank while it was read. Import it once it is whole.")
            }
            return bytes
        }
    }
}
