import TidemarkStore

/// A checkpoint in a store's history. It can be kept across processes and restarts.
public struct HistoryToken: Hashable, Codable, Sendable {
    /// Which history it belongs to, since a restored store begins a new one. Nil fits any.
    let history: String?
    /// The two halves of a `FeedCursor`. Programs keep tokens encoded, so these names must stay.
    let known: Int
    let read: Int

    /// Before the first change.
    public static let start: HistoryToken = HistoryToken(history: nil, known: 0, read: 0)
}

/// An object's latest change.
public struct HistoryChange: Equatable, Sendable {
    /// What happened to the object, as seen from the token.
    public let kind: ChangeKind
    /// Whether a `delete` only says that the object has left this device's scope. It then still exists elsewhere.
    public let isEvicted: Bool
    /// The object.
    public let objectID: ObjectID
    /// The `author` of the context that saved it; `import` or `sync` where those have none.
    public let author: String?
}

/// A stretch of a store's history.
public struct HistoryPage: Equatable, Sendable {
    /// Each object's latest change, oldest first.
    public let changes: [HistoryChange]
    /// Where to go on from.
    public let token: HistoryToken
}

extension HistoryToken {
    /// The token after the latest change of a snapshot.
    init(endOf snapshot: Snapshot) throws {
        let history = try snapshot.historyID().hexadecimal
        self.init(history: history, known: snapshot.lastChange, read: snapshot.lastChange)
    }
}

extension HistoryPage {
    private static let maxChangesPerRead: Int = 2000

    /// Reads at most `limit` changes after a token. Throws if the token is of another history.
    init(reading snapshot: Snapshot, since token: HistoryToken, limit: Int) throws {
        let history = try snapshot.historyID().hexadecimal
        let isSameHistory = token.history == nil || token.history == history
        guard isSameHistory, token.read <= snapshot.lastChange else {
            throw TidemarkError(
                .usage,
                "The history token is not of this store, which was restored or is another. "
                    + "Begin again from .start.")
        }
        var cursor = FeedCursor(known: token.known, read: token.read)
        var changes: [HistoryChange] = []
        while changes.count < limit, cursor.read < snapshot.lastChange {
            let count = min(limit - changes.count, Self.maxChangesPerRead)
            for entry in try snapshot.changes(after: &cursor, limit: count) {
                changes.append(
                    HistoryChange(
                        kind: entry.kind, isEvicted: entry.isEvicted, objectID: entry.id, author: entry.author))
            }
        }
        let next = HistoryToken(history: history, known: cursor.known, read: cursor.read)
        self.init(changes: changes, token: next)
    }
}
