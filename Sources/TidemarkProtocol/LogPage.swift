import TidemarkBase

/// One page of a hub's history: a list of entries, or the description of the reply's objects, which are then changes.
package struct LogPage: Sendable {
    /// All that one device sent in one round.
    package struct Entry: Equatable, Sendable {
        package let number: Int
        /// The name of the device's token, or nil on a hub that asks for none.
        package let author: String?
        /// By the hub's clock. In a page of changes, it is the time of their own push.
        package let time: Instant
        /// How many objects it changed, and how many of those it only sent again. A page of changes does not say.
        package let objects: Int
        package let carried: Int

        package init(number: Int, author: String?, time: Instant, objects: Int = 0, carried: Int = 0) {
            self.number = number
            self.author = author
            self.time = time
            self.objects = objects
            self.carried = carried
        }
    }

    /// What one object of the reply is. A change comes as the cells that it wrote and, if any, those that it replaced.
    package struct Half: Sendable {
        /// Twice the position of the change, and one more for the cells that it replaced.
        package let slot: Int
        /// Its index in `entries`.
        package let entry: Int
        package let isCarried: Bool

        package var position: Int { slot / 2 }
        package var isReplaced: Bool { !slot.isMultiple(of: 2) }

        package init(slot: Int, entry: Int, isCarried: Bool) {
            self.slot = slot
            self.entry = entry
            self.isCarried = isCarried
        }
    }

    /// These keep a header within its limit.
    package static let maxEntries: Int = 500
    package static let maxHalves: Int = 20_000

    package var entries: [Entry] = []
    package var halves: [Half] = []
    /// Where the next page begins, or nil if this is the last.
    package var next: Int?
    /// For how many days the hub keeps its history.
    package var days: Int?

    package init() {}

    func write(to header: inout HeaderWriter) {
        header.add(
            "entries",
            list: entries.map { entry in
                [
                    JSONValue(entry.number), JSONValue(orNull: entry.author), JSONValue(entry.time.microseconds),
                    JSONValue(entry.objects), JSONValue(entry.carried),
                ]
            })
        header.add("halves", numbers: halves.flatMap { [$0.slot, 2 * $0.entry + ($0.isCarried ? 1 : 0)] })
        header.add("next", number: next)
        header.add("days", number: days)
    }

    init(from header: Header) throws(Wire.Fault) {
        entries = try header.list("entries", Self.entry)
        let numbers = try header.list("halves", \.natural)
        for index in stride(from: 1, to: numbers.count, by: 2) {
            let half = Half(
                slot: numbers[index - 1], entry: numbers[index] / 2, isCarried: !numbers[index].isMultiple(of: 2))
            guard half.entry < entries.count else { throw .malformed("a change names an entry that is not there") }
            halves.append(half)
        }
        next = try header.optional("next", \.natural)
        days = try header.optional("days", \.natural)
    }

    private static func entry(in json: JSONValue) -> Entry? {
        guard let parts = json.elements, parts.count >= 5, let number = parts[0].natural, let time = parts[2].instant,
            let objects = parts[3].natural, let carried = parts[4].natural
        else { return nil }
        return Entry(number: number, author: parts[1].string, time: time, objects: objects, carried: carried)
    }
}
