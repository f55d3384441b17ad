import TidemarkBase
import TidemarkModel

/// What has been edited in an object. Every ``ManagedObject`` has these members, which are in a protocol so that they can take its
/// own key paths, and so that a class may use the names for something else.
public protocol ChangeReporting: AnyObject {}

extension ChangeReporting where Self: ManagedObject {
    /// By name, the properties that differ from their committed values, as ``ManagedObject/value(forKey:)`` gives them.
    public func changedValues() throws -> [String: JSONValue] {
        objectContext?.tracker.uncheckedLists.checkAll()
        guard let edits else { return [:] }
        let slots = isNew ? (entity?.columns.map(\.slot) ?? []) : edits.slots + edits.adds.keys
        let names = (slots + edits.lists.keys).map { property($0).name } + edits.undeclared.keys.map(\.string)
        let committed = try committedValues(forKeys: names)
        var changed: [String: JSONValue] = [:]
        for name in names {
            let value = try value(forKey: name)
            if value != committed[name] ?? .null { changed[name] = value }
        }
        return changed
    }

    /// By name, the values that it had when it was last read or saved. A new object has none. Without names, it gives all.
    public func committedValues(forKeys names: [String]? = nil) throws -> [String: JSONValue] {
        try load()
        guard !isNew else { return [:] }
        let row = edits?.original ?? rowAsItIs
        var values: [String: Bytes] = [:]
        for field in try row.extra?.jsonFields() ?? [] { values[field.name.string] = field.value }
        for property in entity?.properties ?? [] where names?.contains(property.name) ?? true {
            values[property.name] =
                try property.isMany
                ? Bytes(jsonArray: savedMemberKeys(of: property).map(\.id.jsonString))
                : property.columnType.json(of: row.columns[property.slot])
        }
        return values.filter { names?.contains($0.key) ?? true }.mapValues(JSONValue.init(canonical:))
    }

    /// The value that an attribute had when the object was last read or saved, or nil if the object is new.
    public func committedValue<Value>(of attribute: KeyPath<Self, Value>) throws -> Value? {
        let names = try Probe.names(of: attribute)
        guard names.count == 1, let property = entity?.property(named: Bytes(names[0])), property.type != nil else {
            throw TidemarkError(.usage, "\(Probe.title(of: attribute)) is no attribute. Use committedValues(forKeys:).")
        }
        try load()
        guard !isNew else { return nil }
        return AttributeCodec<Value>.known?.decode((edits?.original ?? rowAsItIs).columns[property.slot])
    }
}
