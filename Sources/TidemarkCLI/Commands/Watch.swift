import Dispatch
import Tidemark

extension Command {
    static let watch: Command = Command(
        name: "watch", summary: "Print a JSON line for each change, as it commits.", operands: "[ENTITY...]",
        operandCount: 0...Int.max,
        options: [.json], details: "A reader that falls behind gets each object's latest change.",
        examples: ["tidemark watch expenses"]
    ) { invocation in
        let container = try invocation.container()
        let commits = DispatchSemaphore(value: 0)
        let subscription = container.store.subscribe { commits.signal() }
        defer { extendLifetime(subscription) }
        try container.newBackgroundContext().performAndWait { context in
            var cursor = FeedCursor(after: try context.read(\.lastChange))
            try invocation.noteUnknown(entities: invocation.operands, in: context)
            while true {
                // Printed after the read has ended, so that a slow reader does not keep the write-ahead log from emptying.
                let (lines, isLevel) = try context.read { snapshot in
                    (
                        try snapshot.changeLines(after: &cursor, of: invocation.operands),
                        cursor.read >= snapshot.lastChange
                    )
                }
                try Console.write(lines)
                if isLevel { commits.wait() }
            }
        }
    }
}

extension Snapshot {
    /// The next changes of these entities, or of all, one a line.
    fileprivate func changeLines(after cursor: inout FeedCursor, of entities: [String]) throws -> Bytes {
        let wanted = Set(entities.flatMap { model?.entity(named: Bytes($0))?.family.map(\.name) ?? [$0] })
        var lines: [UInt8] = []
        for entry in try changes(after: &cursor, limit: 200) where entities.isEmpty || wanted.contains(entry.id.entity)
        {
            let values = entry.kind == .delete ? nil : try values(of: entry.id)
            let line: JSONValue = [
                "change": JSONValue(entry.kind.rawValue), "entity": JSONValue(entry.id.entity),
                "id": JSONValue(entry.id.id),
                "values": JSONValue(canonical: values ?? .null),
            ]
            lines += line.json + [0x0A]
        }
        return Bytes(lines)
    }
}
