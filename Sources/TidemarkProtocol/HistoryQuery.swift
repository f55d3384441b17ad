import TidemarkBase
import TidemarkMerge

/// What a replica asks of its hub's history. The answer is a `LogPage`.
package struct HistoryQuery: Sendable {
    package enum Subject: Sendable {
        /// The entries that the filters leave, the newest first.
        case entries
        /// The changes of the pushes that the filters leave, the oldest first.
        case changes
        /// The changes of the entry with this number, the oldest first.
        case entry(Int)
        /// The changes of one object, the newest first.
        case object(ObjectKey)
    }

    /// A moment by the hub's clock.
    package enum Time: Sendable {
        case at(Instant)
        case ago(seconds: Int)

        package func instant(now: Instant) -> Instant {
            switch self {
            case .at(let instant): instant
            case .ago(let seconds): Instant(microseconds: now.microseconds - min(seconds, 1 << 40) * 1_000_000)
            }
        }
    }

    package let subject: Subject
    /// The name of a token.
    package var author: String?
    package var since: Time?
    package var until: Time?
    /// The `next` of the page before.
    package var resumeAt: Int?

    package init(_ subject: Subject) { self.subject = subject }

    func write(to header: inout HeaderWriter) {
        switch subject {
        case .entries: break
        case .changes: header.add("changes", true)
        case .entry(let number): header.add("number", number: number)
        case .object(let key): header.add("object", [JSONValue(key.entity.string), JSONValue(key.id.string)])
        }
        if let author { header.add("by", JSONValue(author)) }
        for (name, time) in [("after", since), ("before", until)] {
            switch time {
            case .at(let instant): header.add(name, ["at": JSONValue(instant.microseconds)])
            case .ago(let seconds): header.add(name, ["ago": JSONValue(seconds)])
            case nil: break
            }
        }
        header.add("resume", number: resumeAt)
    }

    init(from header: Header) throws(Wire.Fault) {
        if let key = try header.optional("object", Self.key) {
            subject = .object(key)
        } else if let number = try header.optional("number", \.natural) {
            subject = .entry(number)
        } else {
            subject = try header.flag("changes") ? .changes : .entries
        }
        // PostgreSQL takes no zero byte in a text.
        author = try header.optional("by") { $0.string.flatMap { $0.utf8.contains(0) ? nil : $0 } }
        since = try header.optional("after", Self.time)
        until = try header.optional("before", Self.time)
        resumeAt = try header.optional("resume", \.natural)
    }

    private static func key(in json: JSONValue) -> ObjectKey? {
        guard let pair = json.all(\.string), pair.count == 2 else { return nil }
        let key = ObjectKey(entity: Bytes(pair[0]), id: Bytes(pair[1]))
        return key.isWithinLimits ? key : nil
    }

    private static func time(in json: JSONValue) -> Time? {
        json["at"]?.instant.map(Time.at) ?? json["ago"]?.natural.map(Time.ago)
    }
}
