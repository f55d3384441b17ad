import Tidemark
import TidemarkBase
import TidemarkProtocol
import TidemarkRoles
import TidemarkSync

extension Command {
    static let log: Command = Command(
        name: "log", summary: "List what devices have sent to the hub, the newest first.",
        options: [.author, .since, .until] + Option.syncing + [.json],
        details:
            "An entry is all that one device sent in one round of sync, such as an import. 'undo' takes its number.",
        examples: ["tidemark log", "tidemark log --by till-7 --since 2h"]
    ) { invocation in
        var query = HistoryQuery(.entries)
        query.author = invocation[.author]
        query.since = try invocation.time(.since)
        query.until = try invocation.time(.until)
        var list = ListPrinter(isJSON: try invocation.isSet(.json))
        var days = 0
        try invocation.singleSync().history().pages(of: query) { page in
            days = page.contents.days ?? 0
            for entry in page.contents.entries { try list.print(json: entry.json, text: entry.text) }
        }
        try list.finish(orNotice: "There is no such entry. \(retentionNotice(days: days))")
    }

    static let history: Command = Command(
        name: "history", summary: "Show how one object has changed on the hub, the newest change first.",
        operands: "ENTITY ID", operandCount: 2...2, options: Option.syncing + [.json],
        examples: ["tidemark history Product tea"]
    ) { invocation in
        let id = ObjectID(entity: invocation.operands[0], id: invocation.operands[1])
        var list = ListPrinter(isJSON: try invocation.isSet(.json))
        let days = try invocation.singleSync().history().changes(of: id) {
            try list.print(json: $0.json, text: $0.text)
        }
        try list.finish(orNotice: "The hub has no change of \(id). \(retentionNotice(days: days))")
    }
}

private func retentionNotice(days: Int) -> String {
    days == 0 ? "The hub keeps no history." : "The hub keeps its history for \(days.counting("day"))."
}

extension Option {
    static let author: Option = Option("by", "NAME", "Only what the device with this token's name has sent.")
    static let since: Option = Option("since", "TIME", "Only from this time on: RFC 3339, or an age such as 2h.")
    static let until: Option = Option("until", "TIME", "Only up to this time.")
}

extension Invocation {
    func singleSync() throws -> SingleSync {
        try SingleSync(store: container().store, configuration: syncConfiguration())
    }

    /// An age is measured by the hub's clock, as the history is.
    func time(_ option: Option) throws -> HistoryQuery.Time? {
        try parsed(option, as: "a time such as 2026-03-01T09:30:00Z, or an age such as 30min, 2h or 7d") { text in
            Age(text).map { .ago(seconds: $0.seconds) } ?? Instant(iso8601: Bytes(text.trimmed)).map { .at($0) }
        }
    }
}

extension LogPage.Entry {
    fileprivate var heading: String { "\(number)  \(time.wholeSeconds.rfc3339)  \(author?.excerpt ?? "(no token)")" }

    fileprivate var text: String {
        "\(heading)  \(objects.counting("object"))" + (carried == 0 ? "" : ", \(carried.grouped) carried")
    }
}

extension RecordedChange {
    /// A heading, and a line for each property.
    fileprivate var text: String {
        let written = values.members ?? []
        let before = Dictionary((replaced.members ?? []).map { ($0.name, $0.value) }) { first, _ in first }
        var lines = ["\(entry.heading)  \(kind.rawValue)"]
        for (name, value) in written {
            guard let old = before[name], old != value else {
                lines.append("    \(name.excerpt): \(value.description.excerpt)")
                continue
            }
            let (from, to) = Excerpts.ofDifference(between: old, and: value) ?? (old.description, value.description)
            lines.append("    \(name.excerpt): \(from) → \(to)")
        }
        let writtenNames = Set(written.map(\.name))
        for (name, old) in before.sorted(by: { $0.key < $1.key }) where !writtenNames.contains(name) {
            lines.append("    \(name.excerpt): \(old.description.excerpt) → nothing")
        }
        return lines.joined(separator: "\n")
    }
}
