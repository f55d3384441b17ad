import Tidemark
import TidemarkOS

extension Command {
    static let compact: Command = Command(
        name: "compact", summary: "Erase old tombstones and return the space.", options: [.olderThan, .json],
        details: """
            A deleted object keeps its values until then, in case something still needs it. The erasure syncs, and only
            the model says what is needed, so run this where the store has the model that the other devices have.
            """,
        examples: ["tidemark compact", "tidemark compact --older-than 7"]
    ) { invocation in
        let days = try invocation.parsed(.olderThan, as: "a number of days from 0") {
            Double($0).flatMap { $0 >= 0 ? $0 : nil }
        }
        func size() -> Int {
            ["", "-wal"].reduce(0) { $0 + (Path.status(of: Path.resolved(invocation.storePath) + $1)?.st_size ?? 0) }
        }
        let (container, before) = (try invocation.container(), size())
        let erased = try days.map(container.compact) ?? container.compact()
        let freed = max(before - size(), 0)
        if try invocation.isSet(.json) {
            return try Console.print(json: ["erased": JSONValue(erased), "freedBytes": JSONValue(freed)])
        }
        try Console.print("\(erased.counting("tombstone")) erased, \((freed >> 10).grouped) KiB freed")
    }
}

extension Option {
    fileprivate static let olderThan: Option = Option(
        "older-than", "DAYS", "Keep the tombstones younger than this (30).", isSetting: true)
}
