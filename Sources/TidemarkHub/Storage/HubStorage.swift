import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// Where a hub keeps spaces and tokens. It knows nothing of cells: a state is bytes.
///
/// Any thread may call it, and several processes may share one database. `StorageContractTests` holds both
/// implementations to the guarantees below.
package protocol HubStorage: Sendable {
    /// Lends a view of the space as of one commit. A space that nobody has written is empty.
    func read<Result>(space: String, _ body: (any SpaceReader) throws -> Result) throws -> Result
    /// Lends the space to one writer at a time, so that positions follow commit order. A write that is not durable
    /// on return may be lost in a crash, whole, unless a durable one follows.
    func write<Result>(space: String, isDurable: Bool, _ body: (any SpaceWriter) throws -> Result) throws -> Result
    /// From now on tells `observer` what any hub process or command has committed.
    func observe(_ observer: @escaping @Sendable (HubEvent) -> Void)

    /// Throws if the database is in a state in which it takes no pushes, as far as that shows without writing.
    func checkWritable() throws
    /// Writes some bytes as a push does, and takes them out again before it commits.
    func tryWriting(_ bytes: Bytes) throws

    /// Returns false if the name is taken.
    func addToken(_ grant: Grant) throws -> Bool
    func grant(forHash hash: Bytes) throws -> Grant?
    func grant(named name: String) throws -> Grant?
    /// Returns every grant, sorted by name.
    func grants() throws -> [Grant]
    /// Replaces what the token with this grant's hash allows, and returns false if there is no such token.
    func updateToken(_ grant: Grant) throws -> Bool
    /// Makes the token useless and its name free. Returns false if there is no such token.
    func revokeToken(named name: String) throws -> Bool
    /// What a token allowed, if it is among those that were revoked last.
    func revokedGrant(forHash hash: Bytes) throws -> Grant?

    /// Returns false if the hub has as many live ones as it takes. It forgets the oldest of those that have ended.
    func addInvitation(_ invitation: Invitation) throws -> Bool
    /// Returns every invitation, the oldest first.
    func invitations() throws -> [Invitation]
    func invitationHashes() throws -> [Bytes]
    /// The tokens that it has given stay.
    func revokeInvitation(hash: Bytes, at now: Instant) throws
    /// Registers the applicant's token under a name that is free, and counts one use, or throws a `HubRefusal`. However
    /// many processes are asked at once, no invitation gives more than its uses, and no token takes two.
    func redeem(_ applicant: Applicant, at now: Instant) throws -> Redemption

    /// Remembers the hash of a cookie that was given out, and forgets those that ended before `now`. Times are Unix seconds.
    func addSession(hash: Bytes, endingAt end: Int, now: Int) throws
    /// Whether a cookie with this hash was given out. The caller checks whether it has ended.
    func hasSession(hash: Bytes) throws -> Bool

    /// Adds to what is known of the fleet, which need not survive a crash. Traffic from before `oldestMinute` goes.
    func record(_ contacts: [Bytes: Contact], _ traffic: [Traffic], oldestMinute: Int) throws
    /// Returns all that is known of the fleet.
    func fleet() throws -> FleetRecords

    /// Writes a consistent copy, which is an SQLite hub.
    func backUp(to path: String, replacing: Bool) throws
    /// What messages call it. It holds no password.
    var name: String { get }
    /// Whether this process holds the database for a write.
    var isWriting: Bool { get }
    /// Called before the process exits.
    func close()
}

extension HubStorage {
    /// A write that is durable on return.
    package func write<Result>(space: String, _ body: (any SpaceWriter) throws -> Result) throws -> Result {
        try write(space: space, isDurable: true, body)
    }
}

/// A token with what is known of its device.
package struct TokenRecord {
    /// How many revoked tokens a hub remembers.
    static let maxRevoked: Int = 1000

    package let grant: Grant
    /// The latest, if it has ever called.
    package var contact: Contact?
    /// They are parsed only for the fleet, since every request reads its token.
    let storedDetails: Bytes?
    package let revoked: Instant?

    var details: DeviceDetails { DeviceDetails(stored: storedDetails) }
}

/// Every token, revoked ones included, the position of each space's head, and the recent traffic.
package typealias FleetRecords = (devices: [TokenRecord], heads: [String: Int], traffic: [Traffic])

/// What a storage tells its observers.
package enum HubEvent: Equatable, Sendable {
    case commit(space: String, head: Checkpoint)
    /// A token was revoked or changed, or a space has new rules.
    case accessChanged
    /// Events may have been missed.
    case gap
}

/// What a device said, and how it fared, when it last called.
package struct Contact: Equatable, Sendable {
    package var time: Instant
    /// The position up to which it has pulled.
    package var cursor: Int?
    /// The length of its conflict list.
    package var conflicts: Int?
    /// Its clock minus the hub's.
    package var clockOffsetSeconds: Int?
    /// Why it was refused, or says that it is blocked. An empty text says that all is well; nil says nothing.
    package var refusal: String?
    var news: DeviceNews = DeviceNews()

    package init(time: Instant) { self.time = time }

    /// Returns the later contact, completed with what only this one says.
    func updated(by later: Contact) -> Contact {
        var contact = later
        contact.cursor = later.cursor ?? cursor
        contact.conflicts = later.conflicts ?? conflicts
        contact.clockOffsetSeconds = later.clockOffsetSeconds ?? clockOffsetSeconds
        contact.refusal = later.refusal ?? refusal
        contact.news = news.followed(by: later.news)
        return contact
    }
}

