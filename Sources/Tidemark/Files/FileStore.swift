import FoundationEssentials
import TidemarkBase
import TidemarkOS
import TidemarkStore

/// The bytes of a container's files. Adding one gives a reference, which an object's property then holds.
///
///     receipt.photo = try container.files.add(contentsOf: url)
///     try context.save()
///     for try await piece in try container.files.reader(for: photo) { try output.write(contentsOf: piece) }
///
/// A file that no saved object comes to refer to is removed after a day. Any thread may call these methods, and they block.
public struct FileStore: Sendable {
    let store: Store

    /// Stores a file of any size in constant memory.
    ///
    /// Without a `name`, it has the URL's last component. Without a media `type`, it has the one that the name's extension
    /// stands for.
    public func add(contentsOf url: URL, type: String? = nil, name: String? = nil) throws -> FileReference {
        let path = url.path(percentEncoded: false)
        let label = try FileLabel(type: type, name: name ?? Path.name(of: path))
        let file = try NewFile(reading: FileSource(path: path), into: store)
        try store.write { transaction in
            try file.commit(in: transaction)
            try transaction.files.claim(file.content.hash)
        }
        return FileReference(content: file.content.hash, size: file.content.size, label: label)
    }

    /// Stores bytes that are in memory.
    public func add(_ data: Data, type: String? = nil, name: String? = nil) throws -> FileReference {
        let writer = try writer(type: type, name: name)
        try writer.write(data)
        return try writer.finish()
    }

    /// Begins a file that is written a piece at a time, as a recording is.
    public func writer(type: String? = nil, name: String? = nil) throws -> FileWriter {
        try FileWriter(in: store, label: FileLabel(type: type, name: name))
    }

    /// Whether the store has a file's bytes. If not, sync or `fetchFile` brings them.
    public func contains(_ reference: FileReference) throws -> Bool { try StoredFile(reference, in: store).isHere() }

    /// Opens a file for reading. It throws if the store lacks the bytes.
    public func reader(for reference: FileReference) throws -> FileReader {
        let file = try StoredFile(reference, in: store)
        guard try file.isHere() else { throw file.absence }
        return FileReader(file)
    }
}

extension PersistentContainer {
    /// The bytes of the files that the objects refer to.
    public var files: FileStore { FileStore(store: store) }
}
