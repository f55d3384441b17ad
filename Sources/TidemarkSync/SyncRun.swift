import Tidemark
import TidemarkOS
import TidemarkStore

/// The course of one single sync: a round of objects, and then a pass over the files.
///
/// Objects never wait for files. So between two parts of a file it runs another round, if the store has a new edit or the
/// last round was a while ago.
final class SyncRun {
    private static let secondsBetweenRounds: Double = 5

    private let objects: Session
    private let files: FileSession
    private let onNotice: (String) -> Void
    /// Why the last round left objects unsent, if it did.
    private var refusal: SyncFault?
    private var lastRoundAt: Double = 0

    private var store: Store { objects.connection.store }

    init(in session: Session, onNotice: @escaping (String) -> Void, onProgress: ((SingleSync.Stage, Double) -> Void)?)
        throws
    {
        objects = session
        files = try FileSession(
            over: session.connection, fetches: !session.connection.configuration.fetchesFilesOnDemand)
        self.onNotice = onNotice
        session.stateMachine.onNotice = onNotice
        files.onPause = { [unowned self] in try runRoundIfDue() }
        guard let onProgress else { return }
        let pending = try store.read { try $0.pendingSummary().count }
        session.onReply = { [store, unowned session] in
            let pulledShare = try store.read { try $0.syncRecord().progress.pulledShare }
            let pushedShare = Double(session.stateMachine.pushed) / Double(max(pending, 1))
            onProgress(.objects, pulledShare ?? pushedShare)
        }
        files.onProgress = { [unowned session] progress in
            session.onReply = {}
            onProgress(.files, progress.share)
        }
    }

    func finish(requiresAllSent: Bool, movesFiles: Bool) throws -> SyncReport {
        if let warning = objects.address.warning { onNotice(warning) }
        var effort = FileSync.Effort.thorough
        try objects.connection.retrying(steps: { objects.stateMachine.steps + files.files.bytesMoved }) {
            try runRound()
            let fileFault = movesFiles ? try passOverFiles(exchange(&effort, with: .usual)) : nil
            if let fileFault, !fileFault.isBlocking { throw fileFault }
            guard let fault = refusal ?? fileFault else { return }
            guard !requiresAllSent else { throw fault }
            onNotice(fault.reason)
        }
        if movesFiles { try reportMissingFiles() }
        return SyncReport(
            pushed: objects.stateMachine.pushed, pulled: objects.stateMachine.pulled,
            filesSent: files.files.uploads.state.files, filesFetched: files.files.downloads.state.files)
    }

    private func runRound() throws {
        defer { lastRoundAt = monotonicSeconds() }
        switch try objects.round() {
        case .caughtUp: refusal = nil
        case .withUnsentObjects(let fault): refusal = fault
        case .interrupted(let fault): throw fault
        }
    }

    private func runRoundIfDue() throws {
        let isLate = monotonicSeconds() - lastRoundAt >= Self.secondsBetweenRounds
        guard try isLate || store.read({ try $0.hasPending(after: objects.stateMachine.scannedThrough) }) else {
            return
        }
        try runRound()
    }

    /// Returns why a file is unsent, or why the pass did not end.
    private func passOverFiles(_ effort: FileSync.Effort) throws -> SyncFault? {
        if let fault = try files.pass(effort) { return fault }
        try objects.connection.configuration.tidyFiles(of: store)
        return try store.read { try UnsentFiles(in: $0)?.problems() }.map { SyncFault(.blocking, $0) }
    }

    /// Only a full disk is this device's failure. Other files are missing because of another device or the hub.
    private func reportMissingFiles() throws {
        guard files.files.goal == .sendingAndFetching else { return }
        let downloads = files.files.downloads
        if let error = downloads.lackOfRoom { throw error }
        if let refusal = downloads.refusal { return onNotice(refusal.message) }
        guard !downloads.hasLeftFile else { return }
        try store.read { snapshot in
            guard let catalog = try FileCatalog(in: snapshot), let example = try catalog.titleOfMissingFile() else {
                return
            }
            let count = try catalog.missingCount()
            let subject = count == 1 ? "1 file has" : "\(count.grouped) files have"
            onNotice("\(subject) not reached the hub yet\(count == 1 ? ":" : ", such as") \(example).")
        }
    }
}
