import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// The claims that the rows of a batch make in one-to-ones, taken a stretch of rows at a time.
///
/// The partners of a stretch are looked up before its rows are inserted, and paired afterwards. Both go in the order of the partners'
/// ids, which touches each part of their indexes once. No other write may come in between.
struct BatchClaims {
    /// It borrows from the batch.
    private struct Claim {
        /// The claimant's place in the batch's order.
        let position: Int
        let claimant: Bytes
        let link: Link
        /// The entity of the partner, once that is known to be free.
        var partnerEntity: Entity?

        /// Rivals come to lie side by side, the first one first.
        static func isBefore(_ left: Claim, _ right: Claim) -> Bool {
            let order = left.link.target.compare(right.link.target)
            if order != 0 { return order < 0 }
            return (left.link.relationship.slot, left.position) < (right.link.relationship.slot, right.position)
        }

        func isRival(of other: Claim) -> Bool {
            link.relationship === other.link.relationship && link.target == other.link.target
        }
    }

    private static let maxClaims: Int = 32_768
    /// A stretch may be this many times as long as the last came to be, which bounds the lookups that are made in vain.
    private static let growth: Int = 8

    private let patcher: PartnerPatcher
    private let batch: RowBatch
    private let order: [Int]
    /// Positions whose rows are of one entity, and claim only free partners.
    private var stretch: Range<Int> = 0..<0
    private var entityName: Bytes = ""
    private var claims: [Claim] = []
    private var nextLength: Int = 1

    init(of batch: RowBatch, in order: [Int], rows: RowWriter) {
        patcher = PartnerPatcher(rows: rows)
        self.batch = batch
        self.order = order
    }

    /// The position up to which rows of this shape's entity may be inserted. All before `start` must have been written.
    mutating func endOfFreeRows(from start: Int, like shape: RowShape) throws -> Int {
        if stretch.contains(start) { return stretch.upperBound }
        try endStretch(at: start)
        guard shape.entity?.relationships.contains(where: \.isOneToOne) == true else { return order.count }
        entityName = shape.entityName
        stretch = try start..<findPartners(before: gatherClaims(from: start))
        if stretch.isEmpty { nextLength = 1 }
        return stretch.upperBound
    }

    /// Pairs the rows before this position, which have been inserted, and forgets what it has found out about later ones.
    mutating func endStretch(at end: Int) throws {
        guard !stretch.isEmpty else { return }
        for claim in claims where claim.position < end {
            guard let entity = claim.partnerEntity else { continue }
            try patcher.pair(ObjectKey(entity: entityName, id: claim.claimant), by: claim.link, withTargetIn: entity)
        }
        nextLength = max((end - stretch.lowerBound) * Self.growth, 1)
        stretch = end..<end
    }

    /// Lists the claims of the entity's next rows, and returns the position after those rows.
    private mutating func gatherClaims(from start: Int) -> Int {
        claims.removeAll(keepingCapacity: true)
        let end = min(start + nextLength, order.count)
        for position in start..<end {
            let entry = batch.entries[order[position]]
            guard claims.count < Self.maxClaims, let shape = entry.shape?.takeUnretainedValue(),
                shape.entityName == entityName
            else { return position }
            batch.prefetch(order, after: position)
            for (relationship, index) in shape.links where relationship.isOneToOne {
                guard let partner = entry.values[index].text, let id = entry.values[RowValue.id].text else { continue }
                claims.append(Claim(position: position, claimant: id, link: Link(relationship, to: partner)))
            }
        }
        return end
    }

    /// Looks up the partners. Returns the position of the first row whose partner is not free, or else `limit`.
    private mutating func findPartners(before limit: Int) throws -> Int {
        claims.sort(by: Claim.isBefore)
        var end = limit
        for index in claims.indices where claims[index].position < end {
            let hasEarlierRival = index > 0 && claims[index].isRival(of: claims[index - 1])
            let entity = try hasEarlierRival ? nil : patcher.entity(ofFreeTargetOf: claims[index].link)
            claims[index].partnerEntity = entity
            if entity == nil { end = claims[index].position }
        }
        return end
    }
}
