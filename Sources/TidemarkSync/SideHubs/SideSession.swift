import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkStore

/// Runs exchanges with one side hub, objects first and then files, and records how each ended. It belongs to one thread.
final class SideSession {
    private static let secondsBetweenRounds: Double = 2
    /// A digest is a pass over the whole space, during which the hub says nothing.
    private static let digestSilenceSeconds: Double = 120

    let connection: HubConnection
    let objects: SideSync
    /// Whether a hub that has never been reached gets a line in the status, as it should for a daemon and not for a typing mistake.
    var recordsUnknownHub: Bool = false
    var onProgress: (SingleSync.Stage, Double) -> Void = { _, _ in }

    private var files: FileSync?
    private var lastRoundAt: Double = 0

    private var store: Store { connection.store }

    init(over connection: HubConnection) {
        self.connection = connection
        objects = SideSync(
            store: connection.store, address: connection.address, followsModel: !connection.configuration.pinsModel)
    }

    var steps: Int { objects.steps + (files?.bytesMoved ?? 0) }

    var report: SyncReport {
        SyncReport(
            pushed: objects.pushed, pulled: objects.pulled, filesSent: files?.uploads.state.files ?? 0,
            filesFetched: files?.downloads.state.files ?? 0)
    }

    /// Runs one exchange. Returns why something stays unsent, and throws if it is interrupted. A file is closed afterwards.
    func exchange(_ effort: FileSync.Effort) throws -> SyncFault? {
        do {
            try connection.localHub?.open(space: connection.address.space)
            defer { connection.localHub?.close() }
            if connection.localHub?.revision != nil { objects.forgetHub() }
            let refusal = try runRound()
            let fault = try moveFiles(effort) ?? refusal
            try record(fault, wasInterrupted: false)
            return fault
        } catch let fault as SyncFault {
            try record(fault, wasInterrupted: true)
            throw fault
        }
    }

    /// When a file is next to be sent or fetched, if one ever is.
    func timeOfNextFile() throws -> Instant? {
        guard let files = currentFiles() else { return nil }
        if try files.hasWork() { return store.environment.now() }
        return try store.read { try files.peer.schedule(in: $0)?.retryTimes()?.lowerBound }
    }

    var lackOfRoom: TidemarkError? { files?.downloads.lackOfRoom }

    /// Without this, a stick could go home without its photos and nobody would know.
    static func noticeOfMissingFiles(in snapshot: Snapshot) throws -> String? {
        guard let catalog = try FileCatalog(in: snapshot), let example = try catalog.titleOfMissingFile() else {
            return nil
        }
        let count = try catalog.missingCount()
        return "This store lacks \(count.counting("file"))\(count == 1 ? ":" : ", such as") \(example). "
            + "The side hub gets a file only from a device that has it."
    }

    private func runRound() throws -> SyncFault? {
        defer { lastRoundAt = monotonicSeconds() }
        return try objects.run { [connection, unowned self] path, body in
            try showProgress()
            let silenceSeconds =
                path.hasSuffix("/digest")
                ? max(Self.digestSilenceSeconds, connection.configuration.timeoutSeconds) : nil
            return try connection.finish(connection.start(body, to: path, silenceSeconds: silenceSeconds)).get()
        }
    }

    private func showProgress() throws {
        let record = try store.read { try SideHubRecord.all(in: $0).first { $0.number == objects.hubNumber } }
        if let share = record?.progress.pulledShare { onProgress(.objects, share) }
    }

    private func currentFiles() -> FileSync? {
        guard let number = objects.hubNumber else { return nil }
        if files?.peer != .sideHub(number) {
            let goal: FileSync.Goal = connection.configuration.fetchesFilesOnDemand ? .sending : .sendingAndFetching
            files = FileSync(store: store, space: connection.address.space, goal: goal, with: .sideHub(number))
        }
        return files
    }

    /// Objects never wait for files, so it runs another round between two parts if one is due.
    private func moveFiles(_ effort: FileSync.Effort) throws -> SyncFault? {
        guard let files = currentFiles() else { return nil }
        try files.begin(effort)
        try connection.exchangeAll(of: files) {
            let isLate = monotonicSeconds() - lastRoundAt >= Self.secondsBetweenRounds
            guard try isLate || objects.hasNews() else { return }
            _ = try runRound()
            guard currentFiles() === files else {
                throw SyncFault(.passing, "Another hub has taken the side hub's address.")
            }
        }
        if let fault = files.faultOfLane { return fault }
        guard let number = objects.hubNumber else { return nil }
        return try store.read { try SideFileSchedule(of: number, in: $0)?.refusal() }.map { SyncFault(.blocking, $0) }
    }

    private func record(_ fault: SyncFault?, wasInterrupted: Bool) throws {
        let problem = fault.map { SyncRecord.Problem(isBlocking: $0.isBlocking, reason: $0.reason) }
        let address = connection.address
        func latest(in snapshot: Snapshot) throws -> SideHubRecord? {
            let records = try SideHubRecord.all(in: snapshot)
            return records.first { $0.number == objects.hubNumber } ?? records.first { $0.address == address.url }
        }
        let known = try store.read(latest)
        guard known != nil || recordsUnknownHub, !wasInterrupted || known?.problem != problem else { return }
        try store.write(.pull, isDurable: false) { transaction in
            let book = try SideHubBook(in: transaction)
            var record = try latest(in: transaction.snapshot) ?? book.meet(nil, at: address.url, space: address.space)
            record.problem = problem
            if !wasInterrupted { record.lastSync = store.environment.now().wholeSeconds }
            try book.save(record)
        }
    }
}

extension SingleSync {
    /// Exchanges with one side hub, and blocks this thread until the end. Passing faults are retried, unless the hub is a file.
    package func run(
        via hub: SideHub, onNotice: @escaping (String) -> Void = { _ in }, onProgress: ((Stage, Double) -> Void)? = nil
    ) throws
        -> SyncReport
    {
        let session = SideSession(over: try connect(to: hub))
        session.objects.onNotice = onNotice
        if let onProgress { session.onProgress = onProgress }
        if let warning = session.connection.address.warning { onNotice(warning) }
        try session.connection.retrying(steps: { session.steps }) {
            do {
                if let fault = try session.exchange(.thorough) { throw fault }
            } catch let fault as SyncFault where hub.local != nil {
                throw TidemarkError(.hub, fault.reason)
            }
        }
        try configuration.tidyFiles(of: store)
        if let error = session.lackOfRoom { throw error }
        if let notice = try store.read(SideSession.noticeOfMissingFiles) { onNotice(notice) }
        return session.report
    }
}
