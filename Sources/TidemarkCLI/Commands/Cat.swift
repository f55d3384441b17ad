import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkStore
import TidemarkSync

extension Command {
    static let cat: Command = Command(
        name: "cat", summary: "Write the bytes of a property's file to stdout.",
        operands: "ENTITY ID PROPERTY", operandCount: 3...3, options: Option.syncing + Option.fetching + [.via],
        details: "It fetches the file if the store lacks it, and exits 3 with the reason if it cannot.",
        examples: ["tidemark cat Sale 7 receipt > receipt.jpg"]
    ) { invocation in
        var configuration = try invocation.syncConfiguration()
        configuration.sideHubs = try invocation.sideHubs(takingFlags: false)
        if invocation.isGivenAsFlag(.via), let missing = configuration.sideHubs.first(where: \.isMissingFile) {
            throw TidemarkError(
                .hub, "There is no hub at \(missing.address.printable()). Plug the stick in, or check the path.")
        }
        configuration.sideHubs.removeAll(where: \.isMissingFile)
        let container = try invocation.container()
        let place = invocation.placeOfFile
        let hasFetched = try FilePrinter(of: FileService(container).file(at: place), configuration: configuration).run()
        if hasFetched { try configuration.tidyFiles(of: container.store) }
    }
}

/// Writes one file to stdout. It fetches one that is missing, or that turns out to be damaged.
private struct FilePrinter {
    private let file: StoredFile
    private let fetch: FileFetch

    init(of file: StoredFile, configuration: SyncConfiguration) throws {
        self.file = file
        fetch = try FileFetch(file, configuration: configuration)
    }

    /// Returns whether it had to fetch the file.
    func run() throws -> Bool {
        var hasFetched = try fetchIfMissing()
        file.noteUse()
        // Raw bytes could give commands to a terminal.
        let isForTerminal = File.standardOutput.isTerminal
        var offset = 0
        while offset < file.reference.size {
            let chunk: Bytes
            do {
                chunk = try file.chunk(from: offset)
            } catch {
                guard !hasFetched, try fetchIfMissing() else { throw error }
                hasFetched = true
                continue
            }
            try Console.write(isForTerminal ? Bytes(chunk.string.printable(keepingLines: true)) : chunk)
            offset += chunk.count
        }
        return hasFetched
    }

    private func fetchIfMissing() throws -> Bool {
        try ProgressBar.showing("Fetching") { try fetch.run(onProgress: $0) }
    }
}
