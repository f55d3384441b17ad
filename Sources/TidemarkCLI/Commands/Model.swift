import FoundationEssentials
import Tidemark
import TidemarkOS

extension Command {
    static let modelApply: Command = Command(
        name: "model apply", summary: "Give the store a model: types, checks and relationships.", operands: "FILE",
        operandCount: 1...1,
        options: [.dryRun],
        details: "Running processes follow at their next transaction. Models do not sync: apply it on each device.",
        examples: ["tidemark model apply Config/expenses.model.json"]
    ) { invocation in
        let model = try Model(contentsOf: URL(filePath: invocation.operands[0]), named: invocation.operands[0])
        let (isDry, summary) = (
            try invocation.isSet(.dryRun), model.entities.count.counting("entity", plural: "entities")
        )
        guard !isDry || !Path.isMissing(invocation.storePath) else {
            return try Console.print("The model is sound, and has \(summary).")
        }
        struct Rehearsal: Error {}
        var lines: [String] = []
        do {
            try invocation.container(creating: true).store.write { transaction in
                let differences = (transaction.model?.differences(to: model) ?? []).map { "  " + $0 }
                lines =
                    try transaction.adopt(model)
                    ? ["\(isDry ? "Would apply" : "Applied") a model of \(summary)."] + differences
                    : ["The store has this model already."]
                if isDry { throw Rehearsal() }
            }
        } catch is Rehearsal {}
        try Console.print(lines.joined(separator: "\n"))
    }

    static let modelShow: Command = Command(
        name: "model show", summary: "Print the store's model as a model file.", options: [.json],
        examples: ["tidemark model show > model.json"]
    ) { invocation in
        guard let model = try invocation.container().model else {
            throw TidemarkError(.notFound, "The store has no model. Give it one with 'tidemark model apply FILE'.")
        }
        try Console.write(Bytes(model.json + "\n"))
    }
}

extension Option {
    static let dryRun: Option = Option("dry-run", nil, "Say what would happen, and change nothing.")
}
