import FoundationEssentials
import Oracle
import TestSupport
import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkMerge
import TidemarkOS
import TidemarkSQLite
import TidemarkStore
import TidemarkSync

/// One device: a store, its clock, and the round of sync that it is in.
final class Replica {
    /// A message on its way, with its answer once the hub has had it.
    struct Flight {
        let message: Message
        var answer: Result<HubResponse, SyncFault>?
    }

    let name: String
    /// Where its file is, or will be once it restarts.
    let path: String
    let clockOffset: Locked<Int> = Locked(0)
    private(set) var container: PersistentContainer
    private(set) var stateMachine: SyncStateMachine
    /// What its model says, or nil while it has none.
    var schema: Oracle.Schema?
    /// The schema that its backup has.
    var schemaOfBackup: Oracle.Schema?
    var isInRound: Bool = false
    var flight: Flight?
    /// Its long poll. It has one only if its last round ended caught up, and the poll may be older than that round.
    var poll: Flight?
    var isPartitioned: Bool = false

    private static let address: HubAddress = HubAddress(url: "hub", space: "default")
    private let environment: Environment
    private let pageBytes: Int

    var store: Store { container.store }

    init(_ name: String, path: String, isInFile: Bool, world: TestEnvironment, pageBytes: Int) throws {
        self.name = name
        self.path = path
        self.pageBytes = pageBytes
        environment = world.environment(offset: clockOffset)
        container = try PersistentContainer(Store(path: isInFile ? path : nil, environment: environment))
        stateMachine = SyncStateMachine(store: container.store, address: Self.address, pageBytes: pageBytes)
    }

    /// Ends the process, lets `meanwhile` have the file, and starts again.
    func restart(meanwhile: () throws -> Void = {}) throws {
        if store.database.path == nil { try store.database.copy(to: path) }
        store.database.close()
        try meanwhile()
        container = try PersistentContainer(Store(path: path, environment: environment))
        stateMachine = SyncStateMachine(store: store, address: Self.address, pageBytes: pageBytes)
        isInRound = false
        flight = nil
        poll = nil
    }

    /// Requires that the migration changes no cell, nor whether one is pending.
    func migrate(to schema: Oracle.Schema) throws {
        let before = try states()
        let model = try Model(json: schema.modelFile.description)
        _ = try store.write(.migration) { try $0.migrator.adopt(model) }
        self.schema = schema
        try require(states() == before, "\(name)'s migration changed the replicated state")
        try checkView(given: Holdings(before))
    }

    func states() throws -> [ObjectKey: ObjectState] {
        var states: [ObjectKey: ObjectState] = [:]
        try store.read { try $0.scanAll { states[$0.key] = $0.state } }
        return states
    }

    func holdings() throws -> Holdings { Holdings(try states()) }

    func conflicts() throws -> [ConflictEntry] {
        var entries: [ConflictEntry] = []
        try store.read { try $0.scanConflicts { entries.append($0) } }
        return entries
    }

    /// The entries that record a lost write, by their numbers.
    func lostWrites() throws -> [Int: Entry] {
        var entries: [Int: Entry] = [:]
        for conflict in try conflicts() { entries[conflict.number] = Entry(conflict) }
        return entries
    }

    /// The held and hidden objects and the broken checks that it knows of, dismissed ones included.
    func lastingEntries() throws -> [String] {
        let sql = "SELECT kind, entity, id, cell FROM tm_conflicts WHERE rule IS NOT NULL"
        return try store.database.read { try $0[sql].all { row in (0..<4).map(row.string).joined(separator: " ") } }
            .sorted()
    }

    func export() throws -> String {
        try container.newBackgroundContext().performAndWait { context in
            var all = Data()
            try context.exportJSON { all += $0 }
            return String(decoding: all, as: UTF8.self)
        }
    }

    /// Requires that it shows what the rules give from scratch.
    func checkView() throws { try checkView(given: holdings()) }

    func checkView(given holdings: Holdings) throws {
        guard let schema else { return }
        let expected = Reference(holdings, schema: schema).view
        try store.read { snapshot in
            let view = try View(shownBy: snapshot)
            try require(view == expected, "\(name): \(view.difference(from: expected)), given\n\(holdings.text)")
            let count = try snapshot.counts().reduce(0) { $0 + $1.count }
            try require(count == view.objects.count, "\(name) miscounts its objects")
        }
    }
}

extension Holdings {
    var text: String { sorted { $0.key < $1.key }.map { "\($0.key): \($0.value.text)" }.joined(separator: "\n") }
}

extension Database {
    /// Writes a consistent copy to a file.
    func copy(to target: String) throws {
        try Path.createFolder(Path.folder(of: target))
        try Database.removeFiles(at: target)
        guard path == nil else { return try backUp(to: target) }
        try alone { connection in
            try connection["VACUUM INTO ?"].run([SQLValue(target)])
            try connection["ATTACH ? AS copy"].run([SQLValue(target)])
            try connection.execute("PRAGMA copy.journal_mode = WAL; DETACH copy")
        }
    }
}
