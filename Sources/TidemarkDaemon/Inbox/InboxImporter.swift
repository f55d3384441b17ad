import CLinux
import Glibc
import Tidemark
import TidemarkImport
import TidemarkOS
import TidemarkService

/// Imports one file of the inbox and moves it away. A receipt commits with the import and goes after the move, so a crash
/// in between does not import the file twice.
struct InboxImporter: Sendable {
    static let ownFolders: [String] = ["done", "failed"]
    /// For how long a file must have been left alone where nothing else says that its writer has finished.
    private static let settlingSeconds: Double = 10

    let inbox: String
    let container: PersistentContainer

    /// Returns false if the file is still being written, and should be looked at again.
    func take(_ path: String, wasFinished: Bool) throws -> Bool {
        guard let proof = Self.proof(of: path) else { return true }
        let relative = String(decoding: path.utf8.dropFirst(inbox.utf8.count + 1), as: UTF8.self)
        do {
            let file = try open(path)
            guard Self.isFinished(file, path: path, wasFinished: wasFinished) else { return false }
            if try container.store.read({ try $0.receipts()[path] }) != proof {
                try load(file, path: path, relative: relative, proof: proof)
            }
        } catch let error as TidemarkError where error.code != .store && error.code != .diskFull {
            guard Self.proof(of: path) == proof else { return false }
            // The error may quote the file's values, which a log never holds.
            if let moved = move(path, to: "failed/" + relative, note: error.message + "\n") {
                Log.write(.warning, "Inbox: \(relative) was refused. \(moved).error.txt says why.")
            }
            return true
        }
        // Another file has taken its name meanwhile.
        guard Self.proof(of: path) == proof else { return false }
        if move(path, to: "done/" + relative) != nil {
            try container.store.write { try $0.setReceipt(named: path, proof: nil) }
        }
        return true
    }

    /// Forgets the files that were moved just before a crash, so that moving one back imports it again.
    func dropStaleReceipts() throws {
        for (path, proof) in try container.store.read({ try $0.receipts() }) where Self.proof(of: path) != proof {
            try container.store.write { try $0.setReceipt(named: path, proof: nil) }
        }
    }

    /// What tells a regular file from another of the same name. Nil for anything else, links included.
    private static func proof(of path: String) -> String? {
        var status = stat()
        guard lstat(path, &status) == 0, status.st_mode & S_IFMT == S_IFREG else { return nil }
        return "\(status.st_ino) \(status.st_size) \(status.st_mtim.tv_sec) \(status.st_mtim.tv_nsec)"
    }

    /// Only a file's owner may ask the kernel whether it is open for writing.
    private static func isFinished(_ file: File, path: String, wasFinished: Bool) -> Bool {
        if tidemark_try_read_lease(file.descriptor) == 0 { return true }
        guard errno != EAGAIN else { return false }
        let age = Double(
            Surroundings.system.now().microseconds / 1_000_000 - (Path.status(of: path)?.st_mtim.tv_sec ?? 0))
        return wasFinished || abs(age) >= settlingSeconds
    }

    private func open(_ path: String) throws(TidemarkError) -> File {
        do {
            return try File(path: path, flags: O_RDONLY | O_NOFOLLOW | O_NONBLOCK)
        } catch {
            let isFilesFault = [EACCES, EPERM, ENOENT, ELOOP].contains(error.number)
            throw error.explained(
                isFilesFault ? .invalidData : .store, "\(path.printable()) cannot be opened",
                remedy: "Let the daemon's user or group read it.")
        }
    }

    private func load(_ file: File, path: String, relative: String, proof: String) throws {
        let options = ImportOptions(entity: relative.contains("/") ? Path.folder(of: relative) : nil)
        let report = try container.newBackgroundContext().performAndWait { context in
            let source = try ByteSource(
                file: file, name: relative, suggestedEntity: Path.stem(of: path), spoolFolder: context.spoolFolder)
            return try context.importJSON([source], options: options) { try $0.setReceipt(named: path, proof: proof) }
        }
        Log.write(.info, "Inbox: \(relative): \(report.summary).")
        guard !report.notices.isEmpty else { return }
        do {
            try write(
                report.notices.joined(separator: "\n") + "\n", to: freeName(for: "done/" + relative) + ".notices.txt")
        } catch {
            Log.write(.warning, "Inbox: the notices on \(relative) cannot be written: \(error.reason).")
        }
    }

    /// Returns where the file went. If it cannot go, it stays, and its receipt with it.
    private func move(_ path: String, to relative: String, note: String? = nil) -> String? {
        do throws(SystemError) {
            let target = try freeName(for: relative)
            if let note { try write(note, to: target + ".error.txt") }
            try Path.rename(path, to: target)
            return target
        } catch {
            Log.write(
                .warning,
                "Inbox: \(path) cannot be moved to \(Path.folder(of: relative)): \(error.reason). Let the daemon's user write both folders."
            )
            return nil
        }
    }

    /// A name that is taken gets a number before its extension.
    private func freeName(for relative: String) throws(SystemError) -> String {
        let wanted = inbox + "/" + relative
        try Path.createFolder(Path.folder(of: wanted))
        let (stem, ending) = (Path.stem(of: wanted), Path.name(of: wanted).dropFirst(Path.stem(of: wanted).count))
        // Room is left for the number and for a note's ending, within the 255 bytes of a name.
        let base =
            Path.folder(of: wanted) + "/" + (stem.utf8.count > 200 ? String(stem.unicodeScalars.prefix(50)) : stem)
        var (name, number) = (base + ending, 1)
        while Path.exists(name) {
            number += number < 1000 ? 1 : .random(in: 1...1_000_000_000)
            name = "\(base).\(number)\(ending)"
        }
        return name
    }

    private func write(_ text: String, to path: String) throws(SystemError) {
        try Path.createFile(path)
        try File(path: path, flags: O_WRONLY | O_TRUNC | O_NOFOLLOW).write(Bytes(text))
    }
}
