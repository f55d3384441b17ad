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

    init(folder: String, container: PersistentContainer) throws {
        (self.folder, importer) = (folder, InboxImporter(inbox: folder, container: container))
        do throws(SystemError) {
            try Path.createFolder(folder)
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
                attempt {
                    for event in watcher.next(withinSeconds: scanAt.map { $0 - monotonicSeconds() }, or: stopped) {
                        if case .finished(let path) = event { try take(path, wasFinished: true) } else { scanAt = 0 }
                    }
                    if let due = scanAt, due <= monotonicSeconds() { try scan() }
                }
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
            let reason = (error as? SystemError)?.reason ?? "\(error)"
            if exchange(&trouble, with: reason) != reason {
                Log.write(.warning, "The inbox waits, and will try again: \(reason)")
            }
            scanAt = monotonicSeconds() + Self.retrySeconds
        }
    }

    /// Takes the files that are there, oldest first. Each folder is watched before it is listed, so none slips between.
    private func scan() throws {
        scanAt = nil
        try Path.createFolder(folder)
        try watcher.watch(folder)
        var paths = try Path.names(in: folder).filter { !$0.hasPrefix(".") && !InboxImporter.ownFolders.contains($0) }
            .map { folder + "/" + $0 }
        for inner in paths where Path.isFolder(inner) {
            do {
                try watcher.watch(inner)
                paths += try Path.names(in: inner).map { inner + "/" + $0 }
            } catch {
                Log.write(.warning, "\(inner) cannot be watched: \(error.reason). Let the daemon's user write it.")
            }
        }
        try importer.dropStaleReceipts()
        let dated = paths.filter { !watcher.unfinished.contains($0) }.compactMap { path in
            Path.status(of: path).map { (($0.st_mtim.tv_sec, $0.st_mtim.tv_nsec), path) }
        }
        for (_, path) in dated.sorted(by: { ($0.0.0, $0.0.1, $0.1) < ($1.0.0, $1.0.1, $1.1) }) {
            try take(path, wasFinished: false)
        }
        if trouble.take() != nil { Log.write(.info, "The inbox works again.") }
    }

    private func take(_ path: String, wasFinished: Bool) throws {
        let name = Path.name(of: path).lowercased()
        guard isRunning, !name.hasPrefix("."), [".json", ".jsonl", ".ndjson"].contains(where: name.hasSuffix) else {
            return
        }
        if try !importer.take(path, wasFinished: wasFinished) {
            scanAt = min(scanAt ?? .infinity, monotonicSeconds() + 2)
        }
    }
}
