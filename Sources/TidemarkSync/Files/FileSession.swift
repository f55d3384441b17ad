import Tidemark
import TidemarkOS
import TidemarkSQLite
import TidemarkStore

/// Drives a `FileSync` with one hub over HTTP. It belongs to one thread.
///
/// Its passes take turns with those of every other process that syncs the same store, and never with a round of objects.
final class FileSession {
    private static let secondsBetweenReports: Double = 0.5

    let files: FileSync
    let connection: HubConnection
    /// Runs between two messages, and while another process has the turn.
    var onPause: () throws -> Void = {}
    var onProgress: (FileProgress) -> Void = { _ in }

    private let lockFile: LockFile?
    /// What had been moved when a pass last ran to its end. The progress counts from there.
    private var bytesBefore: Int = 0
    private var reportedAt: Double = 0

    private var store: Store { connection.store }

    init(over connection: HubConnection, fetches: Bool) throws {
        self.connection = connection
        files = FileSync(
            store: connection.store, space: connection.address.space, goal: fetches ? .sendingAndFetching : .sending)
        lockFile = try connection.store.database.path.map { try LockFile(database: $0) }
    }

    /// Runs one pass, and records how it ended in the store. Returns what has stopped all or half of it, if anything.
    func pass(_ effort: FileSync.Effort) throws -> SyncFault? {
        try files.begin(effort)
        guard try files.hasWork() else { return isTakenByAnother ? nil : try files.conclude() }
        guard try awaitTurn() else { return Session.occupied }
        defer { lockFile?.release(.fileSync) }
        reportedAt = monotonicSeconds()
        do {
            try connection.exchangeAll(of: files) {
                try reportProgress()
                try onPause()
            }
        } catch let fault as SyncFault {
            return try files.conclude(interruptedBy: fault)
        }
        bytesBefore = files.bytesMoved
        return try files.conclude()
    }

    private var isTakenByAnother: Bool {
        store.database.path.map { LockFile.isHeld(.fileSync, database: $0) } ?? false
    }

    private func awaitTurn() throws -> Bool {
        guard let lockFile else { return true }
        return try connection.awaitTurn {
            try lockFile.take(.fileSync)
        } progress: {
            try onPause()
            let progress = try store.read { try FileStatus.lastPass(in: $0).progress }
            if let progress { onProgress(progress) }
            return progress
        }
    }

    private func reportProgress() throws {
        guard monotonicSeconds() - reportedAt >= Self.secondsBetweenReports else { return }
        reportedAt = monotonicSeconds()
        let moved = files.bytesMoved - bytesBefore
        let left = try store.read { try FileCatalog(in: $0)?.bytesLeft(includingFetches: files.goal != .sending) ?? 0 }
        guard moved + left > 0 else { return }
        let progress = FileProgress(bytes: moved, totalBytes: moved + left)
        try store.write(.pull, isDurable: false) { try FileLedger(in: $0).save(progress, problem: nil) }
        onProgress(progress)
    }
}

extension HubConnection {
    /// Carries the messages of a pass, and keeps one on its way while the store is read or written wherever it may.
    func exchangeAll(of files: FileSync, afterEach: () throws -> Void) throws {
        var inFlight: (transfer: any RunningRequest, startedAt: Double)?
        defer {
            if let inFlight { transport.abandon(inFlight.transfer) }
        }
        while let message = try files.nextMessage() {
            let current = try inFlight ?? (start(message.body, to: message.path), monotonicSeconds())
            inFlight = current
            if message.mayHaveSequel { try transport.advancing { try files.prepareSequel(of: message) } }
            let result = try finish(current.transfer)
            inFlight = nil
            let reply = try files.receive(result, for: message, afterSeconds: monotonicSeconds() - current.startedAt)
            if let successor = reply.successor {
                inFlight = (try start(successor.body, to: successor.path), monotonicSeconds())
                try transport.advancing(during: reply.store)
            } else {
                try reply.store()
            }
            try afterEach()
        }
    }
}

extension SyncConfiguration {
    /// Removes the files that nothing needs, and trims the cache if there is one.
    package func tidyFiles(of store: Store) throws {
        let collector = FileCollector(in: store)
        try collector.collect()
        if fetchesFilesOnDemand { try collector.trimCache(toBytes: fileCacheBytes) }
    }
}
