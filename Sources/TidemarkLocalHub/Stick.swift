import FoundationEssentials
import TidemarkBase
import TidemarkHub
import TidemarkOS
import TidemarkSync

extension SideHub {
    /// A hub in an SQLite file, such as one on a USB stick. It is made if it is missing, but its folder is not. The file is open only
    /// during an exchange, and is complete and closed when that ends.
    public static func file(_ url: URL) -> SideHub {
        SideHub(Stick(path: url.absoluteURL.standardized.path(percentEncoded: false)))
    }
}

/// A hub in a file that no server runs. It keeps no history, so what is replaced or erased does not stay on the stick.
private final class Stick: LocalHub {
    private struct Opening {
        let hub: Hub
        let storage: SQLiteStorage
        let space: String
        /// How many threads of this process are using it.
        var users: Int = 1
    }

    let name: String
    private let opening: Locked<Opening?> = Locked(nil)

    init(path: String) { name = path }

    var revision: String? {
        guard let status = Path.status(of: name) else {
            return Path.isFolder(Path.folder(of: name)) ? "no file" : "no folder"
        }
        return "\(status.st_dev) \(status.st_ino) \(status.st_size) \(status.st_mtim.tv_sec) \(status.st_mtim.tv_nsec)"
    }

    func open(space: String) throws(SyncFault) {
        guard Path.isFolder(Path.folder(of: name)) else {
            throw SyncFault(
                .passing, "The folder of \(name.printable()) is not there. Plug the stick in, or check the path.")
        }
        guard !Path.isFolder(name) else {
            throw SyncFault(.blocking, "\(name.printable()) is a folder. Name a file in it, such as hub.db.")
        }
        try explainingFailure {
            try opening.with { opening in
                opening?.users += 1
                if opening == nil { opening = try openFile(space: space) }
            }
        }
    }

    private func openFile(space: String) throws -> Opening {
        let storage = try SQLiteStorage(onRemovableDiskAt: name)
        let spaces = try storage.fleet().heads.filter { $0.value > 0 }.keys.sorted()
        guard spaces.isEmpty || spaces.contains(space) else {
            let held = spaces.prefix(5).map(\.quoted).joined(separator: ", ")
            throw TidemarkError(
                .usage,
                "\(name.printable()) holds the space \(held), and not \(space.quoted). Pass --space, or name another file."
            )
        }
        return Opening(hub: Hub(storage: storage, keeping: HistoryRetention(days: 0)), storage: storage, space: space)
    }

    func close() {
        opening.with { opening in
            opening?.users -= 1
            guard let last = opening, last.users == 0 else { return }
            // The exchange has ended whatever happens here, and the next one collects again.
            try? FileHub(of: last.hub).collection(of: last.space).run()
            last.storage.database.close()
            opening = nil
        }
    }

    func answer(_ body: Bytes, at path: String) throws(SyncFault) -> HubResponse? {
        guard let hub = opening.current?.hub else { throw SyncFault(.passing, "\(name.printable()) is closed.") }
        guard Path.isWritable(name) || !Path.exists(name) || !path.hasSuffix("/push") && !path.hasSuffix("/upload")
        else {
            let cause = "\(name.printable()) is read-only, so this store has only taken what it holds."
            throw SyncFault(.blocking, "\(cause) To add this store's changes, mount it for writing.")
        }
        return try explainingFailure { try hub.response(to: body, at: path) }
    }

    func watch(_ onCommit: @escaping @Sendable () -> Void) -> AnyObject? { nil }

    private func explainingFailure<Result>(_ body: () throws -> Result) throws(SyncFault) -> Result {
        do {
            return try body()
        } catch {
            guard Path.isFolder(Path.folder(of: name)) else {
                throw SyncFault(
                    .passing,
                    "\(name.printable()) went away midway. Nothing is lost. Plug the stick in, and sync again.")
            }
            let isFull = (error as? TidemarkError)?.code == .diskFull
            throw SyncFault(
                .blocking, "\(error)" + (isFull ? " On FAT a file ends at 4 GiB; exFAT has no such limit." : ""))
        }
    }
}
