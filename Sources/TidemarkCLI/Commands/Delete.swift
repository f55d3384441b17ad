import Tidemark

extension Command {
    static let delete: Command = Command(
        name: "delete", summary: "Delete objects by the model's rules, all or none.", operands: "ENTITY ID...",
        operandCount: 2...Int.max,
        options: [.erase], examples: ["tidemark delete expenses e1 e2", "tidemark delete expenses e1 --erase"]
    ) { invocation in
        let ids = invocation.operands.dropFirst().map { ObjectID(entity: invocation.operands[0], id: $0) }
        try invocation.withContext { context in
            if try invocation.isSet(.erase) { return _ = try context.erase(ids) }
            try ids.map(context.requiredObject).forEach(context.delete)
            try context.save()
        }
    }
}

extension Option {
    fileprivate static let erase: Option = Option(
        "erase", nil, "Also remove their values from the files, here and wherever it syncs.")
}
