import TidemarkBase
import TidemarkModel
import TidemarkStore

/// Lets through the changes of the objects that meet a condition, and tells when one no longer does.
///
/// It remembers which objects meet it, up to a bound. Where it cannot know whether one did, it reports that one as gone, which is
/// harmless to a watcher that never had it.
package struct FeedCondition: Sendable {
    /// What a watcher should hear of an event.
    enum Verdict {
        case report, reportAsUnmatched, skip
    }

    private static let maxRemembered: Int = 10_000

    private let entity: String
    private let text: String
    /// The change at which `matching` was first found. Of an earlier event it says nothing.
    private let startingChange: Int
    /// The hashes of the ids that meet it, or nil once there are too many.
    private var matching: Set<UInt64>?

    /// It throws if the condition cannot be parsed.
    init(_ text: String, entities: [String], in snapshot: Snapshot) throws {
        guard entities.count == 1 else {
            throw TidemarkError(.usage, "A condition is about one entity. Name exactly one.")
        }
        entity = entities[0]
        self.text = text
        startingChange = snapshot.lastChange
        var ids: Set<UInt64> = []
        try snapshot.scanKeys(snapshot.query(of: entity, where: text, sort: nil, limit: Self.maxRemembered + 1)) {
            ids.insert($0.id.fingerprint)
        }
        matching = ids.count > Self.maxRemembered ? nil : ids
    }

    /// The condition under a snapshot's model. Its names were checked at the start, and no object need have them now.
    func query(in snapshot: Snapshot) throws -> Query {
        var query = Query(entityName: Bytes(entity), in: snapshot.model)
        query.condition = try ConditionParser.condition(text, for: query) { entity, name in
            try name == "id" ? snapshot.undeclaredNames(of: entity, wanted: name) : [name.string]
        }
        return query
    }

    mutating func judge(_ event: FeedEvent, by query: Query, in snapshot: Snapshot) throws -> Verdict {
        let id = event.id.key.id
        if event.kind != .delete, try snapshot.selects(id, query) {
            matching?.insert(id.fingerprint)
            if matching?.count ?? 0 > Self.maxRemembered { matching = nil }
            return .report
        }
        let wasMatching = matching?.remove(id.fingerprint) != nil
        let isUnknown = (matching == nil || event.cursor.read <= startingChange) && event.kind != .insert
        guard wasMatching || isUnknown else { return .skip }
        return event.kind == .delete ? .report : .reportAsUnmatched
    }
}
