import Tidemark
import TidemarkImport

extension Command {
    static let export: Command = Command(
        name: "export", summary: "Print objects, one a line, sorted by entity and id.", operands: "[ENTITY...]",
        operandCount: 0...Int.max, details: "Equal stores print equal bytes, and 'tidemark import' reads them back.",
        examples: ["tidemark export > everything.jsonl", "tidemark export expenses"]
    ) { invocation in
        try invocation.withContext { context in
            let present = try context.store.read { try $0.counts().map(\.entity.string) }
            for name in invocation.operands where !present.contains(name) {
                Console.notice("The store has no objects of \(name.quoted).\(name.suggestion(among: present))")
            }
            try context.exportLines(entities: invocation.operands, to: Console.write)
        }
    }
}
