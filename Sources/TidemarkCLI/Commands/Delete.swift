import Tidemark

extension Command {
    static let delete: Command = Command(
        name: "delete", summary: "Delete objects, all or none.", operands: "ENTITY ID...", operandCount: 2...Int.max,
        examples: ["tidemark delete expenses e1 e2"]
    ) { invocation in
        let ids = invocation.operands.dropFirst().map { ObjectID(entity: invocation.operands[0], id: $0) }
        try invocation.withContext { context in
            try ids.map(context.requiredObject).forEach(context.delete)
            try context.save()
        }
    }
}
