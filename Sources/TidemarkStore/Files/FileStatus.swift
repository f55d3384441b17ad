import TidemarkBase

/// How far a running transfer of files has come, in both directions together.
public struct FileProgress: Equatable, Sendable {
    /// The bytes that have been sent and fetched since it began.
    public let bytes: Int
    /// Those and the bytes that are known to be left.
    public let totalBytes: Int

    package init(bytes: Int, totalBytes: Int) {
        self.bytes = bytes
        self.totalBytes = totalBytes
    }

    package var share: Double { Double(bytes) / Double(max(totalBytes, 1)) }
    package var json: JSONValue { ["bytes": JSONValue(bytes), "totalBytes": JSONValue(totalBytes)] }
}

/// How a store's files stand with its hub.
public struct FileStatus: Equatable, Sendable {
    /// How many files the objects refer to that the hub may lack.
    public private(set) var unsent: Int = 0
    /// How many files the visible objects refer to that this store lacks.
    public private(set) var missing: Int = 0
    /// Set while a transfer runs that takes more than a moment.
    package private(set) var progress: FileProgress?

    /// What keeps files from being sent or fetched at all, or else what keeps some from being sent.
    private(set) var problem: SyncRecord.Problem?
    /// Why a missing file could not be fetched.
    private(set) var warning: String?
    private(set) var oldestUnsent: Instant?

    init(in snapshot: Snapshot, isTransferring: Bool) throws {
        guard let catalog = try FileCatalog(in: snapshot), let unsentFiles = try UnsentFiles(in: snapshot) else {
            return
        }
        (unsent, oldestUnsent) = try unsentFiles.summary()
        missing = try catalog.missingCount()
        warning = try catalog.problemOfFetching()
        let last = try Self.lastPass(in: snapshot)
        progress = isTransferring ? last.progress : nil
        problem = unsent + missing > 0 ? last.problem : nil
        if problem == nil, let reason = try unsentFiles.problems() {
            problem = SyncRecord.Problem(isBlocking: true, reason: reason)
        }
    }

    /// What the running or the latest pass over the files has noted.
    package static func lastPass(in snapshot: Snapshot) throws -> (
        progress: FileProgress?, problem: SyncRecord.Problem?
    ) {
        let found = try snapshot.connection["SELECT moved, total, is_blocked, reason FROM tm_file_sync"].first { row in
            let progress = FileProgress(bytes: row.integer(0), totalBytes: row.integer(1))
            let problem = SyncRecord.Problem(isBlocking: row.integer(2) != 0, reason: row.string(3))
            return (row.isNull(0) ? nil : progress, row.isNull(3) ? nil : problem)
        }
        return found ?? (nil, nil)
    }

    package var json: JSONValue { ["unsent": JSONValue(unsent), "missing": JSONValue(missing)] }
}
