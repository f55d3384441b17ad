import FoundationEssentials
import Tidemark
import TidemarkImport
import TidemarkOS

extension Command {
    static let importJSON: Command = Command(
        name: "import", summary: "Import JSON or CSV, all files in one transaction.",
        operands: "[FILE...|-]",
        operandCount: 0...Int.max,
        options: Option.shapes + Option.importing + [.filesToImport, .dryRun, .diff, .json],
        details: """
            It takes CSV, TSV, an array, JSON Lines, an object of arrays, one object, an export, and the JSON of Django, JSON:API,
            GeoJSON, MongoDB, DynamoDB and Elasticsearch's bulk API, also in gzip, zstd, xz, bzip2 or zip.
            An absent property is left alone, null clears it, and an equal value writes nothing.
            """,
        examples: [
            "tidemark import expenses.json",
            "tidemark import prices.csv --entity Product --dry-run --diff",
            "tidemark import - --entity users --key email < users.jsonl",
            "tidemark import dump.json --at /messages --keyed --dry-run",
        ]
    ) { invocation in
        var options = try invocation.importOptions()
        options.filesFolder = invocation[.filesToImport].map { URL(filePath: $0) }
        let folder = Path.folder(of: invocation.storePath)
        let sources = try invocation.sources(spoolFolder: Path.isWritable(folder) ? folder : nil)
        let bar = ProgressBar("Importing")
        options.progress = bar?.show
        options.onRejection = { line in
            bar?.clear()
            Console.notice("Skipped \(line)")
        }
        let differences = try DifferencePrinter(for: invocation, isDryRun: options.isDryRun)
        if let differences {
            options.onDifference = { difference in
                bar?.clear()
                try differences.print(difference)
            }
        }
        let report = try invocation.withContainer(isDryRun: options.isDryRun) {
            [options] container in
            defer { bar?.clear() }
            return try container.newBackgroundContext().performAndWait { context in
                try context.importJSON(sources, options: options)
            }
        }
        report.notices.forEach(Console.notice)
        if options.isDryRun { Console.notice("This was a dry run, so nothing was written.") }
        if let differences, try invocation.isSet(.json) {
            try differences.finish(with: report.json)
        } else if try invocation.isSet(.json) {
            try Console.print(json: report.json)
        } else {
            try Console.print(report.summary)
        }
    }
}

extension Option {
    /// Where the records are and what names them.
    static let shapes: [Option] = [
        Option("entity", "NAME", "The records' entity, in place of the file's name."),
        Option("format", "json|csv|tsv", "What the input is, if its extension does not say."),
        Option("encoding", "NAME", "Its encoding, such as windows-1252, unless it is UTF-8 or UTF-16."),
        Option("at", "POINTER", "Where the records are, such as /data/items or '/rows/*/doc'."),
        Option("keyed", nil, "Take each member or element, with its name or position as the id."),
        Option("columns", nil, "Take an object of columns, as pandas writes it."),
        Option("unwrap", "FIELD", "Lift the members of this field beside the others."),
        Option("key", "FIELD[,FIELD]", "The fields that identify a record, in place of 'id', such as meta.ref."),
    ]

    static let diff: Option = Option("diff", nil, "With --dry-run, show each value that would change, old beside new.")

    fileprivate static let filesToImport: Option = Option(
        "files", "DIR", "Take a 'file' attribute as a path under this folder, and store that file.")

    fileprivate static let importing: [Option] = [
        Option("hash-id", nil, "Name records that have no id by their content."),
        Option("seed", nil, "Write only what is absent; it loses to every real write and delete."),
        Option("prune", nil, "Delete the objects of the top-level entities that the input lacks."),
        Option("force", nil, "Let --prune delete more than half of an entity."),
        Option(
            "unknown", "keep|ignore|reject", "What to do with fields that the model lacks (keep)."),
        Option("skip-invalid", nil, "Leave invalid records out, name each, and import the rest."),
    ]
}

extension Invocation {
    /// The options that the flags ask for. A flag that this command lacks counts as absent.
    func importOptions() throws -> ImportOptions {
        try ImportOptions(
            value: { self[Option($0, "", "")] }, isSet: { try isSet(Option($0, nil, "")) })
    }

    /// The files that the operands name, or standard input.
    func sources(spoolFolder: String?) throws -> [ByteSource] {
        guard !operands.isEmpty || !File.standardInput.isTerminal else {
            throw TidemarkError(.usage, "Name a file, or pipe one in.")
        }
        let paths = operands.isEmpty ? ["-"] : operands
        return try paths.map { path in
            guard path == "-" else { return try ByteSource(path: path, spoolFolder: spoolFolder) }
            return try ByteSource(
                file: .standardInput, name: "standard input", spoolFolder: spoolFolder)
        }
    }
}
