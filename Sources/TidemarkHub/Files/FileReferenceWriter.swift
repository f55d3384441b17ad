import TidemarkBase
import TidemarkMerge

/// Keeps a space's `FileReferences` up to date with one push, and discards the files of the objects that it erases.
struct FileReferenceWriter {
    /// Whether it has left bytes to purge after the commit.
    private(set) var hasDiscarded: Bool = false

    private let references: FileReferences
    private let now: Instant
    /// Nil until an erasure has asked.
    private var hubHasNoReferences: Bool?
    private var erased: [(key: ObjectKey, hashes: Set<FileHash>)] = []

    init(in space: any SpaceWriter, at now: Instant) {
        references = FileReferences(in: space)
        self.now = now
    }

    /// Notes an object that is new to the hub.
    func add(_ state: Bytes, of key: ObjectKey) throws {
        guard state.contains(run: FileHash.label) else { return }
        try references.replace([], with: FileHash.all(in: state), of: key, at: now)
    }

    mutating func note(_ merge: ObjectMerge, of key: ObjectKey) throws {
        guard let newState = merge.newState else { return }
        let old = FileHash.all(in: merge.oldState)
        let new = FileHash.all(in: newState)
        if old != new { try references.replace(old, with: new, of: key, at: now) }
        guard merge.isErasure else { return }
        let hasNone = try hubHasNoReferences ?? references.areNoneAnywhere()
        hubHasNoReferences = hasNone
        guard !hasNone || !old.isEmpty else { return }
        let hashes = try references.files(of: key, includingEnded: true).subtracting(new)
        if !hashes.isEmpty { erased.append((key, hashes)) }
    }

    /// Erased files go only now, since a later object of the same push may have come to refer to one.
    mutating func finish() throws {
        guard !erased.isEmpty else { return }
        guard try references.areComplete() else {
            for (key, hashes) in erased { try references.expire(hashes, of: key) }
            return
        }
        for (key, hashes) in erased {
            for hash in hashes where try references.remove(to: hash, ofKey: ScopeIndex.column(of: key)) {
                hasDiscarded = true
            }
        }
    }
}
