import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkProtocol
import TidemarkStore

/// The next pending objects that fit a budget, at least one, sorted by key as the hub wants them.
struct PushPage {
    /// The objects, in the order of the store.
    let objects: [PendingObject]
    /// For each object of the message, its index in `objects`.
    let order: [Int]
    /// The objects as the message has them.
    let encoded: Bytes
    /// The indexes in the message of the objects that are only sent again.
    private(set) var carried: IndexRanges = IndexRanges()
    /// Whether it ended before the pending objects did.
    let isFull: Bool

    /// Reads the page. An object that no message could carry is left out, and noted in `unsent`.
    init(
        from snapshot: Snapshot, after cursor: PendingCursor, through: Int, budget: Int, for hub: Capabilities,
        unsent: inout UnsentObjects,
        where isWanted: (PendingObject) throws -> Bool
    ) throws {
        let maxObjects = try snapshot.scope().rights.hasRole ? Wire.maxObjectsOfARole : Wire.maxPushedObjects
        var page: [PendingObject] = []
        var size = 0
        let leavesOutCompanions = try !hub.contains(.companions) && snapshot.mayHaveCompanions()
        try snapshot.scanPending(after: cursor, through: through) { pending in
            guard try isWanted(pending) else { return true }
            if leavesOutCompanions, try ObjectState(decoding: pending.encodedCells).cells.contains(where: \.holdsAdds) {
                unsent.addNeedingLaterHub(pending.key)
            }
            guard let object = leavesOutCompanions ? try pending.withoutCompanions() : pending else { return true }
            guard try Self.isWithinLimits(object) else {
                unsent.add(object.key, because: PushOutcome(.tooLarge))
                return true
            }
            size += object.encodedCells.count + object.key.entity.count + object.key.id.count
            guard page.isEmpty || size <= budget else { return false }
            page.append(object)
            return page.count < maxObjects
        }
        isFull = size > budget || page.count == maxObjects
        objects = page
        order = page.map(\.key).sortedIndexes()
        var bytes = [UInt8](capacity: size + 4 * page.count)
        for index in order {
            bytes.append(object: page[index].key, encodedState: page[index].encodedCells)
        }
        encoded = Bytes(bytes)
        for (number, index) in order.enumerated() where page[index].isCarried { carried.append(number) }
    }

    private static func isWithinLimits(_ object: PendingObject) throws -> Bool {
        guard object.encodedCells.count <= Wire.objectBytes else { return false }
        // An encoded state starts with the number of its cells.
        var reader = ByteReader(object.encodedCells.unsafelyBorrowed)
        return try reader.varint() <= EncodedState.maxCells
    }
}
