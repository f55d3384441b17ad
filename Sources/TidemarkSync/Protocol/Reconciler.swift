import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// Finds the ranges in which a store and a hub differ, so that only those need to be pulled and pushed.
///
/// It compares digests a level at a time, and divides the ranges that differ until they are small. Each level is one pass over the
/// store, and each of its few requests one over the hub.
struct Reconciler {
    struct Question {
        let ranges: [String]
        let splitDigits: Int
    }

    /// What was found. It holds for the rows up to the store's `change`, and the versions up to the hub's `position`.
    struct Outcome {
        let differing: KeyRanges
        let change: Int
        let position: Int
        /// The hub's latest head on which it rests.
        let head: Checkpoint
    }

    /// With fewer objects than this, sending them all costs less than comparing.
    static let usualMinObjects: Int = 200

    private static let smallRangeObjects: Int = 32
    /// If the hub has this many times more versions than the store has objects, most must be pulled anyway.
    private static let maxHubToStoreRatio: Int = 50

    private(set) var outcome: Outcome?

    private let store: Store
    private let change: Int
    private let position: Int
    private var differing: KeyRanges = KeyRanges(digits: 0, prefixes: [0])
    private var unasked: ArraySlice<String> = [""]
    private var theirs: [UInt64: RangeDigest] = [:]

    /// Nil if comparing would not pay, since one side has far fewer objects than the other.
    init?(of store: Store, withHubAt head: Checkpoint, minObjects: Int) throws {
        let (count, lastChange) = try store.read { (try $0.rowCount(upTo: 4 * head.position + 1), $0.lastChange) }
        guard min(count, head.position) >= max(minObjects, 1), count <= 4 * head.position,
            head.position <= Self.maxHubToStoreRatio * count
        else { return nil }
        self.store = store
        change = lastChange
        position = head.position
    }

    private var splitDigits: Int { differing.prefixes.count << 8 <= RangeSelection.maxParts ? 2 : 1 }

    /// Nil once there is an outcome.
    var question: Question? {
        guard outcome == nil else { return nil }
        return Question(
            ranges: Array(unasked.prefix(RangeSelection.maxParts >> (4 * splitDigits))), splitDigits: splitDigits)
    }

    /// Takes the answer to `question`.
    mutating func take(_ reply: HubReply) throws {
        unasked = unasked.dropFirst(question?.ranges.count ?? 0)
        for (name, digest) in reply.digests {
            if let prefix = UInt64(name, radix: 16) { theirs[prefix] = digest }
        }
        guard unasked.isEmpty else { return }
        let digits = differing.digits + splitDigits
        let mine = try ownDigests(ofLength: digits)
        let parts = Set(mine.keys).union(theirs.keys).filter { mine[$0] != theirs[$0] }
        let objects = parts.reduce(0) { $0 + min(mine[$1]?.count ?? 0, theirs[$1]?.count ?? 0) }
        theirs = [:]
        if parts.count <= KeyRanges.maxCount { differing = KeyRanges(digits: digits, prefixes: parts) }
        let isWorthDividing = objects > Self.smallRangeObjects * parts.count
        let canBeDivided = parts.count << 4 <= KeyRanges.maxCount && digits + 2 <= KeyRanges.maxDigits
        if isWorthDividing, canBeDivided {
            unasked = differing.names[...]
        } else {
            outcome = Outcome(differing: differing, change: change, position: position, head: reply.head)
        }
    }

    private func ownDigests(ofLength digits: Int) throws -> [UInt64: RangeDigest] {
        var digests: [UInt64: RangeDigest] = [:]
        try store.read { snapshot in
            try snapshot.scanAll(where: { differing.digits == 0 || differing.contains($0) }) { object in
                let part = KeyRanges.prefix(of: KeyRanges.hash(of: object.key), digits: digits)
                digests[part, default: RangeDigest()].add(object.key, encodedState: object.state.encoded)
            }
        }
        return digests
    }
}

extension Reconciler.Outcome {
    /// Makes a pull leave out what is equal, if it starts among the versions that were compared.
    func narrow(_ pull: inout HubRequest) {
        guard pull.cursor < position else { return }
        pull.within = differing
        pull.until = min(pull.until ?? .max, position)
    }
}
