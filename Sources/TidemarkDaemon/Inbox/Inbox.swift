import CLinux
import Glibc
import Tidemark
import TidemarkOS
import TidemarkService

/// Watches a folder and its sub-folders, and hands each JSON file to the importer once its writer has finished.
///
/// It is `Sendable` because only its own thread touches the watcher and the time of the next scan.
final class Inbox: @unchecked Sendable {
    private static let retrySeconds: Double = 10

    private let folder: String
    private let importer: InboxImporter
    private let watcher: FolderWatcher
    /// Closing the first end wakes the thread for good.
    private let running: Locked<File?>
    private let stopped: File
    private var scanAt: Double? = 0
    private var trouble: String?
    /// Whether something has gone wrong since the last scan began.
    private var isTroubled: Bool = false

    init(folder: String, container: PersistentContainer) throws {
        (self.folder, importer) = (folder, InboxImporter(inbox: folder, container: container))
        do throws(SystemError) {
            try Path.createFolder(folder)
            guard Path.isFolder(folder) else { throw SystemError(ENOTDIR) }
            try systemCall { access(folder, R_OK | W_OK | X_OK) }
            watcher = try FolderWatcher()
            try watcher.watch(folder)
            var ends: [Int32] = [0, 0]
            try systemCall { socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends) }
            (running, stopped) = (Locked(File(owning: ends[0])), File(owning: ends[1]))
        } catch {
            throw error.explained(
                .usage, "The inbox \(folder.printable()) cannot be watched",
                remedy: "Name a folder that the daemon may write.")
        }
    }

    func start() {
        // The kernel sends it if a writer opens a file in the instant that a lease on it is tried.
        signal(SIGIO, SIG_IGN)
        _ = Worker(name: "tidemark.inbox") { [self] in
            while isRunning {
                for event in watcher.next(withinSeconds: scanAt.map { $0 - monotonicSeconds() }, or: stopped) {
                    if case .finished(let path) = event { take(path, wasFinished: true) } else { scanAt = 0 }
                }
                if let due = scanAt, due <= monotonicSeconds(), isRunning { attempt(scan) }
            }
        }
    }

    func stop() { running.with { $0 = nil } }

    private var isRunning: Bool { running.with { $0 != nil } }

    /// A fault of the store or the folder is no file's, so the files stay and are tried again.
    private func attempt(_ work: () throws -> Void) {
        do {
            try work()
        } catch {
            let reason =
                "The inbox will try again: "
                + ((error as? SystemError).map { "\(folder.printable()): \($0.reason)." } ?? "\(error)")
            if !exchange(&isTroubled, with: true) { show(reason) }
            scanLater(seconds: Self.retrySeconds)
        }
    }

    private func show(_ reason: String?) {
        let earlier = exchange(&trouble, with: reason)
        if (earlier == nil) != (reason == nil) {
            Log.write(reason == nil ? .info : .warning, reason ?? "The inbox works again.")
        }
        // A store that cannot be written says so itself.
        try? importer.container.store.setWarning(reason, about: "inbox")
    }

    private func scanLater(seconds: Double) { scanAt = min(scanAt ?? .infinity, monotonicSeconds() + seconds) }

    /// Takes the files that are there, oldest first. Each folder is watched before it is listed, so none slips between.
    private func scan() throws {
        (scanAt, isTroubled) = (nil, false)
        try Path.createFolder(folder)
        try watcher.watch(folder)
        attempt { if try !importer.resume() { scanLater(seconds: 0.2) } }
        var paths = try Path.names(in: folder).filter { !$0.hasPrefix(".") && !InboxImporter.ownFolders.contains($0) }
            .map { folder + "/" + $0 }
        for inner in paths where Path.isFolder(inner) {
            attempt {
                do throws(SystemError) {
                    try watcher.watch(inner)
                    paths += try Path.names(in: inner).map { inner + "/" + $0 }
                } catch {
                    throw error.explained(
                        .store, "\(inner.printable()) cannot be watched", remedy: "Let the daemon's user write it.")
                }
            }
        }
        let dated = paths.filter { !watcher.unfinished.contains($0) }.map { path in
            (Path.status(of: path)?.st_mtim ?? timespec(), path)
        }
        for (_, path) in dated.sorted(by: { ($0.0.tv_sec, $0.0.tv_nsec, $0.1) < ($1.0.tv_sec, $1.0.tv_nsec, $1.1) }) {
            take(path, wasFinished: false)
        }
        if !isTroubled { show(nil) }
    }

    private func take(_ path: String, wasFinished: Bool) {
        let name = Path.name(of: path).lowercased()
        guard isRunning, !name.hasPrefix("."), [".json", ".jsonl", ".ndjson"].contains(where: name.hasSuffix) else {
            return
        }
        attempt {
            guard !name.contains("\u{FFFD}") || Path.exists(path) else {
                throw TidemarkError(.usage, "the name of \(path.printable()) is not UTF-8. Rename it.")
            }
            if try !importer.take(path, wasFinished: wasFinished) { scanLater(seconds: 1) }
        }
    }
}
