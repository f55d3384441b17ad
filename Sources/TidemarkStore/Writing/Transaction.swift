import TidemarkCore
import TidemarkSQLite

/// The one write path. Saves, imports and pulls all end in `store(_:showsOtherwise:)` or `storeIfNew(_:)`.
package final class Transaction: Snapshot {
    /// The number of the latest change before this transaction.
    package private(set) var startingChange: Int = 0
    /// Whether anyone who watches the store should hear of the commit.
    var isNews: Bool = false
    /// The clock, read once.
    let now: Instant
    private let authorName: String?
    private var authorNumber: Int?
    private var countChanges: [Int: Int] = [:]
    /// Whether the last object was new. Runs are long, so this guess saves a lookup for most objects.
    private var expectsNew: Bool = false

    init(on connection: Connection, author: String?, now: Instant) throws {
        self.now = now
        authorName = author
        try super.init(on: connection)
        startingChange = lastChange
    }

    /// The stamp for a local write to an object in this state.
    func stamp(over state: ObjectState) -> Stamp {
        Stamp(time: UInt64(clamping: now.microseconds), replica: replica).raised(above: state.greatestStamp)
    }

    /// Stores `fresh()` and returns nil if the store has nothing under `key`; else returns what it has.
    func loadOrCreate(_ key: ObjectKey, fresh: () throws -> ObjectState) throws -> StoredObject? {
        if expectsNew, try storeIfNew(StoredObject(key: key, state: fresh())) { return nil }
        let existing = try load(key)
        expectsNew = existing == nil
        if existing == nil { try store(StoredObject(key: key, state: fresh())) }
        return existing
    }

    /// Writes an object that was loaded in this transaction, or is known to be new.
    func store(_ object: StoredObject, showsOtherwise: Bool = true) throws {
        if object.change != 0 { try looseTable.remove(change: object.change) }
        guard try storeIfNew(object, showsOtherwise: showsOtherwise) else {
            throw connection.damaged("\(object.key) has two rows")
        }
        if object.change != 0, let floor = object.state.floor { try forgetConflicts(of: object.key, through: floor) }
    }

    private func storeIfNew(_ given: StoredObject, showsOtherwise: Bool = true) throws -> Bool {
        var object = given
        object.standing =
            switch object.state.existence {
            case .live: .plain
            case .deleted, .erased: .deleted
            case .unknown: .unborn
            }
        object.change = lastChange + 1
        let flips = object.standing.isVisible != given.standing.isVisible
        if flips { object.flippedAt = object.change }
        if flips || showsOtherwise && object.standing.isVisible {
            object.shownAt = object.change
            object.author = try author()
        }
        object.pendingSince = object.state.hasPendingCells ? object.pendingSince ?? now.microseconds / 1_000_000 : nil
        guard try looseTable.insert(object) else { return false }
        lastChange += 1
        if flips {
            countChanges[try entities.number(of: object.key.entity), default: 0] += object.standing.isVisible ? 1 : -1
        }
        return true
    }

    func finish() throws {
        guard lastChange != startingChange else { return }
        isNews = true
        for (entity, difference) in countChanges {
            try connection["UPDATE tm_entities SET visible = visible + ? WHERE number = ?"]
                .run([.integer(difference), .integer(entity)])
        }
        try connection["UPDATE tm_state SET last_change = ?"].run([.integer(lastChange)])
    }

    private func author() throws -> Int {
        let number = try authorNumber ?? authorName.map { try authors.number(of: Bytes($0)) } ?? 0
        authorNumber = number
        return number
    }
}
