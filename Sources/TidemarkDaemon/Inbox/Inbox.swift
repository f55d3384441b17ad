import CLinux
import Glibc
import Tidemark
import TidemarkImport
import TidemarkOS
import TidemarkService

/// Watches a folder and its sub-folders, and imports each file of JSON or CSV once its writer has finished.
///
/// Events make that quick, and an occasional scan makes it certain. No event tells of a file that
/// comes through a mount, or that comes after a folder above the inbox has been replaced.
///
/// It is `Sendable` because `running` has a lock, and only the inbox's own thread touches the
/// watcher and the variables.
final class Inbox: @unchecked Sendable {
    private static let extensions: [String] = [".json", ".jsonl", ".ndjson", ".csv", ".tsv"] + Unpacker.extensions
    private static let retrySeconds: Double = 10
    /// Most new files are closed sooner, and many that come together share one scan.
    private static let secondsAfterCreation: Double = 0.5
    /// How soon to look again at a file that still has a writer, before and after it is claimed.
    private static let unclaimedPollSeconds: Double = 1
    private static let claimedPollSeconds: Double = 0.2

    private let folder: String
    private let importer: InboxImporter
    private let watcher: FolderWatcher
    /// One end of a socket pair, or nil once the inbox is stopped.
    private let running: Locked<File?>
    /// The other end, which becomes readable when `running` closes, and so wakes the thread.
    private let stopped: File
    private let idleScanSeconds: Double
    /// The monotonic time of the scan that something has asked for, if anything has.
    private var requestedScanAt: Double? = 0
    /// The monotonic time at which to scan although nothing has asked.
    private var idleScanAt: Double = 0
    /// The failure that the store's status shows.
    private var warning: String?
    /// Whether something has gone wrong since the last scan began.
    private var hasFailedSinceScan: Bool = false

