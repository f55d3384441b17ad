import Testing
import Tidemark
import TidemarkBase
import TidemarkModeling

@testable import TidemarkImport

/// Input that is read before the store's lock is taken.
@Suite struct StagedInputTests {
    private static let model = """
        {"entities": {
          "Order": {"attributes": {"code": "string"}, "unique": [["code"]], "relationships": {
            "lines": {"to": "Line", "many": true, "inverse": "order", "optional": true},
            "tags": {"to": "Tag", "many": true, "ordered": true, "inverse": "orders", "optional": true}}},
          "Line": {"attributes": {"n": "integer?"}, "relationships": {"order": {"to": "Order", "optional": true}}},
          "Tag": {"relationships": {"orders": {"to": "Order", "many": true, "optional": true}}}}}
        """
    private static let first =
        #"[{"id": "a", "code": "1"}, {"id": "spared", "code": "2"}, {"id": "gone", "code": "3"}]"#
    /// It has nested records, lists, an undeclared field, a record of the wrong type, an incomplete one and a duplicate.
    private static let second = """
        {"id": "a", "lines": [{"id": "x", "n": 1}], "tags": [{"id": "u"}, {"id": "t"}], "more": [1]}
        {"id": "spared", "code": "2", "lines": [{"id": "y", "n": "many"}]}
        {"id": "incomplete"}
        {"id": "b", "code": "4", "tags": ["t"]}
        {"id": "duplicate", "code": "4"}
        """

    private func load(_ text: String, flags: String, reading: Importer.Reading, into device: Device) throws
        -> ImportReport
    {
        let options = try ImportOptions(flags: flags)
        return try device.container.newBackgroundContext().performAndWait { context in
            let source = ByteSource(bytes: Bytes(text), name: "the data")
            let importer = Importer(sources: [source], options: options, context: context)
            importer.reading = reading
            return try importer.run { _, _ in }
        }
    }

    private func device(hasModel: Bool = true) throws -> Device {
        let device = try Fleet().device(model: hasModel ? Model(json: Self.model) : nil)
        try device.load(Self.first, flags: "entity=Order")
        return device
    }

    @Test(arguments: [true, false]) func itGivesWhatReadingAlongsideGives(hasModel: Bool) throws {
        let staging = try device(hasModel: hasModel)
        let streaming = try device(hasModel: hasModel)
        let flags = "entity=Order skip-invalid prune force"
        let report = try load(Self.second, flags: flags, reading: .beforehand, into: staging)
        #expect(try report == load(Self.second, flags: flags, reading: .alongside, into: streaming))
        #expect(try staging.export() == streaming.export())
        #expect(report.rejected == (hasModel ? 3 : 0))
        #expect(report.deleted == 1)
    }

    @Test func anInvalidRecordIsNamedAndNothingIsWritten() throws {
        let staging = try device()
        let before = try staging.export()
        let message = failure { _ = try load(Self.second, flags: "entity=Order", reading: .beforehand, into: staging) }
        #expect(message.contains("many"))
        #expect(message.contains("Nothing was imported."))
        #expect(try staging.export() == before)
    }

    @Test func pruningSparesWhatWasWrittenAfterTheFirstAttemptBegan() throws {
        struct GiveWay: Error {}
        let staging = try device()
        let options = try ImportOptions(flags: "entity=Order prune force")
        let container = staging.container
        let report = try container.newBackgroundContext().performAndWait { context in
            let source = ByteSource(bytes: Bytes(#"[{"id": "a", "code": "1"}]"#), name: "the data")
            let importer = Importer(sources: [source], options: options, context: context)
            #expect(throws: GiveWay.self) { try importer.run { _, _ in throw GiveWay() } }
            try container.newBackgroundContext().performAndWait { other in
                let records = Bytes(#"[{"id": "new", "code": "9"}, {"id": "spared", "code": "8"}]"#)
                let sources = [ByteSource(bytes: records, name: "other data")]
                _ = try Importer(sources: sources, options: ImportOptions(flags: "entity=Order"), context: other).run {
                    _, _ in
                }
            }
            importer.reading = .beforehand
            return try importer.run { _, _ in }
        }
        #expect(report.deleted == 1)
        #expect(try staging.get("Order", "gone") == nil)
        #expect(try staging.get("Order", "new")?["code"] == "9")
        #expect(try staging.get("Order", "spared")?["code"] == "8")
    }

    @Test func aWriteBetweenTwoAttemptsDoesNotChangeAHashedID() throws {
        struct Retry: Error {}
        let container = try Fleet().device().container
        let options = try ImportOptions(flags: "entity=Note hash-id")
        let sources = [ByteSource(bytes: #"[{"text": "hello"}]"#, name: "the data")]
        let report = try container.newBackgroundContext().performAndWait { context in
            let importer = Importer(sources: sources, options: options, context: context)
            #expect(throws: Retry.self) { try importer.run { _, _ in throw Retry() } }
            try container.newBackgroundContext().performAndWait { _ = try $0.importJSON(sources, options: options) }
            return try importer.run { _, _ in }
        }
        #expect(report.inserted == 0)
        #expect(report.unchanged == 1)
    }

    @Test func onlyALongAndLargeShareOfWaitingIsTooIdle() {
        var watch = IdleWatch(startingAt: 100)
        #expect(!watch.isTooIdle(at: 100.1))
        #expect(watch.isTooIdle(at: 101))
        watch.noteWriting(seconds: 9)
        #expect(!watch.isTooIdle(at: 110))
        #expect(watch.isTooIdle(at: 115))
    }
}
