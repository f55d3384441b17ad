import Testing
import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkModeling

@Suite struct MovedChildTests {
    private static let model = """
        {"entities": {
          "Order": {"relationships": {"lines": {"to": "Line", "many": true, "inverse": "order"},
                                      "bill": {"to": "Bill", "optional": true, "inverse": "order"}}},
          "Line": {"attributes": {"n": "integer?"}, "relationships": {"order": {"to": "Order", "optional": true}}},
          "Bill": {"relationships": {"order": {"to": "Order", "optional": true}}}}}
        """

    private func moves(after first: String, in second: String) throws -> [String] {
        let device = try Fleet().device(model: Model(json: Self.model))
        try device.load(first, flags: "entity=Order")
        return try device.load(second, flags: "entity=Order").notices.filter { $0.contains("moved") }
    }

    @Test(arguments: [
        #"[{"id": "b", "lines": [{"id": "x", "n": 1}]}]"#, #"[{"id": "b", "lines": ["x"]}]"#,
        #"[{"id": "a", "lines": [{"id": "x", "n": 1}]}, {"id": "b", "lines": [{"id": "x", "n": 1}]}]"#,
        #"[{"id": "b", "bill": {"id": "x"}}]"#,
    ])
    func aMoveIsNamedOnce(second: String) throws {
        let notices = try moves(
            after: #"[{"id": "a", "lines": [{"id": "x", "n": 1}], "bill": {"id": "x"}}]"#, in: second)
        try #require(notices.count == 1)
        #expect(notices[0].hasPrefix("1 object moved"))
        #expect(notices[0].contains("'x' went from Order 'a' to 'b'"))
    }

    @Test func aMoveWithinOneImportIsNamed() throws {
        let both = #"[{"id": "a", "lines": [{"id": "x", "n": 1}]}, {"id": "b", "lines": [{"id": "x", "n": 1}]}]"#
        #expect(try moves(after: "[]", in: both).count == 1)
    }

    @Test(arguments: ["a", "b"]) func aPartnerThatTwoRecordsTakeIsNamed(first: String) throws {
        let records =
            #"[{"id": "a", "bill": {"id": "a"}}, {"id": "b", "bill": {"id": "b"}}, {"id": "c", "bill": "\#(first)"}]"#
        let notices = try moves(after: "[]", in: records)
        try #require(notices.count == 1)
        #expect(notices[0].contains("went from Order '\(first)' to 'c'"))
    }

    @Test func stayingLeavingAndArrivingAreNoMoves() throws {
        let first = #"[{"id": "a", "lines": [{"id": "x", "n": 1}, {"id": "y", "n": 1}], "bill": {"id": "x"}}]"#
        let second = #"[{"id": "a", "lines": [{"id": "x", "n": 2}, {"id": "z", "n": 1}], "bill": {"id": "x"}}]"#
        #expect(try moves(after: first, in: second).isEmpty)
    }

    private func infer(_ text: String) throws -> Model {
        try Model.infer(from: [ByteSource(bytes: Bytes(text), name: "text")], options: ImportOptions()).model
    }

    @Test func anInferredModelLetsTheNextPageShareAChild() throws {
        let pages = [1, 2].map { #"{"issues": [{"id": \#($0), "labels": [{"id": 7, "name": "bug"}]}]}"# }
        let device = try Fleet().device(model: infer(pages[0]))
        for page in pages { try device.load(page, flags: "") }
        #expect(try device.get("Issue", "1")?["labels"] == ["7"])
        #expect(try device.get("Issue", "2")?["labels"] == ["7"])
    }

    @Test func aChildThatNamesItsParentProvesAToOne() throws {
        let model = try infer(#"{"orders": [{"id": 1, "lines": [{"id": 7, "order_id": 1}]}]}"#)
        let lines = try #require(model.entity(named: "Order")?.property(named: "lines"))
        #expect(lines.inverse.isToOne)
    }
}
