import Tidemark
import TidemarkImport
import TidemarkOS

extension Command {
    static let importJSON: Command = Command(
        name: "import", summary: "Import JSON, all files in one transaction.", operands: "[FILE...|-]",
        operandCount: 0...Int.max, options: [.entity, .key, .hashID, .json],
        details: """
            It takes an array, JSON Lines, an object of arrays, one object, or an export. An absent property is left
            alone, null clears it, and an equal value writes nothing.
            """,
        examples: ["tidemark import expenses.json", "tidemark import - --entity users --key email < users.jsonl"]
    ) { invocation in
        let paths = invocation.operands.isEmpty ? ["-"] : invocation.operands
        guard !invocation.operands.isEmpty || !File.standardInput.isTerminal else {
            throw TidemarkError(.usage, "Name a file to import, or pipe JSON in.")
        }
        var options = ImportOptions(
            entity: invocation[.entity],
            key: invocation[.key]?.split(separator: ",", omittingEmptySubsequences: false).map(String.init) ?? [],
            hashesIDs: try invocation.isSet(.hashID))
        // A pipe is spooled beside the store if it can be, since /tmp is often memory.
        let folder = Path.folder(of: invocation.storePath)
        let spoolFolder = Path.isWritable(folder) ? folder : nil
        let sources = try paths.map { path in
            try path == "-"
                ? ByteSource(file: .standardInput, name: "standard input", spoolFolder: spoolFolder)
                : ByteSource(path: path, spoolFolder: spoolFolder)
        }
        let bar = ProgressBar("Importing")
        options.progress = bar?.show
        let report = try invocation.withContext(creating: true) { [options] context in
            defer { bar?.clear() }
            return try context.importJSON(sources, options: options)
        }
        report.notices.forEach(Console.notice)
        if try invocation.isSet(.json) { return try Console.print(json: report.json) }
        try Console.print(
            "\(report.inserted.grouped) inserted, \(report.updated.grouped) updated, \(report.unchanged.grouped) unchanged"
        )
    }
}

extension Option {
    fileprivate static let entity: Option = Option(
        "entity", "NAME", "The records' entity, in place of the file's name.")
    fileprivate static let key: Option = Option(
        "key", "FIELD[,FIELD]", "The fields that identify a record, in place of 'id'.")
    fileprivate static let hashID: Option = Option("hash-id", nil, "Name records that have no id by their content.")
}
