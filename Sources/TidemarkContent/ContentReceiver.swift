import TidemarkBase
import TidemarkHashing

/// Puts a file together from the parts that arrive, on a hub and on a device alike.
///
/// The state of the hash is saved with the draft. So any process can take the next part, and the last part costs no more
/// than the others.
package struct ContentReceiver {
    package enum Outcome {
        /// The next part must start at `received`. There is no draft until one has been taken.
        case incomplete(draft: Int?, received: Int)
        /// The content is whole, matches its hash, and is kept.
        case complete(content: Int)
        /// The content does not match its hash, and is discarded.
        case mismatch
    }

    private let table: ContentTable
    private let now: Instant
    private let random: () -> UInt64

    package init(into table: ContentTable, at now: Instant, random: @escaping () -> UInt64) {
        self.table = table
        self.now = now
        self.random = random
    }

    /// Takes the bytes if they are the next ones, and leaves them otherwise. They must not reach past `size`.
    package func receive(_ bytes: Bytes, at offset: Int, of hash: FileHash, size: Int, continuing draft: Int?) throws
        -> Outcome
    {
        let resumed = try draft.flatMap { try resume($0, ofSize: size) }
        let received = resumed?.received ?? 0
        guard offset == received else { return .incomplete(draft: resumed?.number, received: received) }
        let number = resumed?.number ?? ContentTable.newNumber(from: random())
        let hasher = resumed?.hasher ?? ContentHasher()
        guard offset + bytes.count == size else {
            try hasher.add(bytes) { try table.append(bytes, to: number, at: offset) }
            try table.saveDraft(number, size: offset + bytes.count, hashState: hasher.saved, at: now)
            return .incomplete(draft: number, received: offset + bytes.count)
        }
        hasher.add(bytes)
        guard hasher.finish() == hash else {
            try table.discard(resumed?.number)
            return .mismatch
        }
        try table.append(bytes, to: number, at: offset)
        try table.keep(number, size: size)
        return .complete(content: number)
    }

    /// Discards a draft that cannot go on.
    private func resume(_ number: Int, ofSize size: Int) throws -> (number: Int, received: Int, hasher: ContentHasher)?
    {
        guard let draft = try table.renewDraft(number, at: now) else { return nil }
        guard draft.size < size, let hasher = ContentHasher(resuming: draft.hashState) else {
            try table.discard(number)
            return nil
        }
        return (number, draft.size, hasher)
    }
}
