import Tidemark
import TidemarkBase
import TidemarkModel
import TidemarkOS
import TidemarkStore

/// The files that an import names by path.
///
/// A first reading of the input only gathers the paths. Their bytes then go into the store in short transactions, so that the
/// import's own holds the writer's lock no longer than it would without them. They are claimed until it commits.
final class ImportedFiles: Sendable {
    private struct State {
        /// By path. The content is nil until the file has been read.
        var contents: [String: Result<FileSource.Content?, Misspelling>] = [:]
        /// The paths of an export's files, with the hashes that they must have.
        var exported: [String: FileHash] = [:]
        /// Those that are not in the folder.
        var absent: Occurrences = Occurrences()
        var totalBytes: Int = 0
        var isGathering: Bool = true
    }

    /// Each takes about 300 bytes of memory.
    private static let maxFiles: Int = 250_000
    private static let bytesAtOnce: Int = 4 << 20
    private static let filesAtOnce: Int = 200

    private let folder: FileFolder
    private let sizeLimit: Int
    private let state: Locked<State> = Locked(State())

    init(in folder: FileFolder, sizeLimit: Int) {
        self.folder = folder
        self.sizeLimit = sizeLimit
    }

    /// What a person should hear once the import has succeeded.
    var notice: String? {
        let state = state.current
        if let example = state.absent.example {
            return "\(state.absent.count.counting("reference")) came without the file, such as that to "
                + "'\(example.printable())'. Unless this store or its hub has those files, export them again."
        }
        guard state.contents.isEmpty else { return nil }
        return
            "No record names a file in that folder. A path counts only in an attribute that the model gives the type 'file'."
    }

    /// The reference that a path stands for. While paths are being gathered, its hash is a stand-in.
    func reference(to givenPath: String) throws(Misspelling) -> FileReference {
        let path = folder.spelling(of: givenPath)
        guard let found = state.with({ $0.isGathering ? gather(path, into: &$0) : $0.contents[path] }) else {
            throw Misspelling("was not among the paths when the import began. Try again.")
        }
        guard let label = try? FileLabel(type: nil, name: Path.name(of: path)) else {
            throw Misspelling("has too long a name. Rename the file.")
        }
        let content = try found.get()
        return FileReference(content: content?.hash ?? .standIn, size: content?.size ?? 0, label: label)
    }

    /// Gathers the files that `export --files` wrote for the references in a value.
    func gatherExported(from value: Bytes) throws {
        for reference in FileExporter.references(in: JSONValue(canonical: value)).compactMap({ FileReference($0) }) {
            guard reference.content != .standIn else { continue }
            let path = FileExporter.path(of: reference)
            try state.with { state in
                guard folder.has(path) else { return state.absent.note(path) }
                state.exported[path] = reference.content
                if case .failure(let fault) = gather(path, into: &state) { throw Self.error(fault, of: path) }
            }
        }
    }

    /// Throws once there are too many.
    func checkCount() throws {
        guard state.with(\.contents.count) > Self.maxFiles else { return }
        throw TidemarkError(
            .invalidData, "An import may name \(Self.maxFiles.grouped) files. Nothing was imported. Split the input.")
    }

    /// Reads every file into the store, or only hashes it if there is none. `onProgress` is given the share that is done.
    func readAll(into store: Store?, onProgress: (Double) -> Void) throws {
        let gathered = state.with { state in
            state.isGathering = false
            return (paths: state.contents.keys.sorted(), bytes: state.totalBytes)
        }
        var batch: [NewFile] = []
        var bytesRead = 0
        for path in gathered.paths {
            let result = try read(path, into: store, adding: &batch)
            try note(result, of: path)
            bytesRead += (try? result.get())??.size ?? 0
            onProgress(Double(bytesRead) / Double(max(gathered.bytes, 1)))
            let isFull =
                batch.count >= Self.filesAtOnce || batch.reduce(0) { $0 + $1.bufferedBytes } >= Self.bytesAtOnce
            if isFull || path == gathered.paths.last {
                try store.map { try Self.commit(exchange(&batch, with: []), to: $0) }
            }
        }
    }

    /// From the import's commit on, only references keep the files.
    func endClaims(in transaction: Transaction) throws {
        for case .success(let content?) in state.with(\.contents.values) {
            try transaction.files.endClaim(of: content.hash)
        }
    }

    private func gather(_ path: String, into state: inout State) -> Result<FileSource.Content?, Misspelling> {
        if let known = state.contents[path] { return known }
        let result = Result { () throws(Misspelling) -> FileSource.Content? in
            let size = try folder.open(path).size ?? 0
            guard size <= sizeLimit else {
                throw Misspelling("is larger than the \(ByteSize.text(sizeLimit)) that a file may have. Split it.")
            }
            state.totalBytes += size
            return nil
        }
        state.contents[path] = result
        return result
    }

    /// A fault of the file is its records' fault. One of the store ends the import.
    private func read(_ path: String, into store: Store?, adding batch: inout [NewFile]) throws
        -> Result<FileSource.Content?, Misspelling>
    {
        if let known = state.with({ $0.contents[path] }), case .failure = known { return known }
        do {
            let source = try folder.open(path)
            guard let store else { return .success(try source.read(limit: sizeLimit) { _ in }) }
            let file = try NewFile(reading: source, into: store)
            batch.append(file)
            return .success(file.content)
        } catch let fault as Misspelling {
            return .failure(fault)
        } catch let error as TidemarkError where error.code == .invalidData {
            return .failure(Misspelling("was not read. \(error.message)"))
        }
    }

    private func note(_ result: Result<FileSource.Content?, Misspelling>, of path: String) throws {
        let expected = state.with { state in
            state.contents[path] = result
            return state.exported[path]
        }
        guard let expected else { return }
        guard try result.mapError({ Self.error($0, of: path) }).get()?.hash == expected else {
            throw Self.error(
                Misspelling("has changed since it was exported. Put it back, or remove its folder."), of: path)
        }
    }

    /// The import's own commit makes this durable.
    private static func commit(_ batch: [NewFile], to store: Store) throws {
        try store.write(isDurable: false) { transaction in
            for file in batch {
                try file.commit(in: transaction)
                try transaction.files.claim(file.content.hash)
            }
        }
    }

    private static func error(_ fault: Misspelling, of path: String) -> TidemarkError {
        TidemarkError(.invalidData, "The file '\(path.printable())' \(fault.reason) Nothing was imported.")
    }
}
