import Testing
import Tidemark
import TidemarkImport
import TidemarkModeling

/// Which of the records that share a unique value stays, when invalid ones are skipped.
@Suite struct UniqueRivalTests {
    private static let model = """
        {"entities": {"User": {"attributes": {"mail": "string", "n": "integer?"}, "unique": [["mail"]]}}}
        """

    @Test(arguments: [true, false]) func theObjectThatHasTheValueKeepsItAndIsUpdated(comesFirst: Bool) throws {
        let device = try Fleet().device(model: Model(json: Self.model))
        try device.load(#"[{"id": "owner", "mail": "m"}, {"id": "other", "mail": "o"}]"#, flags: "entity=User")
        let rivals = [#"{"id": "new", "mail": "m"}"#, #"{"id": "other", "mail": "m"}"#]
        let owner = [#"{"id": "owner", "mail": "m", "n": 5}"#]
        let records = comesFirst ? owner + rivals : rivals + owner
        let report = try device.load(records.joined(separator: "\n"), flags: "entity=User skip-invalid")
        #expect(report.rejected == 2)
        #expect(try device.get("User", "owner")?["n"] == 5)
        #expect(try device.get("User", "other")?["mail"] == "o")
        #expect(try device.get("User", "new") == nil)
    }
}
