import TidemarkBase

/// The name of a cell that goes with a property's own cell, and says more about it.
///
/// Companions merge like any cell, so a hub need not understand them. Their names are like a member's, with a first byte
/// that no id has. Protocol 1 cannot carry them. `docs/merging.md` says what each kind holds.
package struct Companion {
    /// The raw values are stored. The other bytes from `firstTag` on are kept for later kinds.
    package enum Kind: UInt8 {
        /// The writes that the whole object has met, and has no cell of.
        case seenWrites = 0xFB
        /// The totals that the latest set of a counter had seen.
        case replacedTotals = 0xFC
        /// One writer's adds to a counter.
        case total = 0xFD
        /// The earlier writes that the property's value had seen.
        case seen = 0xFE
    }

    static let firstTag: UInt8 = 0xF8
    private static let maxLabelBytes: Int = 64

    package let property: Bytes
    /// Nil for a kind of a later release.
    package let kind: Kind?
    /// What tells it from the property's other companions of its kind.
    package let label: Bytes

    /// Nil for the name of any other cell.
    package init?(named name: Bytes) {
        guard let offset = name.offset(of: CellName.separator), offset + 1 < name.count else { return nil }
        guard name[offset + 1] >= Self.firstTag else { return nil }
        property = name.slice(0..<offset)
        kind = Kind(rawValue: name[offset + 1])
        label = name.slice(from: offset + 2)
    }

    package static func name(_ kind: Kind, of property: Bytes, label: Bytes = "") -> Bytes {
        Bytes(Array(property) + [CellName.separator, kind.rawValue] + label)
    }

    /// Whether a hub may take a cell of this name.
    package var isWellFormed: Bool { property.isValidUTF8 && label.isValidUTF8 && label.count <= Self.maxLabelBytes }
}

extension Cell {
    package var isCompanion: Bool { Companion(named: name) != nil }
    package var companionKind: Companion.Kind? { Companion(named: name)?.kind }
    package var isTotal: Bool { companionKind == .total }

    /// Whether it is a total, or says that a set has replaced one.
    package var holdsAdds: Bool { isTotal || companionKind == .replacedTotals && value != "{}" }
}

extension ObjectState {
    package var hasCompanions: Bool { cells.contains(where: \.isCompanion) }

    /// The cells that protocol 1 can carry.
    package var withoutCompanions: ObjectState { ObjectState(cells: cells.filter { !$0.isCompanion }) }
}

extension EncodedState {
    /// Whether an encoded state has a companion. It decodes no value.
    package static func hasCompanions(_ encoded: Bytes) throws(MalformedData) -> Bool {
        defer { extendLifetime(encoded) }
        var reader = ByteReader(encoded.unsafelyBorrowed)
        for _ in 0..<(try reader.count()) where Companion(named: try reader.sized()) != nil { return true }
        return false
    }

    /// An encoded state as protocol 1 can carry it, or nil if no cell is left.
    package static func withoutCompanions(_ encoded: Bytes) throws(MalformedData) -> Bytes? {
        guard try hasCompanions(encoded) else { return encoded }
        let plain = try ObjectState(decoding: encoded).withoutCompanions
        return plain.cells.isEmpty ? nil : plain.encoded
    }
}
