import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkSQLite
import TidemarkStore

/// Imports that are large enough for every short way.
@Suite struct LargeImportTests {
    private static let model = """
        {"entities": {
          "Thing": {"abstract": true, "key": "id", "attributes": {"id": "string", "code": "string?", "at": "date?", "n": "integer?"},
            "unique": [["code"], ["at", "n"]]},
          "Cup": {"parent": "Thing", "relationships": {"lid": {"to": "Lid", "inverse": "cup", "optional": true}}},
          "Lid": {"parent": "Thing", "relationships": {"cup": {"to": "Cup", "optional": true}}}}}
        """

    let container: PersistentContainer

    init() throws { container = try PersistentContainer(model: Model(json: Self.model), store: .inMemory) }

    @discardableResult
    private func load(_ entity: String, _ lines: [String]) throws -> ImportReport {
        try container.newBackgroundContext().performAndWait {
            try $0.importJSON(Data(lines.joined(separator: "\n").utf8), options: ImportOptions(entity: entity))
        }
    }

    private func things(_ prefix: String, count: Int) -> [String] {
        (0..<count).map {
            #"{"id": "\#(prefix)\#($0)", "code": "\#(prefix)\#($0)", "at": "2026-03-01T00:00:00Z", "n": null}"#
        }
    }

    private func schema() throws -> [[SQLValue]] {
        try container.store.database.read { try $0.rows("SELECT sql FROM sqlite_master ORDER BY name", []) }
    }

    @Test(arguments: [40, 4500]) func duplicatesAndNamesakesAreRefusedAndTheIndexesStay(count: Int) throws {
        let before = try schema()
        try load("Cup", things("c", count: 4100))
        let lids = things("l", count: count)
        #expect(failure { try load("Lid", lids + [#"{"id": "z", "code": "c7"}"#]) }.contains("must be unique"))
        #expect(failure { try load("Lid", lids + [#"{"id": "z", "code": "l7"}"#]) }.contains("must be unique"))
        #expect(failure { try load("Lid", lids + [#"{"id": "c7"}"#]) }.contains("a family shares its ids"))
        let pair = ["y", "z"].map { #"{"id": "\#($0)", "at": "2026-03-01T00:00:00Z", "n": 1}"# }
        #expect(failure { try load("Lid", lids + pair) }.contains("at,n"))
        #expect(try load("Lid", lids + [#"{"id": "z", "cup": "c7"}"#]).inserted == count + 1)
        #expect(
            try container.readAndWait {
                try $0.existingObject(with: ObjectID(entity: "Cup", id: "c7"))?.value(forKey: "lid")
            } == "z")
        #expect(try schema() == before)
    }

    @Test func anUpdateOfEveryRowStillFindsADuplicate() throws {
        let before = try schema()
        try load("Cup", things("c", count: 4100))
        let later = things("c", count: 4100).map { $0.replacing("-01T", with: "-02T") }
        #expect(failure { try load("Cup", later + [#"{"id": "c9", "code": "c7"}"#]) }.contains("must be unique"))
        #expect(try load("Cup", later).updated == 4100 && schema() == before)
    }

    @Test func aRepeatThatDiffersInAnotherValueThanTheFirstRecordIsNoticed() throws {
        try load("Cup", [#"{"id": "a", "code": "x", "n": 1}"#])
        let report = try load("Cup", [#"{"id": "a", "code": "x", "n": 2}"#, #"{"id": "a", "code": "y", "n": 2}"#])
        #expect(report.updated == 1 && report.notices.count == 1)
    }
}
