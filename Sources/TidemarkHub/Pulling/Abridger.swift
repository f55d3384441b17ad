import TidemarkBase
import TidemarkMerge
import TidemarkProtocol

/// Leaves out of a state the cells that have not changed since the replica was last caught up.
///
/// The history says which cells were written since. Its answer may be wrong for this replica, which may have evicted the
/// object or overwritten a cell. The replica then finds that the checksum differs, and asks for whole states.
struct Abridger {
    /// If the replica cannot complete one state, it pulls the whole page again. So in a pull only large states are abridged,
    /// and they keep their small values, of which the replica may have overwritten one.
    private static let minStateBytesInPull: Int = 2048
    private static let maxSmallValueBytes: Int = 128
    private static let maxKeptBytesInPull: Int = 1024

    private let base: Int
    private let isForPull: Bool
    private let changes: ChangeLog

    /// Returns nil if the replica wants whole states, or if the history does not reach back to its base.
    init?(for request: HubRequest, in space: any SpaceReader) throws {
        guard let base = request.base, space.hasHistory else { return nil }
        let oldest = try PushLog(tables: space.tables).oldest()
        guard let oldest, oldest.positions.lowerBound <= base + 1 else { return nil }
        self.base = base
        isForPull = request.operation == .pull
        changes = ChangeLog(tables: space.tables)
    }

    /// Returns the cells to send in place of an encoded state, or nil if that would not halve it.
    func abridged(_ encoded: Bytes, of key: ObjectKey) throws -> Bytes? {
        if isForPull, encoded.count < Self.minStateBytesInPull { return nil }
        guard try !EncodedState.hasOneStamp(encoded) else { return nil }
        guard let written = try changes.namesWritten(to: key, after: base, readingAtMost: encoded.count) else {
            return nil
        }
        var state = try ObjectState(stored: encoded, of: key)
        var room = isForPull ? Self.maxKeptBytesInPull : 0
        state.cells = state.cells.filter { cell in
            if written.contains(cell.name) { return true }
            let size = cell.name.count + cell.value.count
            let isMember = !cell.isCompanion && CellName.splitMember(cell.name) != nil
            guard !isMember, cell.value.count <= Self.maxSmallValueBytes, size <= room else { return false }
            room -= size
            return true
        }
        guard !state.cells.isEmpty else { return nil }
        let abridged = state.encoded
        return 2 * abridged.count <= encoded.count ? abridged : nil
    }
}
