import Glibc
import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkOS
import TidemarkService

/// Imports the files of an inbox, each exactly once.
///
/// A file is first claimed, so that no producer can replace it. A receipt commits with its import
/// and is deleted after the file has moved to `done`, so a crash in between does not import it
/// twice.
struct InboxImporter: Sendable {
    /// Rolls back the import of a file whose size changed while it was read.
    private struct StillGrowing: Error {}

    /// Around a reload, two inboxes may watch one folder, and this makes them take turns.
    private static let lock: Lock = Lock()

    let inbox: String
    let container: PersistentContainer
    /// The encoding of files without a byte-order mark, unless that is UTF-8.
    var encoding: String?

    /// Claims, imports and archives a file. `wasFinished` says that it was heard to be closed or
    /// renamed in. Returns false if the file is still being written, and should be looked at again.
    func take(_ path: String, wasFinished: Bool) throws -> Bool {
        try Self.lock.holding {
            let file = ArrivingFile(path: path)
            guard file.isRegular else { return true }
            guard file.isFinished(wasClosed: wasFinished) else { return false }
            guard let claimed = try ClaimedFile.claim(path, in: inbox) else { return true }
            return try finish(claimed)
        }
    }

    /// Goes on with the files that were claimed earlier. Returns false if one is still being
    /// written.
    func resume() throws -> Bool {
        try Self.lock.holding {
            var areAllFinished = true
            for folder in try ClaimedFile.folders(in: inbox) {
                let isFinished = try finish(ClaimedFile.found(in: folder))
                if !isFinished { areAllFinished = false }
            }
            return areAllFinished
        }
    }

    /// Takes whichever steps a claim still needs. Returns false if its file is still being written.
    private func finish(_ claimed: ClaimedFile) throws -> Bool {
        let file = ArrivingFile(path: claimed.path)
        if file.isRegular {
            // A writer may have opened it in the instant before it was claimed.
            guard file.isFinished(wasClosed: true) else { return false }
            let archive = InboxArchive(inbox: inbox)
            do {
                let receipt = try container.store.read {
                    try $0.receipt(named: claimed.receiptName)
                }
                let notices = try receipt ?? load(claimed)
                try archive.add(claimed, as: .done, note: notices.isEmpty ? nil : notices)
            } catch is StillGrowing {
                return false
            } catch let error as TidemarkError where Self.isFaultOfFile(error) {
                // The error may quote the file's values, which a log never holds.
                let path = try archive.add(claimed, as: .failed, note: error.message)
                let notePath = path + InboxArchive.Outcome.failed.noteSuffix
                Log.write(
                    .warning, "Inbox: \(claimed.relativePath) was refused. \(notePath) says why.")
            }
        }
        try container.store.write { try $0.notes.setReceipt(named: claimed.receiptName, text: nil) }
        claimed.removeEmptyFolders()
        return true
    }

    /// After any other error, the file stays claimed and is tried again.
    private static func isFaultOfFile(_ error: TidemarkError) -> Bool {
        error.code != .store && error.code != .diskFull
    }

    /// Imports a file and returns its notices, which are also the text of its receipt.
    private func load(_ claimed: ClaimedFile) throws -> String {
        let name = claimed.relativePath
        let file = try open(claimed)
        let sizeAtStart = file.size
        // A sub-folder names the entity of its files.
        var options = ImportOptions(entity: name.contains("/") ? Path.folder(of: name) : nil)
        options.encoding = encoding
        let report = try container.newBackgroundContext().performAndWait { [options] context in
            let source = try ByteSource(
                file: file, name: name, suggestedEntity: Path.stem(of: claimed.path),
                spoolFolder: context.store.spoolFolder)
            return try context.importJSON([source], options: options) { transaction, report in
                guard file.size == sizeAtStart else { throw StillGrowing() }
                let notices = report.notices.joined(separator: "\n")
                try transaction.notes.setReceipt(named: claimed.receiptName, text: notices)
            }
        }
        Log.write(.info, "Inbox: \(name): \(report.summary).")
        return report.notices.joined(separator: "\n")
    }

    private func open(_ claimed: ClaimedFile) throws(TidemarkError) -> File {
        do {
            return try File(path: claimed.path, flags: O_RDONLY | O_NOFOLLOW | O_NONBLOCK)
        } catch {
            let isFaultOfFile = [EACCES, EPERM, ELOOP].contains(error.number)
            throw error.explained(
                isFaultOfFile ? .invalidData : .store,
                "\(claimed.relativePath.printable()) cannot be opened",
                remedy: "Let the daemon's user or group read it.")
        }
    }
}
