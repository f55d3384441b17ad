import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkStore

extension Command {
    static let attach: Command = Command(
        name: "attach", summary: "Store a file, and make a property of an object refer to it.",
        operands: "ENTITY ID PROPERTY FILE|-", operandCount: 4...4, options: [.mediaType, .fileName, .onlyIf, .json],
        details:
            "The object must exist. Sync sends the reference first, and then the bytes. Setting it to null detaches.",
        examples: [
            "tidemark attach Sale 7 receipt till.jpg", "tidemark attach Sale 7 receipt - --type image/jpeg < till.jpg",
        ]
    ) { invocation in
        let path = invocation.operands[3] == "-" ? nil : invocation.operands[3]
        guard path != nil || !File.standardInput.isTerminal else {
            throw TidemarkError(.usage, "Name a file, or pipe its bytes in.")
        }
        let isNamed = path.map { !$0.hasPrefix("/dev/std") && !$0.hasPrefix("/dev/fd/") } ?? false
        let label = try FileLabel(
            type: invocation[.mediaType], name: invocation[.fileName] ?? (isNamed ? path.map(Path.name) : nil))
        let source = try path.map(FileSource.init) ?? FileSource(.standardInput, named: "standard input")
        let service = FileService(try invocation.container())
        try service.checkAttaching(to: invocation.placeOfFile, label: label, if: invocation.precondition)
        let reference = try ProgressBar.showing("Attaching") { show in
            try service.attach(
                source, to: invocation.placeOfFile, label: label, if: invocation.precondition, onProgress: show
            ).reference
        }
        if let warning = try service.warning(about: reference) { Console.notice(warning) }
        if try invocation.isSet(.json) { try Console.print(json: reference.json) }
    }
}

extension Option {
    fileprivate static let mediaType: Option = Option(
        "type", "TYPE", "Its media type, in place of the one that its name's extension stands for.")
    fileprivate static let fileName: Option = Option(
        "name", "NAME", "What to call it, in place of the file's own name.")
}

extension Invocation {
    /// The operands `ENTITY ID PROPERTY`.
    var placeOfFile: FileService.Place {
        FileService.Place(ObjectID(entity: operands[0], id: operands[1]), property: operands[2])
    }
}
