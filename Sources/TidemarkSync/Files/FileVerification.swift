import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkStore

/// The part of `verify` that is about files. It names each object whose file is damaged or unsent.
final class FileVerification {
    typealias Name = (ObjectKey, ObjectID, _ explanation: String) throws -> Void

    private let sync: SingleSync
    private let isRepairing: Bool
    private let name: Name
    private var damaged: [FileRecord] = []

    private var store: Store { sync.store }

    init(by sync: SingleSync, repairing: Bool, name: @escaping Name) {
        self.sync = sync
        isRepairing = repairing
        self.name = name
    }

    /// Checks the index of references, and every file against its hash.
    func checkStore() throws {
        let check = FileCheck(in: store)
        let wronglyIndexed = try check.objectsWithWrongIndex()
        for key in wronglyIndexed {
            try name(key, store.read { $0.objectID(of: key) }, "the index of files does not say what its values do")
        }
        if isRepairing, !wronglyIndexed.isEmpty { try check.repairIndex(of: wronglyIndexed) }
        try check.scanDamaged { file in
            guard try nameReferrer(of: file, because: "the bytes of its file do not match their hash") else { return }
            guard isRepairing else { return }
            try store.write(.repair) { try $0.files.markAsDamaged(file) }
            damaged.append(file)
        }
    }

    /// Fetches the files that a repair has found damaged.
    func replaceDamaged() throws {
        var failure: TidemarkError?
        for file in damaged {
            let reference = FileReference(
                content: file.hash, size: file.size ?? 0, label: try FileLabel(type: nil, name: nil))
            do {
                try FileFetch(StoredFile(reference, in: store), configuration: sync.configuration).run()
            } catch let error as TidemarkError where error.code == .hub {
                failure = error.rewritten("A damaged file cannot be replaced. \(error.message)")
            }
        }
        if let failure { throw failure }
    }

    /// Sends the unsent files. It needs the objects to be synced.
    func sendFiles() throws {
        let session = try FileSession(over: sync.connect(), fetches: false)
        let refusal = try session.connection.retrying(steps: { session.files.bytesMoved }) { () -> SyncFault? in
            let fault = try session.pass(.thorough)
            if let fault, !fault.isBlocking { throw fault }
            return fault
        }
        var reason: String?
        for file in try store.read({ try UnsentFiles(in: $0)?.all() ?? [] }) where file.isHere {
            guard let problem = file.problem ?? refusal?.reason else { continue }
            _ = try nameReferrer(of: file, because: "it has a file that the hub has not taken. \(problem)")
            reason = problem
        }
        guard isRepairing, let reason else { return }
        throw TidemarkError(.hub, "The hub does not take every file, which no repair can mend. \(reason)")
    }

    /// Returns false for a file that nothing needs.
    private func nameReferrer(of file: FileRecord, because explanation: String) throws -> Bool {
        let key = try store.read { try FileCatalog(in: $0)?.pastOrPresentReferrer(of: file.hash)?.detached() }
        guard let key else { return false }
        try name(key, store.read { $0.objectID(of: key) }, explanation)
        return true
    }
}
