import TestSupport
import Tidemark
import TidemarkOS
import TidemarkSQLite
import TidemarkSync

struct Violation: Error, CustomStringConvertible {
    let description: String
}

func require(_ condition: Bool, _ what: @autoclosure () throws -> String) throws {
    if !condition { throw Violation(description: try what()) }
}

extension Database {
    /// A consistent copy of the file.
    func copy(to target: String) throws {
        try Database.removeFiles(at: target)
        try backUp(to: target)
    }
}

/// One device: a store in a file, its clock, and the round that it is in.
final class Replica {
    let name: String
    let path: String
    let clockOffset = Locked(0)
    var container: PersistentContainer
    var exchange: Exchange
    var isInRound = false
    /// The message on its way, and its answer once the hub has had it.
    var flight: (message: Message, answer: Result<HubResponse, SyncFault>?)?
    var isPartitioned = false
    private let surroundings: Surroundings
    private let pageBytes: Int

    var store: Store { container.store }

    init(_ name: String, path: String, world: TestSurroundings, pageBytes: Int) throws {
        (self.name, self.path, self.pageBytes, surroundings) = (
            name, path, pageBytes, world.surroundings(offset: clockOffset)
        )
        container = try PersistentContainer(Store(path: path, surroundings: surroundings))
        exchange = Exchange(
            store: container.store, address: HubAddress(url: "hub", space: "default"), pageBytes: pageBytes)
    }

    /// Ends the process, lets `meanwhile` have the file, and starts again.
    func restart(meanwhile: () throws -> Void = {}) throws {
        store.database.close()
        try meanwhile()
        container = try PersistentContainer(Store(path: path, surroundings: surroundings))
        exchange = Exchange(store: store, address: HubAddress(url: "hub", space: "default"), pageBytes: pageBytes)
        (isInRound, flight) = (false, nil)
    }

    /// Requires that the migration changes no cell, nor whether one is pending.
    func migrate(to model: Model) throws {
        let before = try states()
        _ = try store.write { try $0.adopt(model) }
        try require(states() == before, "\(name)'s migration changed the replicated state")
        try checkGraph()
    }

    func states() throws -> Ledger.States {
        var states: Ledger.States = [:]
        try store.read { try $0.scanAll { states[$0.key] = $0.state } }
        return states
    }

    func conflicts() throws -> [ConflictEntry] {
        var entries: [ConflictEntry] = []
        try store.read { try $0.scanConflicts { entries.append($0) } }
        return entries
    }

    func listedWrites() throws -> Set<Ledger.Write> {
        Set(
            try conflicts().filter { !$0.isLasting }.map {
                Ledger.Write(key: $0.key, cell: $0.cell, value: $0.discarded.value)
            })
    }

    /// Every object with its standing and cells, for a failure's message.
    func dump() throws -> String {
        var lines: [String] = []
        try store.read { snapshot in
            try snapshot.scanAll { object in
                let cells = object.state.cells.map {
                    "\($0.isMark ? Array($0.name).hexadecimal : $0.name.string)=\($0.value)@\($0.stamp.time % 10_000_000)"
                }
                lines.append("\(object.key) \(object.standing) \(cells.joined(separator: " "))")
            }
        }
        return lines.sorted().joined(separator: "\n")
    }

    /// Requires that what shows is what the rules give from scratch, and that no link which shows leads nowhere.
    func checkGraph() throws {
        guard let model = try container.model else { return }
        let reference = Reference(try states(), model: model)
        try store.read { snapshot in
            var shown: Set<ObjectKey> = []
            for entity in model.entities {
                try snapshot.scanRows(originallyNamed: entity.originalName) { row in
                    let key = ObjectKey(entity: entity.originalName, id: row.key.id)
                    shown.insert(key)
                    for relationship in entity.properties where relationship.type == nil {
                        let ids =
                            try relationship.isMany
                            ? snapshot.members(of: row.key, by: relationship).map(\.id)
                            : row.columns[relationship.slot].text.map { [$0] } ?? []
                        let expected = reference.shown(key, relationship)
                        try require(
                            ids.sorted() == expected,
                            "\(name): \(row.key).\(relationship.name) shows \(ids), not \(expected), given\n\(dump())")
                        for id in ids where relationship.inverse.spec.onDelete != .noAction {
                            try require(
                                snapshot.row(ObjectKey(entity: relationship.target.shownName, id: id)) != nil,
                                "\(name): \(row.key).\(relationship.name) dangles")
                        }
                    }
                }
            }
            try require(
                shown == reference.visible,
                "\(name) is wrong about whether \(shown.symmetricDifference(reference.visible).sorted()) show")
            try require(snapshot.counts().reduce(0) { $0 + $1.count } == shown.count, "\(name) miscounts its objects")
        }
    }
}
