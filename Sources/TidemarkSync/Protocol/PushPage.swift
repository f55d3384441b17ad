import Tidemark
import TidemarkProtocol

/// The next pending objects that fit a budget, at least one, sorted by key as the hub wants them.
struct PushPage {
    let objects: [PendingObject]
    let encoded: Bytes

    init(from snapshot: Snapshot, after cursor: PendingCursor, through: Int, budget: Int, leftovers: inout Leftovers)
        throws
    {
        var page: [(object: PendingObject, state: Bytes)] = []
        var size = 0
        try snapshot.scanPending(after: cursor, through: through) { object in
            let state = object.cells.encoded
            guard state.count <= Wire.objectBytes, object.cells.cells.count <= ObjectState.mostCells else {
                leftovers.leave(object.key)
                return true
            }
            size += state.count + object.key.entity.count + object.key.id.count
            guard page.isEmpty || size <= budget else { return false }
            page.append((object, state))
            return page.count < Wire.mostPushedObjects
        }
        page.sort { $0.object.key < $1.object.key }
        var bytes: [UInt8] = []
        for (object, state) in page { bytes.append(object: object.key, encodedState: state) }
        (objects, encoded) = (page.map(\.object), Bytes(bytes))
    }
}

/// What a round could not send, although it exchanged all else.
struct Leftovers {
    private static let mostNamed: Int = 5

    /// Why the hub takes no pushes.
    var refusal: SyncFault?
    private var tooLarge: Set<ObjectKey> = []
    private var hasMore: Bool = false

    mutating func leave(_ key: ObjectKey) {
        if tooLarge.count < Self.mostNamed {
            tooLarge.insert(key.detached())
        } else if !tooLarge.contains(key) {
            hasMore = true
        }
    }

    var fault: SyncFault? {
        guard refusal == nil, !tooLarge.isEmpty else { return refusal }
        let names = tooLarge.sorted().map(\.description).joined(separator: ", ") + (hasMore ? " and more" : "")
        return SyncFault(
            .blocking,
            "Too large to send: \(names). Everything else syncs. Raise the body limit of the proxy before the hub, "
                + "or make the object smaller; the hub itself takes \(Wire.objectBytes >> 20) MiB.")
    }
}
