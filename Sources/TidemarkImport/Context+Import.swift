import FoundationEssentials
import Tidemark
import TidemarkOS

/// An import is a bulk operation: it makes no managed objects, and commits by itself, all or nothing. The context's
/// unsaved changes stay as they are.
extension Context {
    /// Imports a file of any size in constant memory.
    @discardableResult
    public func importJSON(from file: URL, options: ImportOptions = ImportOptions()) throws -> ImportReport {
        try importJSON([ByteSource(path: file.path(percentEncoded: false), spoolFolder: spoolFolder)], options: options)
    }

    /// Imports JSON text.
    @discardableResult
    public func importJSON(_ data: Data, options: ImportOptions = ImportOptions()) throws -> ImportReport {
        let bytes = data.withUnsafeBytes { Bytes(copying: $0) }
        return try importJSON([ByteSource(bytes: bytes, name: "the data")], options: options)
    }

    package func importJSON(_ sources: [ByteSource], options: ImportOptions) throws -> ImportReport {
        try write(author: "import") { transaction in
            try Importer(transaction, options: options, surroundings: store.surroundings).run(sources)
        }
    }

    /// Where a pipe is copied to: beside the store, since `/tmp` is often memory.
    package var spoolFolder: String? { store.database.path.map(Path.folder) }
}
