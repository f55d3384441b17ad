import TidemarkBase

/// One change as a watcher gets it: what happened to which object, and where to resume after it.
package struct FeedEvent {
    /// Events of one store that have the same version have the same values.
    package struct Version: Hashable, Sendable {
        let change: Int
        let modelNumber: Int
    }

    package let kind: ChangeKind
    /// Whether a `delete` only says that the object has left this store's scope.
    package let isEvicted: Bool
    package let id: ObjectID
    package let version: Version
    /// Where a watcher that has had this event goes on.
    package let cursor: FeedCursor
}
