import Tidemark

/// How to read an import's input.
public struct ImportOptions: Sendable {
    /// The entity of the records. Without it, that is the file's name, or the name of the array that holds them.
    public var entity: String?
    /// The fields whose values are a record's id. Without them, that is `id`, else `id` or `_id` in any case.
    public var key: [String]
    /// Whether a record without an id is named by its content, so that importing it again makes no duplicate.
    public var hashesIDs: Bool
    /// Called now and then, on the importing thread, with the share of the input that has been read.
    public var progress: (@Sendable (Double) -> Void)?

    /// Options with these settings.
    public init(entity: String? = nil, key: [String] = [], hashesIDs: Bool = false) {
        self.entity = entity
        self.key = key
        self.hashesIDs = hashesIDs
    }
}

/// What an import did, in objects.
public struct ImportReport: Equatable, Sendable {
    /// Objects that are new.
    public internal(set) var inserted: Int = 0
    /// Objects of which a property changed.
    public internal(set) var updated: Int = 0
    /// Objects that were as the input says already.
    public internal(set) var unchanged: Int = 0
    /// Objects that were deleted.
    public internal(set) var deleted: Int = 0
    /// Records that were left out.
    public internal(set) var rejected: Int = 0
    /// What a person should know about how the input was read.
    public internal(set) var notices: [String] = []

    package var json: JSONValue {
        [
            "inserted": JSONValue(inserted), "updated": JSONValue(updated), "unchanged": JSONValue(unchanged),
            "deleted": JSONValue(deleted), "rejected": JSONValue(rejected),
            "notices": JSONValue(notices.map { JSONValue($0) }),
        ]
    }
}
