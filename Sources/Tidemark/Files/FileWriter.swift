import FoundationEssentials
import TidemarkBase
import TidemarkHashing
import TidemarkStore

/// Writes one new file a piece at a time, in constant memory. Nothing is kept unless `finish()` succeeds.
public final class FileWriter {
    private static let blockBytes: Int = 1 << 20

    private let store: Store
    private let label: FileLabel
    private let title: String
    private let sizeLimit: Int
    private let hasher: ContentHasher = ContentHasher()
    private var size: Int = 0
    /// Nil once the file is finished, or a write has failed.
    private var draft: FileDraft?

    init(in store: Store, label: FileLabel) throws {
        self.store = store
        self.label = label
        title = label.name.map { "the file \($0.quoted)" } ?? "the new file"
        sizeLimit = try store.read(NewFile.sizeLimit)
        draft = FileDraft(in: store, named: title, expectedSize: nil)
    }

    /// Adds bytes at the end. If it throws, the file is abandoned.
    public func write(_ data: Data) throws {
        let open = try takeDraft()
        try FileSource.check(size: size + data.count, of: title, limit: sizeLimit)
        for start in stride(from: data.startIndex, to: data.endIndex, by: Self.blockBytes) {
            let block = data[start..<min(start + Self.blockBytes, data.endIndex)].withUnsafeBytes { Bytes(copying: $0) }
            hasher.add(block)
            try open.append(block)
        }
        size += data.count
        draft = open
    }

    /// Makes the file durable, and returns the reference to give a property.
    public func finish() throws -> FileReference {
        let whole = try takeDraft()
        let hash = hasher.finish()
        // This marks a damaged copy, which the new one then replaces.
        _ = try FileCheck(in: store).hasSoundCopy(of: hash)
        try store.write { transaction in
            try whole.commit(as: hash, in: transaction)
            try transaction.files.claim(hash)
        }
        return FileReference(content: hash, size: size, label: label)
    }

    private func takeDraft() throws(TidemarkError) -> FileDraft {
        guard let open = draft.take() else {
            throw TidemarkError(.usage, "The writer of \(title) has finished or failed. Begin a new one.")
        }
        return open
    }
}
