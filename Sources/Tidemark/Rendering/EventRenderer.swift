import TidemarkBase
import TidemarkStore

/// Writes one event of the feed as JSON. The text comes in three parts, so that large values need not be copied.
///
/// It is valid only inside the closure that it is lent to.
package struct EventRenderer {
    /// Where the event came from, and so where its values are.
    enum Source {
        case store(Snapshot)
        case tail(FeedTail)
    }

    /// The last part of every event.
    package static let jsonAfterValues: Bytes = "}"

    package let event: FeedEvent
    let source: Source
    /// Whether the object no longer meets the watcher's condition. That is reported as a delete.
    package var isUnmatched: Bool = false

    /// The first part, which says what happened to which object.
    package var jsonBeforeValues: Bytes {
        var text: [UInt8] = [UInt8(ascii: "{")]
        text.append(jsonMember: "change", value: Bytes((isUnmatched ? .delete : event.kind).rawValue).jsonString)
        text.append(jsonMember: "entity", value: event.id.key.entity.jsonString)
        text.append(jsonMember: "id", value: event.id.key.id.jsonString)
        if event.isEvicted { text.append(jsonMember: "evicted", value: "true") }
        if isUnmatched { text.append(jsonMember: "unmatched", value: "true") }
        text.append(jsonMember: "values", value: "")
        return Bytes(text)
    }

    /// The middle part: the object's values, or null if it was deleted.
    package func values() throws -> Bytes {
        guard event.kind != .delete, !isUnmatched else { return .null }
        switch source {
        case .store(let snapshot): return try snapshot.values(of: event.id) ?? .null
        case .tail(let tail): return tail.values(of: event) ?? .null
        }
    }

    /// Appends all three parts.
    package func appendJSON(to text: inout [UInt8]) throws {
        text.append(bytes: jsonBeforeValues)
        text.append(bytes: try values())
        text.append(bytes: Self.jsonAfterValues)
    }
}
