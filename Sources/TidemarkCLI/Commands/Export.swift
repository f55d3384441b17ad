import Tidemark
import TidemarkImport

extension Command {
    static let export: Command = Command(
        name: "export", summary: "Print objects, one a line, sorted by entity and id.", operands: "[ENTITY...]",
        operandCount: 0...Int.max, details: "Equal stores print equal bytes, and 'tidemark import' reads them back.",
        examples: ["tidemark export > everything.jsonl", "tidemark export expenses"]
    ) { invocation in
        try invocation.withContext { context in
            try context.read { snapshot in try invocation.operands.compactMap { try snapshot.remark(onEntity: $0) } }
                .forEach(Console.notice)
            try context.exportLines(entities: invocation.operands, to: Console.write)
        }
    }
}
