import Tidemark
import TidemarkBase
import TidemarkOS
import TidemarkStore

extension Command {
    static let pending: Command = Command(
        name: "pending", summary: "List the objects with changes that the hub has not taken.", options: [.json],
        details: "It gives the unsent values, and the hub's reason for each object that it has refused.",
        examples: ["tidemark pending"]
    ) { invocation in
        let isJSON = try invocation.isSet(.json)
        let hasEntries = Locked(false)
        try invocation.container().store.stream(to: Console.write) { snapshot, emit in
            try snapshot.scanPendingChanges { change in
                let isFirst = !hasEntries.with { exchange(&$0, with: true) }
                try emit(isJSON ? Bytes((isFirst ? "[" : ",") + change.json.description) : Console.line(change.text))
                return true
            }
        }
        if isJSON {
            try Console.print(hasEntries.current ? "]" : "[]")
        } else if !hasEntries.current {
            Console.notice("Nothing is pending.")
        }
    }

    static let pendingDiscard: Command = Command(
        name: "pending discard", summary: "Give up unsent changes.", operands: "[ENTITY ID]", operandCount: 0...2,
        options: [.refused],
        details: "After the next sync, each of those objects is as the hub has it, or gone.",
        examples: ["tidemark pending discard Sale 1", "tidemark pending discard --refused"]
    ) { invocation in
        let isAllRefused = try invocation.isSet(.refused)
        guard invocation.operands.count == (isAllRefused ? 0 : 2) else {
            throw TidemarkError(.usage, "Name one object with ENTITY ID, or give --refused alone.")
        }
        let container = try invocation.container()
        var count = 1
        if isAllRefused {
            count = try container.discardRefusedChanges()
        } else {
            try container.discardPendingChanges(
                of: ObjectID(entity: invocation.operands[0], id: invocation.operands[1]))
        }
        guard count > 0 else { return Console.notice("The hub has refused no change that was made on this device.") }
        try Console.print("Gave up the changes of \(count.counting("object")). They show until the next sync.")
    }
}

extension Option {
    fileprivate static let refused: Option = Option("refused", nil, "Give up every change that the hub has refused.")
}

extension PendingChange {
    fileprivate var text: String {
        let change = isDeleted ? "deleted" : values.description.excerpt
        let line = "\(objectID)  \(oldestWrite.rfc3339)  \(change)"
        return refusal.map { "\(line)\n  Refused: \($0)" } ?? line
    }
}
