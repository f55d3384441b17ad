import TidemarkBase

/// A file that has been read, and that one more transaction makes part of a store.
package struct NewFile {
    package let content: FileSource.Content

    private let name: String
    /// Nil if the store had the content already.
    private let draft: FileDraft?

    /// Reads the source into the store. `onProgress` is given the share that is done, if the size is known.
    package init(reading source: FileSource, into store: Store, onProgress: (Double) -> Void = { _ in }) throws {
        name = source.name
        let limit = try store.read(Self.sizeLimit)
        if let known = try Self.storedContent(of: source, in: store, limit: limit) {
            content = known
            draft = nil
            return
        }
        let draft = FileDraft(in: store, named: name, expectedSize: source.size)
        var count = 0
        content = try source.read(limit: limit) { block in
            try draft.append(block)
            count += block.count
            if let size = source.size { onProgress(Double(count) / Double(size)) }
        }
        self.draft = draft
        if source.size == nil { _ = try FileCheck(in: store).hasSoundCopy(of: content.hash) }
    }

    /// How many bytes a new file may have. A hub's lower limit does not count, since its operator may yet raise it.
    package static func sizeLimit(in snapshot: Snapshot) throws -> Int {
        max(try snapshot.syncRecord().maxFileBytes ?? 0, Limits.fileBytes)
    }

    /// How much of it is still in memory.
    package var bufferedBytes: Int { draft?.bufferedBytes ?? 0 }

    package func commit(in transaction: Transaction) throws {
        if let draft { return try draft.commit(as: content.hash, in: transaction) }
        guard try transaction.files.note(content.hash).isHere else {
            throw TidemarkError(.store, "The store's copy of \(name) was removed just now. Try again.")
        }
        try transaction.files.offerAgain(content.hash)
    }

    /// Hashes a large file first if the store has one of its size, which saves writing it a second time.
    private static func storedContent(of source: FileSource, in store: Store, limit: Int) throws -> FileSource.Content?
    {
        guard let size = source.size, size >= FileSource.blockBytes else { return nil }
        let alike = try store.read {
            try FileCatalog(in: $0)?.records(where: "size = ? AND content IS NOT NULL LIMIT 1", [.integer(size)]).first
        }
        guard alike != nil else { return nil }
        let content = try source.read(limit: limit) { _ in }
        return try FileCheck(in: store).hasSoundCopy(of: content.hash) ? content : nil
    }
}
