import Testing
import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkProtocol
import TidemarkSync

/// A reader that has an object gets only the cells that have changed.
@Suite struct AbridgedPageTests {
    private let fleet: Fleet
    private let writer: Device
    private let reader: Device
    private let scan = JSONValue(String(repeating: "scan ", count: 20_000))

    init() throws {
        fleet = try Fleet()
        writer = try fleet.device()
        reader = try fleet.device()
        try writer.put("e", "x", ["scan": scan, "seen": false])
        try fleet.level(writer, reader)
    }

    /// Syncs the reader, and returns the size of the objects of each page that had any, before compression.
    private func pageSizes() throws -> [Int] {
        var sizes: [Int] = []
        try reader.sync { message in
            let response = try fleet.answer(message)
            sizes.append(try response.reply().objects.count)
            return .success(response)
        }
        return sizes.filter { $0 > 0 }
    }

    @Test func aSmallEditLeavesOutTheLargeValueBesideIt() throws {
        for count in 1...3 {
            try writer.put("e", "x", ["count": JSONValue(count)])
            try writer.sync()
        }
        #expect(try pageSizes().reduce(0, +) < 200)
        #expect(try reader.export() == writer.export())
    }

    @Test func aSmallEditLeavesOutTheMembersOfALongList() throws {
        let model = """
            {"entities": {
              "List": {"attributes": {"title": "string?"},
                "relationships": {"songs": {"to": "Song", "many": true, "ordered": true, "inverse": "lists"}}},
              "Song": {"relationships": {"lists": {"to": "List", "many": true, "inverse": "songs"}}}}}
            """
        for device in [writer, reader] {
            _ = try device.store.write(.migration) { try $0.migrator.adopt(Model(json: model)) }
        }
        let songs = (0..<500).map { #"{"id": "s\#($0)"}"# }.joined(separator: ",")
        try writer.load(#"[{"id": "all", "songs": [\#(songs)]}]"#, ImportOptions(entity: "List"))
        try fleet.level(writer, reader)
        try writer.put("List", "all", ["title": "All"])
        try writer.sync()
        #expect(try pageSizes().reduce(0, +) < 200)
        #expect(try reader.export() == writer.export())
    }

    @Test func aReaderThatHasOverwrittenTheLargeValueAsksForTheWholeState() throws {
        try writer.put("e", "x", ["seen": true])
        try writer.sync()
        try reader.put("e", "x", ["scan": "shorter"])
        #expect(try pageSizes().map { $0 > 100_000 } == [false, true])
        try fleet.level(writer, reader)
        #expect(try writer.get("e", "x")?["scan"] == "shorter")
        #expect(try reader.get("e", "x")?["seen"] == true)
        #expect(try reader.conflicts().isEmpty)
    }

    @Test func twoEditsOfOneSmallValueAreStillAConflict() throws {
        try reader.put("e", "x", ["seen": "by the reader"])
        try writer.put("e", "x", ["seen": "by the writer"])
        try writer.sync()
        #expect(try pageSizes().reduce(0, +) < 200)
        #expect(try reader.conflicts().map(\.discarded) == ["by the reader"])
    }

    @Test func aNewDeviceGetsWholeStates() throws {
        try writer.put("e", "x", ["seen": true])
        try writer.sync()
        let newcomer = try fleet.device()
        try newcomer.sync()
        #expect(try newcomer.get("e", "x")?["scan"] == scan)
    }
}
