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

    /// The bits of the byte that says what follows the mask.
    private struct Extras: OptionSet {
        let rawValue: UInt8

        static let includesUnsentDelete: Extras = Extras(rawValue: 1)
        static let hasBases: Extras = Extras(rawValue: 2)
        static let hasNoErasedCells: Extras = Extras(rawValue: 4)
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
        let bases = packBases(of: cells)
        let hasExtras = erased != nil || !bases.isEmpty
        if !mask.isEmpty || hasExtras { bytes.append(sized: Bytes(mask)) }
        guard hasExtras else { return Bytes(bytes) }

        var extras: Extras = erased == nil ? .hasNoErasedCells : []
        if erased?.includesUnsentDelete ?? false { extras.insert(.includesUnsentDelete) }
        if !bases.isEmpty { extras.insert(.hasBases) }
        bytes.append(extras.rawValue)
        if !bases.isEmpty { bytes.append(sized: Bytes(bases)) }
        for fingerprint in erased?.fingerprints.sorted() ?? [] { bytes.append(fixed: fingerprint) }
        return Bytes(bytes)
    }

    private static func packBases(of cells: [Cell]) -> [UInt8] {
        var bytes: [UInt8] = []
        for index in cells.indices {
            for base in cells[index].pending?.bases ?? [] {
                bytes.append(varint: index)
                for part in [base.name, base.value, base.seen] { bytes.append(sized: part) }
                bytes.append(stamp: base.stamp)
                bytes.append(base.wasOnHub ? 1 : 0)
            }
        }
        return bytes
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
        let extras = Extras(rawValue: try reader.byte())
        if extras.contains(.hasBases) { try readBases(reader.sized(), into: &cells) }
        guard !extras.contains(.hasNoErasedCells) else { return }
        guard let floor = cells.lastIndex(where: { $0.name == CellName.floor }) else {
            throw MalformedData("it remembers erased cells, and has no floor")
        }
        var fingerprints: Set<UInt64> = []
        while !reader.isAtEnd { fingerprints.insert(try reader.fixed()) }
        cells[floor].pending?.erased = ErasedCells(
            fingerprints: fingerprints, includesUnsentDelete: extras.contains(.includesUnsentDelete))
    }

    private static func readPending(from reader: inout ByteReader) throws(MalformedData) -> Cell.Pending? {
        switch Tag(rawValue: try reader.byte()) {
        case .acknowledged: return nil
        case .replacesNothing: return Cell.Pending()
        case .replacesACell: return Cell.Pending(replacedStamp: try reader.stamp(), replacedValue: try reader.fixed())
        case nil: throw MalformedData("unknown state of a pending cell")
        }
    }

    private static func readBases(_ bytes: Bytes, into cells: inout [Cell]) throws(MalformedData) {
        var reader = ByteReader(bytes)
        var bases: [Int: [Cell.Base]] = [:]
        while !reader.isAtEnd {
            let index = try reader.varint()
            guard index < cells.count else { throw MalformedData("it keeps the base of a cell that it lacks") }
            var cell = Cell(name: try reader.sized(), value: try reader.sized())
            let seen = try reader.sized()
            cell.stamp = try reader.stamp()
            bases[index, default: []].append(Cell.Base(cell, seen: seen, wasOnHub: try reader.byte() != 0))
        }
        for (index, list) in bases { cells[index].pending?.bases = list }
    }
}
