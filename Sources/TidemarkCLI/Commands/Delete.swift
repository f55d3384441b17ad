import Tidemark

extension Command {
    static let delete: Command = Command(
        name: "delete", summary: "Delete objects by the model's rules, all or none.",
        operands: "ENTITY ID...", operandCount: 2...Int.max, options: [.erase, .onlyIf],
        examples: ["tidemark delete expenses e1 e2", "tidemark delete expenses e1 --erase"]
    ) { invocation in
        let entity = invocation.operands[0]
        let ids = invocation.operands.dropFirst().map { ObjectID(entity: entity, id: $0) }
        let erases = try invocation.isSet(.erase)
        try invocation.service().delete(ids, erasing: erases, if: invocation.precondition)
    }
}

extension Option {
    fileprivate static let erase: Option = Option(
        "erase", nil, "Also remove their values from the files, here and wherever it syncs.")
}
