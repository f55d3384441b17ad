import TidemarkBase
import TidemarkContent
import TidemarkMerge
import TidemarkSQLite

/// Writes what a hub has said of a store's files, and the parts of them that it has sent.
///
/// Each call takes the file's record as it was when the request was made. If a reference has changed since, the answer may
/// be out of date, so it settles nothing and the hub is asked again.
package struct FileLedger: FileScheduleWriter {
    private let transaction: Transaction
    private let shelf: FileShelf
    private let connection: Connection

    package init(in transaction: Transaction) throws {
        self.transaction = transaction
        shelf = transaction.files
        connection = try shelf.catalog().connection
    }

    // MARK: The hub's answers

    /// Notes that the hub has a file. That is final only once it has every reference to it, or it might collect the file.
    package func noteOnHub(_ file: FileRecord) throws {
        try update(file, "was_on_hub = 1")
        try settle(file, as: .onHub)
    }

    package func noteUnneeded(_ file: FileRecord) throws { try settle(file, as: .unneeded) }

    package func noteSent(_ bytes: Int, of file: FileRecord) throws {
        try update(
            file, "progress = ?2, problem = NULL", [.integer(bytes)], if: "content IS NOT NULL AND NOT is_damaged")
    }

    package func noteFetched(_ bytes: Int, of file: FileRecord) throws {
        try update(file, "progress = ?2", [.integer(bytes)])
    }

    package func putOff(_ file: FileRecord, until time: Instant, problem: String?) throws {
        try update(
            file, "progress = NULL, problem = iif(is_damaged, problem, ?2), due = iif(doubts = ?3, ?4, 0)",
            [problem.map { SQLValue($0) } ?? .null, .integer(file.doubts), .integer(max(time.microseconds, 1))])
        shelf.hasChanged = shelf.hasChanged || problem != file.problem
    }

    /// Takes a part of a file, or only its size if `bytes` is empty. Returns the outcome, or nil if the store has the file.
    package func receive(
        _ bytes: Bytes, at offset: Int, of asked: FileRecord, size: Int, random: @escaping () -> UInt64
    )
        throws -> ContentReceiver.Outcome?
    {
        guard let file = try shelf.catalog().record(of: asked.hash), !file.isHere else { return nil }
        let contents = connection.contents
        var outcome = ContentReceiver.Outcome.incomplete(
            draft: file.draft, received: try contents.size(ofDraft: file.draft))
        if !bytes.isEmpty || size == 0 {
            outcome = try ContentReceiver(into: contents, at: transaction.clock.now, random: random)
                .receive(bytes, at: offset, of: file.hash, size: size, continuing: file.draft)
        }
        switch outcome {
        case .incomplete(let draft, _):
            try update(
                file, "draft = ?2, size = iif(content IS NULL, ?3, size)",
                [draft.map(SQLValue.integer) ?? .null, .integer(size)])
        case .complete(let content):
            try shelf.place(content, size: size, as: file)
        case .mismatch:
            try dropDraft(of: file)
        }
        return outcome
    }

    /// Removes what has been fetched of a file.
    package func dropDraft(of file: FileRecord) throws {
        try shelf.discard(try shelf.catalog().record(of: file.hash)?.draft)
        try update(file, "draft = NULL, progress = NULL")
    }

    private func settle(_ file: FileRecord, as delivery: FileRecord.Delivery) throws {
        let isWaiting = FileTables.hasPendingReference
        try update(
            file, "progress = NULL, problem = NULL, delivery = iif(\(isWaiting), delivery, ?2), due = ?3",
            [.integer(delivery.rawValue), .integer(FileTables.never), .integer(file.doubts)],
            if: "doubts = ?4 AND content IS NOT NULL AND NOT is_damaged")
        shelf.hasChanged = true
    }

    /// In `assignments` and `condition`, the values are numbered from 2.
    private func update(
        _ file: FileRecord, _ assignments: String, _ values: [SQLValue] = [], if condition: String = "1"
    )
        throws
    {
        try connection["UPDATE tm_files SET \(assignments) WHERE hash = ?1 AND \(condition)"]
            .run([file.hash.column] + values)
    }

    // MARK: All files

    package func retry(except waiting: Range<Instant>?) throws {
        let bounds = [waiting?.lowerBound, waiting?.upperBound].map { SQLValue.integer($0?.microseconds ?? 1) }
        for condition in [FileTables.isUnsettled, FileTables.isAbsent] {
            let sql = "UPDATE tm_files SET due = 0 WHERE \(condition) AND due >= ? AND due < ?"
            try connection[sql].run([.integer(1), bounds[0]])
            try connection[sql].run([bounds[1], .integer(FileTables.never)])
        }
    }

    package func startOver() throws {
        try connection["UPDATE tm_files SET \(FileTables.doubt), due = 0, progress = NULL"].run()
        try save(.start)
        shelf.hasChanged = true
    }

    package func save(_ checkpoint: Checkpoint) throws {
        try connection["UPDATE tm_file_sync SET position = ?, token = ?"]
            .run([.integer(checkpoint.position), SQLValue(bits: checkpoint.token)])
    }

    /// Stores how the transfers are going, for the status.
    package func save(_ progress: FileProgress?, problem: SyncRecord.Problem?) throws {
        let values: [SQLValue?] = [
            progress.map { .integer($0.bytes) }, progress.map { .integer($0.totalBytes) },
            problem.map { SQLValue($0.isBlocking) }, problem.map { SQLValue($0.reason) },
        ]
        try connection["UPDATE tm_file_sync SET moved = ?, total = ?, is_blocked = ?, reason = ?"]
            .run(values.map { $0 ?? .null })
        shelf.hasChanged = true
    }
}
