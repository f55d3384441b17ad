import Tidemark

/// What an import did, in objects, nested ones included.
public struct ImportReport: Equatable, Sendable {
    /// Objects that are new.
    public internal(set) var inserted: Int = 0
    /// Objects of which a property changed.
    public internal(set) var updated: Int = 0
    /// Objects that were as the input says already.
    public internal(set) var unchanged: Int = 0
    /// Objects that were pruned, with those that cascaded from them.
    public internal(set) var deleted: Int = 0
    /// How many objects of each entity were inserted, updated or unchanged.
    public internal(set) var entities: [String: Int] = [:]
    /// Records that were left out.
    public internal(set) var rejected: Int = 0
    /// The place and cause of the first hundred of those. `ImportOptions.onRejection` hears of all.
    public internal(set) var rejections: [String] = []
    /// What a person should know about how the input was read.
    public internal(set) var notices: [String] = []

    /// The report as `--json` and the socket give it.
    package var json: JSONValue {
        [
            "inserted": JSONValue(inserted), "updated": JSONValue(updated),
            "unchanged": JSONValue(unchanged),
            "deleted": JSONValue(deleted), "rejected": JSONValue(rejected),
            "entities": JSONValue(members: entities.sorted { $0.key < $1.key }.map { ($0.key, JSONValue($0.value)) }),
            "rejections": JSONValue(rejections.map { JSONValue($0) }),
            "notices": JSONValue(notices.map { JSONValue($0) }),
        ]
    }

    /// The counts as one line, such as "3 inserted, 0 updated, 1 unchanged".
    package var summary: String {
        var text = "\(inserted.grouped) inserted, \(updated.grouped) updated"
        text += ", \(unchanged.grouped) unchanged"
        if deleted > 0 { text += ", \(deleted.grouped) deleted" }
        if rejected > 0 { text += ", \(rejected.grouped) rejected" }
        return text
    }
}
