import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// The next objects of an outbox that fit a budget, at least one, each with its whole state.
struct SidePage {
    /// Decoded objects take several times their bytes.
    private static let maxObjects: Int = 5000

    /// Sorted by key, as the hub wants them.
    private(set) var objects: [StoredObject] = []
    /// The keys under which the store has nothing any more.
    private(set) var vanished: [ObjectKey] = []
    /// Those that no message could carry.
    private(set) var tooLarge: [ObjectKey] = []
    private(set) var encoded: Bytes = ""
    /// The indexes of the objects whose latest write is another device's.
    private(set) var carried: IndexRanges = IndexRanges()
    /// Nil if the outbox had nothing more.
    private(set) var end: Outbox.Place?
    /// The store's latest change when it was read.
    let readAt: Int

    init(of outbox: Outbox, in snapshot: Snapshot, after place: Outbox.Place, budget: Int) throws {
        readAt = snapshot.lastChange
        let hasDiscards = try !snapshot.discardedKeys(limit: 1).isEmpty
        var found: [(object: StoredObject, state: Bytes)] = []
        var size = 0
        try outbox.scan(after: place) { item in
            let object = item.object
            let state = object.state.encoded
            size += state.count + object.key.entity.count + object.key.id.count
            guard found.isEmpty || size <= budget else { return false }
            end = item.place
            if object.state.cells.isEmpty {
                vanished.append(object.key)
            } else if state.count > Wire.objectBytes {
                tooLarge.append(object.key)
            } else if try !hasDiscards || !snapshot.showsDiscardedChanges(of: object.key) {
                found.append((object, state))
            }
            return found.count + vanished.count < Self.maxObjects
        }
        var bytes: [UInt8] = []
        for index in found.map(\.object.key).sortedIndexes() {
            let (object, state) = found[index]
            if object.state.greatestStamp.replica != snapshot.replica { carried.append(objects.count) }
            bytes.append(object: object.key, encodedState: state)
            objects.append(object)
        }
        encoded = Bytes(bytes)
    }
}