/// The requests for one space in one minute.
package struct Traffic: Equatable, Sendable {
    package let space: String
    /// The minutes since 1970.
    package let minute: Int
    package var pushes: Int
    package var pulls: Int

    package init(space: String, minute: Int, pushes: Int, pulls: Int) {
        self.space = space
        self.minute = minute
        self.pushes = pushes
        self.pulls = pulls
    }
}

/// One state of an object, at its position in the space's order.
package struct Version {
    package let key: ObjectKey
    package let position: Int
    package let state: Bytes
    /// Whether it is what a forced push took from the state at this position. It stays in the order, so that the pusher
    /// meets it even if its reply is lost.
    package let isDisplaced: Bool

    package init(key: ObjectKey, position: Int, state: Bytes, isDisplaced: Bool = false) {
        self.key = key
        self.position = position
        self.state = state
        self.isDisplaced = isDisplaced
    }
}

/// A version as a lookup or a scan finds it. Only a small state comes along, so that whoever wants a large one can first
/// make room for it.
package struct VersionEntry {
    /// The largest states that come along. A lookup holds many entries at once, and a scan few.
    static let bytesInLookup: Int = 8192
    static let bytesInScan: Int = 1 << 20

    package let position: Int
    /// The bytes of its state.
    package let size: Int
    package let isDisplaced: Bool
    /// Its state, or nil if that is too large to come along. `SpaceReader.state(of:)` gets either.
    let smallState: Bytes?
}

/// One space as of one commit. It is valid only inside the closure that it is lent to.
package protocol SpaceReader {
    var name: String { get }
    /// The checkpoint of the space's latest commit.
    var head: Checkpoint { get }
    /// The text that `SpaceRules` reads, or nil if the space has no rules.
    var storedRules: Bytes? { get }
    /// Whether the database has the tables of a history and of files. One of release 1 that cannot be upgraded has not.
    var hasHistory: Bool { get }
    /// The way to the space's `ScopeIndex` and its history.
    var tables: SpaceTables { get }
    /// The token of the first commit at or after a position between the start and the head.
    func tokenOfCommit(from position: Int) throws -> UInt64?
    /// Visits the versions in a range of positions, in order, while `visit` returns true.
    func scanEntries(
        _ positions: ClosedRange<Int>, skippingDisplaced: Bool, _ visit: (ObjectKey, VersionEntry) throws -> Bool
    ) throws
    /// For each key, its versions in order. The last is the current one.
    func entries(of keys: [ObjectKey]) throws -> [[VersionEntry]]
    /// The versions at those of some positions that have one.
    func versions(at positions: [Int]) throws -> [Int: (key: ObjectKey, entry: VersionEntry)]
    /// The state of the version at a position, if there is one.
    func state(at position: Int) throws -> Bytes?

    /// The room for files on the database's disk, as far as a hub can see that.
    func room() throws -> DiskRoom
}

extension SpaceReader {
    /// Visits the current and the displaced versions in a range of positions, in order, while `visit` returns true.
    package func scan(_ positions: ClosedRange<Int>, _ visit: (Version) throws -> Bool) throws {
        try scanEntries(positions, skippingDisplaced: false) { key, entry in
            try visit(
                Version(key: key, position: entry.position, state: state(of: entry), isDisplaced: entry.isDisplaced))
        }
    }

    /// Returns an entry's state, and reads it if it did not come along.
    func state(of entry: VersionEntry) throws -> Bytes {
        if let state = try entry.smallState ?? state(at: entry.position) { return state }
        throw TidemarkError(.store, "The hub's index names a version that is not there. Restore the hub from a backup.")
    }

    /// The token of the commit that holds this position, if there is one.
    func token(at position: Int) throws -> UInt64? {
        guard position <= head.position else { return nil }
        guard position > 0 else { return Checkpoint.start.token }
        return try position == head.position ? head.token : tokenOfCommit(from: position)
    }
}

/// One space inside a write, which commits whole or not at all. `head` stays as it was at the start.
package protocol SpaceWriter: SpaceReader {
    /// Replaces the rules, for which the space must have been indexed, and tells the observers.
    func setRules(_ text: Bytes) throws
    /// Removes the displaced versions among those at some positions, and returns whether there were any.
    func removeDisplaced(at positions: [Int]) throws -> Bool
    /// Removes the versions at some positions, then adds versions.
    func replace(_ positions: [Int], with versions: [Version]) throws
    /// Says that what this write removes should also leave the storage's logs.
    func noteErasure()
    /// Records the commit that holds the positions after the present head, up to this one.
    func advance(to head: Checkpoint) throws
}
