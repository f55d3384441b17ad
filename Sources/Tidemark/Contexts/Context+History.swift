/// A place in a store's history. It can be kept across processes and restarts.
public struct HistoryToken: Hashable, Codable, Sendable {
    let known: Int
    let read: Int

    /// Before the first change.
    public static let start: HistoryToken = HistoryToken(known: 0, read: 0)
}

/// An object's latest change.
public struct HistoryChange: Equatable, Sendable {
    /// What happened to the object, as seen from the token.
    public enum Kind: String, Sendable {
        case insert, update, delete
    }

    /// What happened to the object.
    public let kind: Kind
    /// The object.
    public let objectID: ObjectID
    /// The `author` of the context that saved it; `import` or `sync` where those have none.
    public let author: String?
}

extension Context {
    /// The token that the store's history has come to.
    public func currentHistoryToken() throws -> HistoryToken {
        try read { HistoryToken(known: $0.lastChange, read: $0.lastChange) }
    }

    /// Each object's latest saved change since a token, oldest first, and the token to go on from. Fewer than `limit`
    /// changes means that there are no more. An object that came and went in between is reported as deleted.
    public func history(since token: HistoryToken = .start, limit: Int = 10_000) throws -> (
        changes: [HistoryChange], token: HistoryToken
    ) {
        try read { snapshot in
            guard token.read <= snapshot.lastChange else {
                throw TidemarkError(
                    .usage,
                    "The history token is ahead of this store, which was restored or is another. Begin again from .start."
                )
            }
            var (cursor, changes) = (FeedCursor(known: token.known, read: token.read), [HistoryChange]())
            while changes.count < limit, cursor.read < snapshot.lastChange {
                changes += try snapshot.changes(after: &cursor, limit: min(limit - changes.count, 2000)).map {
                    HistoryChange(
                        kind: HistoryChange.Kind(rawValue: $0.kind.rawValue) ?? .update, objectID: $0.id,
                        author: $0.author)
                }
            }
            return (changes, HistoryToken(known: cursor.known, read: cursor.read))
        }
    }
}
