import TidemarkBase

/// What an eraser had seen of the cells that its floor dropped.
///
/// Until the hub has the floor, a pull still brings cells from below it. Those that the eraser had seen must go without a
/// trace, and the others must be listed as conflicts. This tells them apart by fingerprints, so it holds no value, and it
/// goes when the hub acknowledges the floor.
package final class ErasedCells: Equatable, Sendable {
    /// What a fingerprint says that the eraser knew.
    private enum Fact: UInt8 {
        /// A value with its stamp. A null under a stamp that it knew counts too, since that is only a delete rule's.
        case write
        /// The stamp of a hub's cell that a pending one replaced.
        case replacedStamp
        /// A value under any stamp. This holds for one floor only, since others may have written it anew after that.
        case valueUnderFloor

        func fingerprint(of name: Bytes, stamp: Stamp, value: UInt64 = 0) -> UInt64 {
            var bytes = Array(name)
            bytes.append(stamp: stamp)
            bytes.append(fixed: value)
            bytes.append(rawValue)
            return Bytes(bytes).fingerprint
        }
    }

    package let fingerprints: Set<UInt64>
    /// Whether the floor also stands for a delete that no hub has had.
    package let includesUnsentDelete: Bool

    package init(fingerprints: Set<UInt64> = [], includesUnsentDelete: Bool = false) {
        self.fingerprints = fingerprints
        self.includesUnsentDelete = includesUnsentDelete
    }

    /// Adds these cells, and the hub's cells that they replaced.
    func adding(_ cells: [Cell], under floor: Stamp, unsentDelete: Bool = false) -> ErasedCells {
        var all = addingWrites(of: cells).fingerprints
        for cell in cells {
            all.insert(Fact.valueUnderFloor.fingerprint(of: cell.name, stamp: floor, value: cell.value.fingerprint))
            guard let pending = cell.pending, pending != Cell.Pending(), !pending.isResend else { continue }
            all.insert(Fact.replacedStamp.fingerprint(of: cell.name, stamp: pending.replacedStamp))
        }
        return ErasedCells(fingerprints: all, includesUnsentDelete: includesUnsentDelete || unsentDelete)
    }

    /// Adds these very writes, but not their values under other stamps.
    func addingWrites(of cells: [Cell]) -> ErasedCells {
        var all = fingerprints
        for cell in cells {
            all.insert(Fact.write.fingerprint(of: cell.name, stamp: cell.stamp, value: cell.value.fingerprint))
            all.insert(Fact.write.fingerprint(of: cell.name, stamp: cell.stamp, value: Bytes.null.fingerprint))
        }
        return ErasedCells(fingerprints: all, includesUnsentDelete: includesUnsentDelete)
    }

    /// Whether the eraser that set this floor had seen this value.
    func contains(_ cell: Cell, under floor: Stamp) -> Bool {
        let value = cell.value.fingerprint
        var facts = [
            Fact.write.fingerprint(of: cell.name, stamp: cell.stamp, value: value),
            Fact.replacedStamp.fingerprint(of: cell.name, stamp: cell.stamp),
        ]
        if !cell.isMark { facts.append(Fact.valueUnderFloor.fingerprint(of: cell.name, stamp: floor, value: value)) }
        return facts.contains(where: fingerprints.contains)
    }

    package static func == (left: ErasedCells, right: ErasedCells) -> Bool {
        left.fingerprints == right.fingerprints && left.includesUnsentDelete == right.includesUnsentDelete
    }
}
