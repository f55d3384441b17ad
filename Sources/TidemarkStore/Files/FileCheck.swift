import TidemarkBase
import TidemarkHashing
import TidemarkMerge

/// Checks a store's files against their hashes, and its index of references against the cells.
package struct FileCheck {
    private static let filesAtOnce: Int = 256

    private let store: Store

    package init(in store: Store) { self.store = store }

    /// Visits each file whose bytes are wrong. It reads a chunk at a time, so it holds up nobody.
    package func scanDamaged(_ visit: (FileRecord) throws -> Void) throws {
        var last: SQLValue = .blob("")
        while true {
            let clauses = "hash > ? AND content IS NOT NULL ORDER BY hash LIMIT \(Self.filesAtOnce)"
            let files = try store.read { try FileCatalog(in: $0)?.records(where: clauses, [last]) ?? [] }
            guard let end = files.last else { return }
            for file in files where try isDamaged(file) { try visit(file) }
            last = end.hash.column
        }
    }

    /// Whether the store has a file, and its bytes are right. If they are not, it marks the file.
    package func hasSoundCopy(of hash: FileHash) throws -> Bool {
        guard let file = try record(of: hash), file.isHere else { return false }
        guard try isDamaged(file) else { return true }
        try store.write { try $0.files.markAsDamaged(file) }
        return false
    }

    /// The objects whose cells refer to other files than the index says.
    package func objectsWithWrongIndex() throws -> [ObjectKey] {
        try store.read { snapshot in
            guard snapshot.connection.format >= 2, try snapshot.lastIndexedChange() == snapshot.lastChange else {
                return []
            }
            var wrong: [ObjectKey] = []
            try snapshot.scanAll { object in
                var indexed: [FileHash: FileIndex.Reference] = [:]
                if try snapshot.hasFileTables() {
                    let key = try snapshot.columns(of: object.key)
                    indexed = try FileIndex.indexedReferences(ofKey: key, on: snapshot.connection)
                }
                let isRight = indexed.filter { $0.value.ended == nil } == FileIndex.references(of: object)
                if !isRight { wrong.append(object.key) }
            }
            return wrong
        }
    }

    package func repairIndex(of keys: [ObjectKey]) throws {
        try store.write(.repair, author: "repair") { transaction in
            for key in keys {
                if let object = try transaction.snapshot.load(key) {
                    try transaction.rows.files.follow(object, isNew: false)
                }
            }
        }
    }

    private func isDamaged(_ file: FileRecord) throws -> Bool {
        guard file.isHere, let content = file.content, let size = file.size else { return true }
        let hasher = ContentHasher()
        var offset = 0
        while offset < size, let chunk = try store.database.read({ try $0.contents.chunk(of: content, from: offset) }) {
            hasher.add(chunk)
            offset += chunk.count
        }
        if offset == size, hasher.finish() == file.hash { return false }
        // The file may have been collected meanwhile.
        return try record(of: file.hash)?.content == content
    }

    private func record(of hash: FileHash) throws -> FileRecord? {
        try store.read { try FileCatalog(in: $0)?.record(of: hash) }
    }
}
