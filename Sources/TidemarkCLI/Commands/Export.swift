import Tidemark

extension Command {
    static let export: Command = Command(
        name: "export", summary: "Print objects, one a line, sorted by entity and id.",
        operands: "[ENTITY...]", operandCount: 0...Int.max, options: [.exportedFiles],
        details: "Equal stores print equal bytes, and 'tidemark import' reads them back.",
        examples: ["tidemark export > everything.jsonl", "tidemark export expenses"]
    ) { invocation in
        let container = try invocation.containerOfObjects()
        let service = ObjectService(container)
        let files = try invocation[.exportedFiles].map { try FileExporter(of: container.store, into: $0) }
        try service.notices(aboutEntities: invocation.operands).forEach(Console.notice)
        try service.export(entities: invocation.operands) { piece in
            try Console.write(piece)
            try files?.add(piece)
        }
        if let files { Console.notice("Wrote \(files.count.counting("file")).") }
        try files?.finish()
    }
}

extension Option {
    fileprivate static let exportedFiles: Option = Option(
        "files", "DIR", "Also write the files that they refer to, each as DIR/HASH/NAME.")
}
