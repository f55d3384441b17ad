import TidemarkBase

/// A context's inserted objects, apart from the others since their keys may still change. Most are never looked up, so
/// they are entered in the table only when one is.
struct Drafts {
    private var byKey: [PresentKey: ManagedObject] = [:]
    private var unindexed: [ManagedObject] = []

    var isEmpty: Bool { byKey.isEmpty && unindexed.isEmpty }

    /// Of several objects with one key, the one that took it last.
    mutating func object(with key: PresentKey) -> ManagedObject? {
        for object in exchange(&unindexed, with: []) { byKey[object.key] = object }
        return byKey.isEmpty ? nil : byKey[key]
    }

    /// Adds an object under whatever key it has at the next lookup.
    mutating func add(_ object: ManagedObject) {
        if unindexed.last !== object { unindexed.append(object) }
    }

    /// Notes that an object's delete was taken back. A new object that had taken its key, and was deleted too, gives way.
    mutating func giveKey(backTo revived: ManagedObject) {
        guard object(with: revived.key)?.wasDeleted != false else { return }
        byKey[revived.key] = revived.isInserted ? revived : nil
    }

    /// Notes that an object has a new key.
    mutating func move(_ object: ManagedObject, from old: PresentKey) {
        if !byKey.isEmpty, byKey[old] === object { byKey[old] = nil }
        add(object)
    }
}