    init(folder: String, container: PersistentContainer, encoding: String? = nil, idleScanSeconds: Double = 15) throws {
        self.folder = folder
        self.idleScanSeconds = idleScanSeconds
        importer = InboxImporter(inbox: folder, container: container, encoding: encoding)
        do throws(SystemError) {
            try Path.createFolder(folder)
            guard Path.isFolder(folder) else { throw SystemError(ENOTDIR) }
            try systemCall { access(folder, R_OK | W_OK | X_OK) }
            watcher = try FolderWatcher()
            try watcher.watch(folder)
            var ends: [Int32] = [0, 0]
            try systemCall {
                socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends)
            }
            running = Locked(File(owning: ends[0]))
            stopped = File(owning: ends[1])
        } catch {
            throw error.explainedAtStart(
                "The inbox \(folder.printable()) cannot be watched",
                remedy: "Name a folder that the daemon may write.")
        }
    }

    /// Starts the inbox's thread, which first takes the files that are there already.
    func start() {
        // The kernel sends it if a writer opens a file in the instant that a lease on it is tried.
        signal(SIGIO, SIG_IGN)
        _ = Worker(name: "tidemark.inbox") { [self] in
            while isRunning {
                let secondsToScan = nextScanAt - monotonicSeconds()
                for event in watcher.next(withinSeconds: secondsToScan, or: stopped) {
                    switch event {
                    case .finished(let path): take(path, wasFinished: true)
                    case .created: scanLater(seconds: Self.secondsAfterCreation)
                    case .unclear: requestedScanAt = 0
                    }
                }
                if nextScanAt <= monotonicSeconds(), isRunning { attempt(scan) }
            }
        }
    }

    /// Makes the thread end after the file that it is importing, and does not wait for that.
    func stop() { running.with { $0 = nil } }

    private var isRunning: Bool { running.with { $0 != nil } }

    private var nextScanAt: Double { requestedScanAt ?? idleScanAt }

    /// Shows an error and schedules another scan. Such an error is the store's or the folder's
    /// fault, so the files stay where they are.
    private func attempt(_ work: () throws -> Void) {
        do {
            try work()
        } catch {
            if !hasFailedSinceScan { show("The inbox will try again: \(describe(error))") }
            hasFailedSinceScan = true
            scanLater(seconds: Self.retrySeconds)
        }
    }

    private func describe(_ error: any Error) -> String {
        guard let error = error as? SystemError else { return "\(error)" }
        return "\(folder.printable()): \(error.reason)."
    }

    /// Sets or clears the warning, and logs when the inbox starts to fail or works again.
    private func show(_ reason: String?) {
        let wasFailing = warning != nil
        warning = reason
        if let reason, !wasFailing { Log.write(.warning, reason) }
        if reason == nil, wasFailing { Log.write(.info, "The inbox works again.") }
        // A store that cannot be written says so itself.
        try? importer.container.store.setWarning(reason, about: .inbox)
    }

    private func scanLater(seconds: Double) {
        requestedScanAt = min(requestedScanAt ?? .infinity, monotonicSeconds() + seconds)
    }

    /// Takes the files that are there, oldest first.
    private func scan() throws {
        let isIdleScan = requestedScanAt == nil
        requestedScanAt = nil
        hasFailedSinceScan = false
        defer { idleScanAt = monotonicSeconds() + idleScanSeconds }
        try Path.createFolder(folder)
        try watcher.watch(folder)
        attempt {
            let areClaimsFinished = try importer.resume()
            if !areClaimsFinished { scanLater(seconds: Self.claimedPollSeconds) }
        }
        let all = try listAndWatch()
        attempt { try nameIgnoredFiles(among: all) }
        let paths = all.filter { Self.isInput($0) && mayBeFinished($0, isIdleScan: isIdleScan) }
        for path in Self.oldestFirst(paths) { take(path, wasFinished: false) }
        if !hasFailedSinceScan { show(nil) }
    }

    /// The paths in the inbox and its sub-folders. Each folder is watched before it is listed, so
    /// no file can arrive unnoticed in between.
    private func listAndWatch() throws -> [String] {
        let names = try Path.names(in: folder).filter {
            !$0.hasPrefix(".") && !InboxArchive.ownsFolder(named: $0)
        }
        var paths = names.map { folder + "/" + $0 }
        for inner in paths where Path.isFolder(inner) {
            attempt {
                do throws(SystemError) {
                    try watcher.watch(inner)
                    paths += try Path.names(in: inner).map { inner + "/" + $0 }
                } catch {
                    throw error.explained(
                        .store, "\(inner.printable()) cannot be watched",
                        remedy: "Let the daemon's user write it.")
                }
            }
        }
        return paths
    }

    private static func oldestFirst(_ paths: [String]) -> [String] {
        let dated = paths.map { path in
            let modified = Path.status(of: path)?.st_mtim ?? timespec()
            return (seconds: modified.tv_sec, nanoseconds: modified.tv_nsec, path: path)
        }
        return dated.sorted { $0 < $1 }.map(\.path)
    }

    /// Whether a scan should offer a file to the importer, which checks again.
    private func mayBeFinished(_ path: String, isIdleScan: Bool) -> Bool {
        let file = ArrivingFile(path: path)
        if watcher.expectsClose(of: path) { return file.isKnownToBeClosed }
        // A file that came without an event may have a writer on another machine, whom this kernel
        // does not know.
        return !isIdleScan || file.hasSettled
    }

    private static func isInput(_ path: String) -> Bool {
        let name = Path.name(of: path).lowercased()
        return !name.hasPrefix(".") && extensions.contains(where: name.hasSuffix)
    }

    private func nameIgnoredFiles(among paths: [String]) throws {
        let ignored = paths.filter { path in
            let isFolderOfEntity = Path.isFolder(path) && Path.folder(of: path) == folder
            return !Self.isInput(path) && !Path.name(of: path).hasPrefix(".") && !isFolderOfEntity
        }
        let names = ignored.prefix(5).map { String($0.dropFirst(folder.count + 1)).quoted }.joined(separator: ", ")
        let others = ignored.count > 5 ? " and \((ignored.count - 5).grouped) more" : ""
        let text =
            "The inbox ignores \(names)\(others). It takes only names that end in \(Self.extensions.joined(separator: ", "))."
        try importer.container.store.setWarning(ignored.isEmpty ? nil : text, about: .ignoredFiles)
    }

    private func take(_ path: String, wasFinished: Bool) {
        guard isRunning else { return }
        guard Self.isInput(path) else { return scanLater(seconds: Self.unclaimedPollSeconds) }
        attempt {
            let wasNameRepaired = Path.name(of: path).contains("\u{FFFD}") && !Path.exists(path)
            guard !wasNameRepaired else {
                throw TidemarkError(
                    .usage, "the name of \(path.printable()) is not UTF-8. Rename it.")
            }
            let isDealtWith = try importer.take(path, wasFinished: wasFinished)
            if !isDealtWith { scanLater(seconds: Self.unclaimedPollSeconds) }
        }
    }
}
