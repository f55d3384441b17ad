import Foundation
import TestSupport
import Testing
import Tidemark
import TidemarkBase
import TidemarkModel
import TidemarkSQLite

@testable import TidemarkStore

@Suite struct RowPatcherTests {
    private static let model = """
        {"entities": {"Item": {"key": "id", "search": ["name"], "unique": [["code"]], "attributes": {
          "id": "string", "name": "string?", "code": "string?", "price": "decimal?", "more": "json?",
          "count": {"type": "integer", "default": 0, "merge": "counter"}, "note": {"type": "string", "optional": true, "merge": "text"}}}}}
        """
    private static let choices: [String: [JSONValue]] = [
        "name": ["a", "b", .null], "code": ["x", .null], "price": ["1.50", "1.5", "2"], "more": [["a": 1], "text"],
        "count": [0, 1],
        "note": ["one", "two"],
    ]

    /// Makes the same random writes whichever way they go, and returns the rows and how many writes took the short way.
    private func rows(seed: Int, isPatching: Bool) throws -> (rows: [[SQLValue]], patched: Int) {
        var random = SeededRandom(seed)
        let store = try Store(path: nil, environment: TestEnvironment().environment())
        try store.write(.migration) { _ = try $0.migrator.adopt(Model(json: Self.model)) }
        var patched = 0
        for turn in 0..<6 {
            let names = Self.choices.keys.sorted().filter { _ in random.chance(25) }
            let fields = names.map { Field(name: Bytes($0), value: random.pick(Self.choices[$0] ?? []).json) }
            try store.write(author: "turn \(turn)") { transaction in
                let edit = try Edit(ObjectID(entity: "Item", id: "i"), fields: fields, in: transaction.snapshot.model)
                let entity = try #require(edit.entity)
                let settings = try fields.map { field in
                    let property = try #require(entity.property(named: field.name))
                    return (property: property, value: try property.readingInput(field.value))
                }
                if isPatching, try transaction.patcher.patch("i", of: entity, settings: { _ in settings }) != .declined
                {
                    patched += 1
                } else {
                    try transaction.editor.put(edit)
                }
            }
            // The hub acknowledges the row, or the store becomes another replica.
            let sql = random.pick([
                "UPDATE Item SET tm_pending = NULL, tm_unsent = NULL", "UPDATE tm_state SET replica = replica + 1", "",
            ])
            try store.database.write { try $0.execute(sql) }
        }
        let tables = ["SELECT * FROM Item", "SELECT rowid, * FROM tm_Item_search", "SELECT * FROM tm_state"]
        return (try store.database.read { connection in try tables.flatMap { try connection.rows($0, []) } }, patched)
    }

    @Test func theShortWayWritesTheSameRowAsTheUsualWay() throws {
        var patched = 0
        for seed in 0..<100 {
            let short = try rows(seed: seed, isPatching: true)
            #expect(try short.rows == rows(seed: seed, isPatching: false).rows, "seed \(seed)")
            patched += short.patched
        }
        #expect(patched > 50)
    }
}
