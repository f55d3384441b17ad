import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkSQLite
import TidemarkStore

extension PersistentContainer {
    /// Fetches a file from the hub, unless the store has it. It throws if the file has not reached the hub, after the timeout
    /// without progress, or when its task is cancelled. What has come by then is kept for the next call.
    ///
    /// The cache keeps the file for as long as the returned reader lives.
    @discardableResult
    public func fetchFile(_ reference: FileReference, configuration: SyncConfiguration = SyncConfiguration())
        async throws
        -> FileReader
    {
        let file = try StoredFile(reference, in: store)
        let fetch = try FileFetch(file, configuration: configuration)
        try await withTaskCancellationHandler {
            try await offloading { [store] in
                if try fetch.run() { try configuration.tidyFiles(of: store) }
            }
        } onCancel: {
            fetch.cancel()
        }
        return FileReader(file)
    }
}

/// Fetches one file on demand, beside any sync that runs.
package final class FileFetch: Sendable {
    private let file: StoredFile
    private let sync: SingleSync

    package init(_ file: StoredFile, configuration: SyncConfiguration) throws {
        var unmoving = configuration
        unmoving.rebinds = false
        self.file = file
        sync = try SingleSync(store: file.store, configuration: unmoving)
    }

    /// Makes `run` throw soon. Any thread may call it.
    package func cancel() { sync.cancel() }

    /// Blocks until the store has the file, and returns false if it had it already. `onProgress` is given the share that has come.
    @discardableResult
    package func run(onProgress: (Double) -> Void = { _ in }) throws -> Bool {
        guard try !file.isHere() else { return false }
        _ = try file.store.write(isDurable: false) { try $0.files.note(file.reference.content) }
        for side in sync.configuration.sideHubs {
            do {
                try fetch(from: side, onProgress: onProgress)
                return true
            } catch let error where !(error is CancellationError) {
                // The main hub has the last word, if there is one.
                if try !sync.hasHub, side == sync.configuration.sideHubs.last {
                    throw (error as? SyncFault).map { TidemarkError(.hub, $0.reason) } ?? error
                }
            }
        }
        guard try sync.hasHub else { throw try absenceWithoutHub() }
        try fetch(over: sync.connect(), from: .mainHub, onProgress: onProgress)
        return true
    }

    /// A side hub that does not answer the greeting is not tried again.
    private func fetch(from side: SideHub, onProgress: (Double) -> Void) throws {
        let connection = try sync.connect(to: side)
        try connection.localHub?.open(space: connection.address.space)
        defer { connection.localHub?.close() }
        let link = SideLink(store: file.store, address: connection.address)
        link.send = { try connection.finish(connection.start($1, to: $0)).get() }
        _ = try link.greet()
        if let number = link.number { try fetch(over: connection, from: .sideHub(number), onProgress: onProgress) }
    }

    private func fetch(over connection: HubConnection, from peer: FilePeer, onProgress: (Double) -> Void) throws {
        let hash = file.reference.content
        let lockFile = try file.store.database.path.map { try LockFile(database: $0) }
        defer { extendLifetime(lockFile) }
        func noteProgress() throws -> Int {
            let bytes = try bytesFetched()
            onProgress(Double(bytes) / Double(max(file.reference.size, 1)))
            return bytes
        }
        guard try connection.awaitTurn(take: { try lockFile?.take(.fetching(hash)) ?? true }, progress: noteProgress)
        else {
            throw TidemarkError(.hub, Session.occupied.reason)
        }
        let files = FileSync(
            store: file.store, space: connection.address.space, goal: .fetching(hash, referrer: file.referrer),
            with: peer)
        try connection.retrying(steps: { files.bytesMoved }) {
            try files.begin()
            try connection.exchangeAll(of: files) { _ = try noteProgress() }
            if let fault = files.faultOfLane { throw fault }
        }
        guard try file.isHere() else { throw files.downloads.refusal ?? file.absence }
    }

    private func bytesFetched() throws -> Int {
        try file.store.read { snapshot in
            guard let catalog = try FileCatalog(in: snapshot) else { return 0 }
            guard let record = try catalog.record(of: file.reference.content) else { return 0 }
            return record.isHere ? file.reference.size : try catalog.bytesFetched(of: record)
        }
    }

    private func absenceWithoutHub() throws -> TidemarkError {
        let isDamaged =
            try file.store.read { try FileCatalog(in: $0)?.record(of: file.reference.content)?.problem } != nil
        let cause = "\(file.reference.title.asSentence) is \(isDamaged ? "damaged in" : "not in") this store"
        return TidemarkError(
            .hub,
            "\(cause), which has no hub to fetch it from. Name one with --hub, sync with a side hub that has it, or attach it again."
        )
    }
}
