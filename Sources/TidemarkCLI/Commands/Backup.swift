import Tidemark

extension Command {
    static let backup: Command = Command(
        name: "backup", summary: "Write a consistent copy of the store, while it is in use.",
        operands: "FILE", operandCount: 1...1,
        options: [.replace],
        details: """
            The copy is a store. Put in place of a lost one, it just syncs. It holds no token.
            To undo a mistake on every device:
            tidemark export --store FILE | tidemark import -
            """,
        examples: ["tidemark backup monday.db"]
    ) { invocation in
        try invocation.container().store.backUp(
            to: invocation.operands[0], replacing: invocation.isSet(.replace))
        Console.notice("Wrote \(invocation.operands[0]).")
    }
}

extension Option {
    static let replace: Option = Option("force", nil, "Replace the file if it exists.")
}
