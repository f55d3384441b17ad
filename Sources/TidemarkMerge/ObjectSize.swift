import TidemarkBase

/// How much room an object takes in a message, with the marks that deleting and erasing it may still add.
///
/// A hub refuses a state that is past `Limits.objectBytes` or `EncodedState.maxCells`. An object whose size `fits` is
/// within both, and stays so when it is deleted.
package struct ObjectSize {
    private static let markCount: Int = 3
    private static let stampBytes: Int = 16
    /// The marks with their stamps, and the two counts of a state.
    private static let reservedBytes: Int = 128

    /// How many properties and members an object may have.
    package static let maxValues: Int = EncodedState.maxCells - markCount

    package private(set) var cells: Int = ObjectSize.markCount
    package private(set) var bytes: Int = ObjectSize.reservedBytes

    package init(of state: ObjectState) {
        for cell in state.cells where !cell.isMark {
            cells += 1
            bytes += Self.bytes(of: cell)
        }
        // Counting the distinct stamps is slow, and matters only near the limit.
        let isFarFromLimit = bytes + cells * 2 * Self.stampBytes <= Limits.objectBytes
        let stamps = isFarFromLimit ? cells : Set(state.cells.lazy.filter { !$0.isMark }.map(\.stamp)).count
        bytes += stamps * Self.stampBytes + cells * Self.varintBytes(stamps + Self.markCount)
    }

    package var fits: Bool { bytes <= Limits.objectBytes && cells <= EncodedState.maxCells }

    /// Whether it is past a limit, and further past it than `earlier` was.
    package func exceedsLimit(comparedWith earlier: @autoclosure () -> ObjectSize) -> Bool {
        guard !fits else { return false }
        let earlier = earlier()
        return bytes > max(Limits.objectBytes, earlier.bytes) || cells > max(EncodedState.maxCells, earlier.cells)
    }

    private static func bytes(of cell: Cell) -> Int {
        varintBytes(cell.name.count) + cell.name.count + varintBytes(cell.value.count) + cell.value.count
    }

    private static func varintBytes(_ number: Int) -> Int { (Int.bitWidth - (number | 1).leadingZeroBitCount + 6) / 7 }

    /// Takes back pending cells of a merged state until it fits, and returns them. Each gives way to the hub's cell.
    ///
    /// Two devices can each add what fits, and together make an object that the hub would refuse for ever. The cells
    /// that add the most go first, so that as few as possible do.
    package static func takeBackPendingCells(of state: inout ObjectState, toFitWith hub: ObjectState) -> [LostWrite] {
        guard state.hasPendingCells else { return [] }
        var size = ObjectSize(of: state)
        guard !size.fits else { return [] }
        let floor = state.floor
        func hubCell(_ name: Bytes) -> Cell? {
            hub[name].flatMap { cell in floor.map { cell.stamp > $0 ? cell : nil } ?? cell }
        }
        func growth(_ cell: Cell) -> Int { bytes(of: cell) - (hubCell(cell.name).map(bytes) ?? 0) }
        let candidates = state.cells.filter { $0.pending != nil && !$0.isMark && !$0.isCompanion }.map {
            (cell: $0, growth: growth($0))
        }
        var lost: [LostWrite] = []
        for (cell, growth) in candidates.sorted(by: { $0.growth > $1.growth }) where growth > 0 && !size.fits {
            let replacement = hubCell(cell.name)
            guard replacement == nil || size.bytes > Limits.objectBytes else { continue }
            size.bytes -= growth
            if replacement == nil { size.cells -= 1 }
            let absent = Cell(name: cell.name, value: .null, stamp: hub.greatestStamp)
            lost.append(LostWrite(kind: .overwritten, kept: replacement ?? absent, discarded: cell))
        }
        let names = Set(lost.map(\.discarded.name))
        state.cells = state.cells.compactMap { names.contains($0.name) ? hubCell($0.name) : $0 }
        return lost
    }
}
