/// An object in a context, read and written by property name.
public final class ManagedObject {
    /// What names this object.
    public let objectID: ObjectID
    /// Whether it has been deleted in its context.
    public internal(set) var isDeleted: Bool = false
    /// Whether it was made in its context and is not yet saved.
    public internal(set) var isInserted: Bool = false

    private weak var context: Context?
    /// What the store had, or nil for a fault.
    var fetched: [Field]?
    var edits: [Bytes: Bytes] = [:]

    init(_ id: ObjectID, in context: Context) {
        objectID = id
        self.context = context
    }

    deinit { context?.forget(objectID) }

    /// All its properties as a JSON object, sorted by name.
    public func values() throws -> JSONValue {
        context?.mergeCommits()
        if fetched == nil { fetched = try context?.store.read { try $0.values(of: objectID.key)?.jsonFields() } }
        let stored = (fetched ?? []).filter { edits[$0.name] == nil }
        let fields = stored + edits.map { Field(name: $0.key, value: $0.value) }
        return JSONValue(canonical: Bytes(jsonObject: fields.sorted { $0.name < $1.name }))
    }

    /// The value of a property, or null if it has none.
    public func value(forKey name: String) throws -> JSONValue { try values()[name] ?? .null }

    /// Sets a property at the next save.
    public func setValue(_ value: JSONValue, forKey name: String) {
        edits[Bytes(name)] = value.json
        context?.noteChange(of: self)
    }
}
