import TestSupport
import Testing
import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

@testable import TidemarkStore

@Suite struct PartnerPatcherTests {
    private static let model = """
        {"entities": {
          "Cup": {"relationships": {"lid": {"to": "Lid", "inverse": "cup", "optional": true},
                                    "spare": {"to": "Lid", "inverse": "spareOf", "optional": true}}},
          "Lid": {"attributes": {"name": "string?"}, "search": ["name"],
                  "relationships": {"cup": {"to": "Cup", "optional": true}, "spareOf": {"to": "Cup", "optional": true}}}}}
        """

    private func edits(of entity: String, _ objects: [(id: String, values: JSONValue)], in transaction: Transaction)
        throws -> [Edit]
    {
        try objects.map { id, values in
            try Edit(ObjectID(entity: entity, id: id), fields: values.json.jsonFields(), in: transaction.snapshot.model)
        }
    }

    /// A store with 200 lids. Some have a null for their cup, one is deleted, and some are acknowledged by the hub.
    private func storeOfLids() throws -> Store {
        let store = try Store(path: nil, environment: TestEnvironment().environment())
        try store.write(.migration) { _ = try $0.migrator.adopt(Model(json: Self.model)) }
        try store.write { transaction in
            let lids = (100..<300).map { number -> (id: String, values: JSONValue) in
                let values: JSONValue = number % 3 == 0 ? ["name": "red", "cup": .null] : ["name": "blue"]
                return ("l\(number)", values)
            }
            for edit in try edits(of: "Lid", lids, in: transaction) { try transaction.editor.put(edit) }
        }
        try store.write { _ = try $0.deleter.delete([ObjectKey(entity: "Lid", id: "l280")]) }
        try store.database.write {
            try $0.execute("UPDATE Lid SET tm_pending = NULL, tm_unsent = NULL WHERE tm_change % 2")
        }
        return store
    }

    /// Most cups take a free lid. The others take one that is taken, deleted or missing, or one lid twice.
    private func cups(seed: Int) -> [(id: String, values: JSONValue)] {
        var random = SeededRandom(seed)
        return (100..<300).map { number -> (id: String, values: JSONValue) in
            let isAwkward = random.chance(seed * 2)
            let lidNumber = isAwkward ? random.pick([number - 1, 100, 280, 999]) : number
            let lidID: String = "l\(lidNumber)"
            let lid = JSONValue(lidID)
            let values: JSONValue = random.chance(seed) ? ["lid": lid, "spare": lid] : ["lid": lid]
            return ("c\(number)", values)
        }
    }

    /// Writes the cups, and returns all that does not depend on change numbers or the clock.
    private func outcome(seed: Int, isInBulk: Bool) throws -> [[SQLValue]] {
        let store = try storeOfLids()
        try store.write(.import) { transaction in
            let all = try edits(of: "Cup", cups(seed: seed), in: transaction)
            guard !isInBulk else { return try transaction.editor.put(all: all) { $0 } }
            for edit in all { try transaction.editor.put(edit) }
        }
        var rows: [[SQLValue]] = []
        try store.read { snapshot in
            try snapshot.objectsWithWrongColumns { Issue.record("\($0) has a wrong column") }
            var objects: [StoredObject] = []
            try snapshot.scanAll { objects.append($0) }
            for object in objects.sorted(by: { $0.key < $1.key }) {
                rows.append([.text(object.key.id), SQLValue(object.pendingSince != nil)] + object.columns)
                rows += object.state.cells.map { [.text($0.name), .text($0.value), SQLValue($0.pending != nil)] }
            }
        }
        let queries = [
            "SELECT * FROM tm_links ORDER BY entity, source, property",
            "SELECT tm_id, words FROM tm_Lid_search LEFT JOIN Lid ON tm_change = tm_Lid_search.rowid ORDER BY 1",
        ]
        return try rows + store.database.read { connection in try queries.flatMap { try connection.rows($0, []) } }
    }

    @Test(arguments: 0..<8) func theShortWayPairsAsTheUsualWayDoes(seed: Int) throws {
        #expect(try outcome(seed: seed, isInBulk: true) == outcome(seed: seed, isInBulk: false))
    }

    @Test func aFreePartnerIsPairedAtOnceAndEntersTheFeed() throws {
        let store = try storeOfLids()
        try store.write(.import) { transaction in
            try transaction.editor.put(all: edits(of: "Cup", cups(seed: 0), in: transaction)) { $0 }
            let lid = try #require(try transaction.snapshot.load(ObjectKey(entity: "Lid", id: "l150")))
            let cup = try #require(lid.entity?.property(named: "cup"))
            #expect(lid.shownTarget(of: cup) == "c150", "the usual way leaves this until the graph is settled")
            #expect(lid.shownAt > transaction.startingChange)
            #expect(lid.flippedAt <= transaction.startingChange)
        }
    }

    @Test func aBatchWritesAPlacedEntityFirst() {
        let batch = RowBatch()
        batch.appendPlaceholder(for: ObjectKey(entity: "Cup", id: "a"))
        batch.place("Lid", before: "Cup")
        batch.appendPlaceholder(for: ObjectKey(entity: "Lid", id: "z"))
        batch.place("Cup", before: "Lid")
        batch.appendPlaceholder(for: ObjectKey(entity: "Cup", id: "b"))
        #expect(batch.order() == [1, 0, 2])
    }
}
