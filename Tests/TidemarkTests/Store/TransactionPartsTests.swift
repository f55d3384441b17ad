import Testing
import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

@testable import TidemarkStore

/// Each part of a transaction, driven by itself on a real store.
@Suite struct TransactionPartsTests {
    static let model = """
        {"entities": {
          "Folder": {"attributes": {"name": "string?"}, "unique": [["name"]], "relationships": {
            "notes": {"to": "Note", "many": true, "ordered": true, "inverse": "folder", "onDelete": "cascade"}}},
          "Note": {"attributes": {"stars": {"type": "integer", "default": 0, "max": 5}},
                   "relationships": {"folder": {"to": "Folder", "optional": true}}},
          "Label": {"attributes": {"text": "string"}}}}
        """
    let store: Store
    let folder = ObjectKey(entity: "Folder", id: "f")
    let note = ObjectKey(entity: "Note", id: "n")

    init() throws {
        store = try Store(path: nil)
        _ = try store.write(.migration) { try $0.migrator.adopt(Model(json: Self.model)) }
    }

    func put(_ key: ObjectKey, _ values: JSONValue = [:], in transaction: Transaction) throws {
        let edit = try Edit(
            ObjectID(key.asUndeclared), fields: values.json.jsonFields(), in: transaction.snapshot.model)
        try transaction.editor.put(edit)
    }

    func state(_ values: JSONValue, time: UInt64 = 1) throws -> ObjectState {
        var state = ObjectState(creating: try values.json.jsonFields(), at: Stamp(time: time, replica: 9))
        for index in state.cells.indices { state.cells[index].pending = nil }
        return state
    }

    func entries() throws -> [ConflictEntry.Kind] {
        var kinds: [ConflictEntry.Kind] = []
        try store.read { try $0.scanConflicts { kinds.append($0.kind) } }
        return kinds
    }

    @Test func theClockRaisesAStampAboveItsObject() throws {
        let clock = WriteClock(now: Instant(microseconds: 100), replica: 1, startingChange: 0)
        #expect(try clock.stamp(over: StoredObject(key: note, state: state([:], time: 5))).time == 100)
        #expect(try clock.stamp(over: StoredObject(key: note, state: state([:], time: 500))).time == 501)
        #expect(try clock.stamp(justAbove: StoredObject(key: note, state: state([:], time: 5))).time == 6)
    }

    @Test func theRowWriterNumbersAndCountsWhatItWrites() throws {
        try store.write(.pull) { transaction in
            var renumberings: [[Int]] = []
            transaction.rows.onRenumbering = { renumberings.append([$0, $1]) }
            let fresh = StoredObject(key: ObjectKey(entity: "loose", id: "1"), state: try state(["a": 1]))
            #expect(try transaction.rows.insertOrLoad(fresh) == nil)
            let stored = try #require(try transaction.rows.insertOrLoad(fresh))
            try transaction.rows.update(stored)
            #expect(renumberings == [[1, 2]])
        }
        #expect(try store.read { try $0.counts().map(\.count) } == [1])
        #expect(try store.read(\.lastChange) == 2)
    }

    @Test func theQueueGivesEachObjectOnceAndEarlierTasksFirst() throws {
        try store.write { transaction in
            let queue = MaintenanceQueue(on: transaction.snapshot.connection)
            for (task, key) in [
                (MaintenanceQueue.Task.check, note), (.settle, note), (.settle, folder), (.settle, note),
            ] {
                try queue.add(task, key)
            }
            #expect(try queue.next()?.keys == [folder, note])
            #expect(try queue.next()?.task == .check)
            #expect(try queue.next() == nil)
        }
    }

    @Test func theBulkPolicyLeavesWhatNeedsCheckingToTheUsualWay() throws {
        let model = try Model(json: Self.model)
        func allows(_ names: [Bytes], _ entity: Bytes) -> Bool {
            BulkPolicy.allows(cellNames: names, of: model.entity(named: entity))
        }
        #expect(allows(["text"], "Label"))
        #expect(!allows([], "Label"), "a required attribute is missing")
        #expect(!allows(["Stars"], "Note"), "it looks like a declared name")
        #expect(!allows(["folder"], "Note"), "the link changes an ordered list")
        #expect(allows(["name"], "Folder"), "duplicates are looked for afterwards")
        #expect(!allows(["b", "a"], "undeclared"), "the names are out of order")
    }

    @Test(arguments: [Transaction.Origin.local, .import, .seed, .pull, .repair])
    func theOriginDecidesWhetherTheCheckerRefusesOrLists(origin: Transaction.Origin) throws {
        let write = { try store.write(origin) { _ = try $0.replicator.merge(state(["stars": 9]), into: note) } }
        if origin.enforcesRules {
            #expect(failure(write).contains("stars"))
        } else {
            try write()
        }
        #expect(try entries() == (origin.enforcesRules ? [] : [.constraint]))
    }

