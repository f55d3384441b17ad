import TidemarkBase
import TidemarkMerge

/// Which cells of a pending row are pending, and what each had seen. `docs/formats.md` gives the layout.
///
/// It is a column of its own, so that an acknowledgement need not decode a row.
package enum UnsentCells {
    private enum Tag: UInt8 {
        case acknowledged = 0
        case replacesNothing = 1
        case replacesACell = 2
    }

    /// The mask has a bit for each cell for the first of these, then for the second, and so on.
    private enum Flag: Int, CaseIterable {
        case isResend, countsAsEdit, nullsRevivedLink
    }

    /// The whole column, where every cell is only sent again.
    static let allResent: Bytes = Bytes(constant: 3)

    /// Nil when every cell is pending and replaces nothing, as after a first import.
    package static func pack(_ cells: [Cell]) -> Bytes? {
        guard !cells.allSatisfy({ $0.pending == Cell.Pending() }) else { return nil }
        var bytes = [UInt8](capacity: cells.count + 24)
        var mask: [UInt8] = []
        func set(_ flag: Flag, ofCellAt index: Int) {
            if mask.isEmpty { mask = [UInt8](repeating: 0, count: (Flag.allCases.count * cells.count + 7) / 8) }
            mask.setBit(flag.rawValue * cells.count + index)
        }
        for (index, cell) in cells.enumerated() {
            guard let pending = cell.pending else {
                bytes.append(Tag.acknowledged.rawValue)
                continue
            }
            if pending.replacedStamp == .lowest, pending.replacedValue == 0 {
                bytes.append(Tag.replacesNothing.rawValue)
            } else {
                bytes.append(Tag.replacesACell.rawValue)
                bytes.append(stamp: pending.replacedStamp)
                bytes.append(fixed: pending.replacedValue)
            }
            if pending.isResend { set(.isResend, ofCellAt: index) }
            if pending.countsAsEdit { set(.countsAsEdit, ofCellAt: index) }
            if pending.nullsRevivedLink { set(.nullsRevivedLink, ofCellAt: index) }
        }
        let erased = ObjectState(cells: cells)[CellName.floor]?.pending?.erased
        if !mask.isEmpty || erased != nil { bytes.append(sized: Bytes(mask)) }
        if let erased {
            bytes.append(erased.includesUnsentDelete ? 1 : 0)
            for fingerprint in erased.fingerprints.sorted() { bytes.append(fixed: fingerprint) }
        }
        return Bytes(bytes)
    }

    package static func unpack(_ bytes: Bytes?, into cells: inout [Cell]) throws(MalformedData) {
        guard let bytes, bytes != allResent else {
            let pending: Cell.Pending = bytes == nil ? Cell.Pending() : .resend
            for index in cells.indices { cells[index].pending = pending }
            return
        }
        var reader = ByteReader(bytes)
        for index in cells.indices { cells[index].pending = try readPending(from: &reader) }
        guard !reader.isAtEnd else { return }
        let mask = try reader.sized()
        for bit in 0..<min(Flag.allCases.count * cells.count, 8 * mask.count) where mask.hasBit(bit) {
            let index = bit % cells.count
            switch Flag.allCases[bit / cells.count] {
            case .isResend: cells[index].pending?.isResend = true
            case .countsAsEdit: cells[index].pending?.countsAsEdit = true
            case .nullsRevivedLink: cells[index].pending?.nullsRevivedLink = true
            }
        }
        guard !reader.isAtEnd else { return }
        guard let floor = cells.lastIndex(where: { $0.name == CellName.floor }) else {
            throw MalformedData("it remembers erased cells, and has no floor")
        }
        let erased = try readErasedCells(from: &reader)
        cells[floor].pending?.erased = erased
    }

    private static func readPending(from reader: inout ByteReader) throws(MalformedData) -> Cell.Pending? {
        switch Tag(rawValue: try reader.byte()) {
        case .acknowledged: return nil
        case .replacesNothing: return Cell.Pending()
        case .replacesACell: return Cell.Pending(replacedStamp: try reader.stamp(), replacedValue: try reader.fixed())
        case nil: throw MalformedData("unknown state of a pending cell")
        }
    }

    private static func readErasedCells(from reader: inout ByteReader) throws(MalformedData) -> ErasedCells {
        let includesUnsentDelete = try reader.byte() != 0
        var fingerprints: Set<UInt64> = []
        while !reader.isAtEnd { fingerprints.insert(try reader.fixed()) }
        return ErasedCells(fingerprints: fingerprints, includesUnsentDelete: includesUnsentDelete)
    }
}
