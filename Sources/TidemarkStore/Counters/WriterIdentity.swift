import TidemarkBase
import TidemarkMerge
import TidemarkOS
import TidemarkSQLite

/// The id under which a store adds to counters. It lives as long as its transaction.
///
/// Two stores must never share it, or each would overwrite the other's totals. So the store takes a new one whenever its
/// `WriterSeal` says that its file may be a copy. A disk image or a snapshot has a sound seal. For that case the store
/// remembers its latest adds, by which a pull knows a total that another store has written under its id.
package final class WriterIdentity {
    private struct State {
        /// Nil until the first add, and after the id was given up.
        var id: UInt64?
        /// The latest id that another store was found to use too.
        var sharedID: UInt64?
        /// The number of the latest add, under any id.
        var adds: Int
    }

    /// They take about 2 MB. An earlier add is taken to be this store's own.
    private static let maxRememberedAdds: Int = 100_000

    private let connection: Connection
    private let seal: WriterSeal?
    private let now: Instant
    private let random: () -> UInt64
    private var cachedState: State?
    private var hasChanged: Bool = false

    init(on connection: Connection, at path: String?, now: Instant, random: @escaping () -> UInt64) {
        self.connection = connection
        self.now = now
        self.random = random
        seal = path.map(WriterSeal.init)
    }

    /// Counts one add, and returns what names it.
    func nextAdd() throws -> (writer: UInt64, add: Total.Add) {
        var state = try state()
        let id = state.id ?? random()
        state.id = id
        state.adds += 1
        change(to: state)
        try connection["REPLACE INTO tm_adds VALUES (?, ?)"].run([.integer(state.adds), .integer(now.microseconds)])
        return (id, Total.Add(number: state.adds, time: now.microseconds))
    }

    /// Makes the next add start new totals under a new id.
    package func retire() throws {
        var state = try state()
        state.id = nil
        change(to: state)
    }

    /// Looks at the hub's totals for any that another store has written under this store's id, and gives that id up.
    /// Returns the adds that are lost where both have written to one total.
    func meet(_ incoming: ObjectState, local: ObjectState) throws -> [LostWrite] {
        var lost: [LostWrite] = []
        for cell in incoming.cells {
            guard let theirs = Total(cell), try isForeign(theirs) else { continue }
            var state = try state()
            if state.id == theirs.writer { state.id = nil }
            state.sharedID = theirs.writer
            change(to: state)
            if let own = local[cell.name], let write = Self.loss(between: own, and: cell) { lost.append(write) }
        }
        return lost
    }

    /// Writes the id and its seal. It must come last, since a seal that is ahead of its store costs an id.
    func save() throws {
        guard hasChanged, let state = cachedState else { return }
        let ids = [state.id, state.sharedID].map { $0.map(SQLValue.init(bits:)) ?? .null }
        try connection["UPDATE tm_writer SET id = ?, shared_id = ?, adds = ?"].run(ids + [.integer(state.adds)])
        try connection["DELETE FROM tm_adds WHERE number <= ?"].run([.integer(state.adds - Self.maxRememberedAdds)])
        if let id = state.id { try seal?.write(writer: id, adds: state.adds) }
    }

    private func isForeign(_ total: Total) throws -> Bool {
        let state = try state()
        guard total.writer == state.id || total.writer == state.sharedID else { return false }
        guard total.latest.number > state.adds - Self.maxRememberedAdds else { return false }
        let time = try connection["SELECT time FROM tm_adds WHERE number = ?"].first([.integer(total.latest.number)]) {
            $0.integer(0)
        }
        return time != total.latest.time
    }

    /// The copy with the later add is kept. The other's adds since the two parted are lost.
    private static func loss(between own: Cell, and other: Cell) -> LostWrite? {
        guard own.pending != nil, let mine = Total(own), let theirs = Total(other), mine.latest != theirs.latest,
            let myAmount = mine.progress.amount(since: own.acknowledgedTotal),
            let theirAmount = theirs.progress.amount(since: own.acknowledgedTotal)
        else { return nil }
        let myAdds = Cell(name: own.name, value: myAmount.json, stamp: own.stamp)
        let theirAdds = Cell(name: own.name, value: theirAmount.json, stamp: other.stamp)
        let haveAsManyAdds = mine.latest.number == theirs.latest.number
        let mineWins = haveAsManyAdds ? own.beats(other) : mine.latest.number > theirs.latest.number
        return LostWrite(
            kind: .overwritten, kept: mineWins ? myAdds : theirAdds, discarded: mineWins ? theirAdds : myAdds)
    }

    private func change(to state: State) {
        cachedState = state
        hasChanged = true
    }

    private func state() throws -> State {
        if let cachedState { return cachedState }
        let stored = try connection["SELECT id, shared_id, adds FROM tm_writer"].first { row in
            State(
                id: row.isNull(0) ? nil : row.bits(0), sharedID: row.isNull(1) ? nil : row.bits(1), adds: row.integer(2)
            )
        }
        guard var state = stored else { throw connection.damaged("tm_writer is empty") }
        if let id = state.id, let seal, !seal.confirms(writer: id, adds: state.adds) {
            state.id = nil
            hasChanged = true
        }
        cachedState = state
        return state
    }
}