    @Test func theEditorSkipsWhatIsSoAlready() throws {
        try store.write { transaction in
            try put(note, ["stars": 1], in: transaction)
            let stored = try #require(try transaction.snapshot.load(note))
            let fields = [Field(name: "other", value: "1"), Field(name: "stars", value: "1")]
            #expect(try transaction.editor.differences(fields, from: stored).map(\.name) == ["other"])
        }
    }

    @Test func theListEditorMovesAMemberAndKeepsTheOrder() throws {
        try store.write { transaction in
            for key in [folder, note, ObjectKey(entity: "Note", id: "m")] { try put(key, in: transaction) }
            let notes = try #require(transaction.snapshot.model?.entity(named: "Folder")?.property(named: "notes"))
            #expect(try transaction.lists.apply(Edit.List(notes, replacingWith: ["n", "m"]), to: folder))
            #expect(try !transaction.lists.apply(Edit.List(notes, replacingWith: ["n", "m"]), to: folder))
            #expect(try transaction.snapshot.members(of: folder.asUndeclared, by: notes).map(\.id) == ["n", "m"])
        }
    }

    @Test func theDeleterReturnsWhatCascaded() throws {
        try store.write { transaction in
            try put(folder, in: transaction)
            try put(note, ["folder": "f"], in: transaction)
            var deleted: [ObjectKey] = []
            let count = try transaction.deleter.delete([folder, folder]) { try $0.forEach { deleted.append($0) } }
            #expect(count == 2)
            #expect(deleted == [folder, note])
        }
    }

    @Test(arguments: [false, true]) func aCascadeReachesMoreObjectsThanAreReadAtOnce(erases: Bool) throws {
        let notes = (0..<2100).map { ObjectKey(entity: "Note", id: Bytes("n\($0)")) }
        try store.write { transaction in
            try put(folder, in: transaction)
            for note in notes { try put(note, ["folder": "f"], in: transaction) }
        }
        let count = try store.write { try erases ? $0.eraser.deleteAndErase([folder]) : $0.deleter.delete([folder]) }
        #expect(count == notes.count + 1)
        #expect(try store.read { try $0.counts().isEmpty })
        #expect(try entries().isEmpty)
    }

    @Test func aKeyTableVisitsWhatIsAddedMeanwhileAndStartsEmptyAfterAnError() throws {
        try store.write { transaction in
            let connection = transaction.snapshot.connection
            let message = failure {
                try KeyTable.lend(named: "tm_test", on: connection) { table in
                    try table.insert(note)
                    throw TidemarkError(.usage, "It stops here.")
                }
            }
            #expect(message.contains("It stops here."))
            var visited: [ObjectKey] = []
            try KeyTable.lend(named: "tm_test", on: connection) { table in
                try table.insert(folder)
                try table.forEach { key in
                    visited.append(key)
                    try table.insert(note)
                }
            }
            #expect(visited == [folder, note])
        }
    }

    @Test func theGraphMaintainerHidesWhatArrivesUnderADeletedParent() throws {
        try store.write { transaction in
            try put(folder, in: transaction)
            try transaction.deleter.delete([folder])
        }
        try store.write(.pull) { transaction in
            try transaction.replicator.merge(state(["folder": "f"]), into: note)
            #expect(try transaction.snapshot.load(note)?.visibility == .plain)
            try transaction.settle()
            #expect(try transaction.snapshot.load(note)?.visibility == .hidden)
        }
        #expect(try entries() == [.hidden])
    }

    @Test func anObjectThatIsCreatedAgainCannotLinkToADeletedParent() throws {
        try store.write { transaction in
            try put(folder, in: transaction)
            try put(note, ["folder": "f"], in: transaction)
            try transaction.deleter.delete([folder])
        }
        let message = failure {
            try store.write { transaction in
                try put(note, ["folder": "f"], in: transaction)
                try put(note, ["stars": 1], in: transaction)
            }
        }
        #expect(message.contains("there is no Folder 'f'"))
    }

    @Test func theReplicatorListsAValueThatAnotherProgramPutInADefaultedColumn() throws {
        try store.write(.pull) { _ = try $0.replicator.merge(state([:]), into: note) }
        try store.database.write { try $0.execute("UPDATE Note SET stars = 4") }
        try store.write(.pull) { _ = try $0.replicator.merge(state(["other": 1], time: 2), into: note) }
        #expect(try store.read { try $0.conflict(number: 1).discarded.value } == "4")
    }

    @Test func theConflictLogKeepsTheRowOfADismissedLastingEntry() throws {
        try store.write(.pull) { _ = try $0.replicator.merge(state(["stars": 9]), into: note) }
        #expect(try store.write { try $0.conflicts.dismissConflicts(number: nil) } == 1)
        try store.write { try put(note, ["other": 1], in: $0) }
        #expect(try entries() == [])
    }
}
