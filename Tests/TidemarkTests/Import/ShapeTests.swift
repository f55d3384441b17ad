import Foundation
import Testing
import Tidemark
import TidemarkImport

extension ImportOptions {
    /// The options that these flags give, written like "at=/data keyed".
    init(flags: String) throws {
        let pairs = flags.split(separator: " ").map { $0.split(separator: "=").map(String.init) }
        try self.init(value: { name in pairs.first { $0[0] == name }?.last }, isSet: { name in pairs.contains([name]) })
    }
}

extension Device {
    @discardableResult
    func load(_ json: String, flags: String) throws -> ImportReport { try load(json, ImportOptions(flags: flags)) }
}

@Suite struct ShapeTests {
    let device: Device

    init() throws { device = try Fleet().device() }

    @Test func aPointerIsFollowedInEveryPageAndExplainsAMiss() throws {
        let pages = #"{"a":{"x/y":[{"id":1}]},"next":2} {"a":{"x/y":[{"id":2}]}}"#
        #expect(try device.load(pages, flags: "at=/a/x~1y").inserted == 2)
        #expect(try device.get("x/y", "2") == ["id": 2])
        #expect(
            failure { try device.load(#"{"data":{"items":[]}}"#, flags: "at=/data/item") }.contains(
                "'/data' has 'items'. Did you mean"))
        #expect(failure { try device.load(#"{"a":[{"id":3}],"b":"#, flags: "at=/a") }.contains("ends in the middle"))
    }

    @Test func keyedMembersAreRecordsAndALoneObjectSuggestsIt() throws {
        let text = #"{"notes":{"k1":{"t":1},"k2":{"t":2}}}"#
        #expect(try device.load(text, flags: "entity=e dry-run").notices.joined().contains("--at /notes --keyed"))
        #expect(try device.load(text, flags: "at=/notes keyed").inserted == 2)
        #expect(try device.get("notes", "k2") == ["t": 2] && device.container.status().objects == 2)
    }

    @Test func aDjangoFixtureNamesItsEntities() throws {
        let text = #"[{"model":"shop.item","pk":1,"fields":{"n":2}},{"model":"shop.tag","pk":1,"fields":{}}]"#
        try device.load(text, flags: "")
        #expect(try device.get("shop.item", "1") == ["id": 1, "n": 2])
        #expect(failure { try device.load(text, flags: "entity=e") }.contains("several entities"))
    }

    @Test func jsonAPIResourcesGiveAttributesAndLinks() throws {
        let text = """
            {"data": {"type": "posts", "id": "1", "attributes": {"t": "x"}, "relationships": {"by": {"data": {"type": "people", "id": "9"}},
              "tags": {"data": []}, "more": {"links": {}}}}, "included": [{"type": "people", "id": "9"}], "meta": {}}
            """
        let notices = try device.load(text, flags: "entity=Post").notices.joined()
        #expect(try device.get("Post", "1") == ["by": "9", "id": "1", "t": "x", "tags": []])
        #expect(
            try device.get("people", "9") != nil && notices.contains("'meta'") && notices.contains("links and meta"))
    }

    @Test func aFeatureKeepsItsGeometryAndBothIDs() throws {
        try device.load(
            #"{"type":"FeatureCollection","id":"c","features":[{"type":"Feature","id":1,"geometry":null,"properties":{"id":"x","type":"inn"}}]}"#
        )
        #expect(try device.get("e", "1") == ["geometry": .null, "id": 1, "properties_id": "x", "type": "inn"])
    }

    @Test func mongoValuesBecomePlainAtAnyDepth() throws {
        try device.load(
            #"{"_id":{"$oid":"ab"},"l":[{"$numberLong":"9007199254740993"}],"d":{"$date":{"$numberLong":"-1"}},"n":{"$numberDouble":"NaN"},"s":{"$ref":"x"}}"#
        )
        #expect(
            try device.get("e", "ab")?.description
                == #"{"_id":"ab","d":"1969-12-31T23:59:59.999Z","l":[9007199254740993],"n":null,"s":{"$ref":"x"}}"#)
    }

    @Test(arguments: [String.Encoding.utf16, .utf16LittleEndian, .utf16BigEndian])
    func utf16ReadsAlikeAcrossItsPieces(_ encoding: String.Encoding) throws {
        let scratch = try Scratch()
        let long = String(repeating: "😀", count: 300_000)
        try #"[{"id":1,"p":"\#(long)"},{"id":2,"p":"x\#(long)"}]"#.data(using: encoding)?.write(
            to: scratch.url("e.json"))
        let file = scratch.url("e.json")
        #expect(
            try device.container.newBackgroundContext().performAndWait { try $0.importJSON(from: file) }.notices.isEmpty
        )
        #expect(try device.get("e", "1")?["p"]?.string == long && device.get("e", "2")?["p"]?.string == "x" + long)
    }

    @Test func filesThatAreNoJSONAreNamedEvenWhenSkipping() throws {
        let context = device.container.newBackgroundContext()
        #expect(
            failure { try context.performAndWait { _ = try $0.importJSON(Data("SQLite format 3".utf8)) } }.contains(
                "sqlite3 -json"))
        #expect(failure { try device.load("<html>\n{}", flags: "entity=e skip-invalid") }.contains("HTML"))
        #expect(
            failure { try device.load(#"[{"id":1},{"id":"#, flags: "entity=e skip-invalid") }.contains(
                "ends in the middle"))
    }

    @Test func anEmptyPageIsNoRecord() throws {
        #expect(try device.load(#"{"count":0,"results":[]}"#).inserted == 0)
    }
}
