import Testing
import Tidemark
import TidemarkBase
import TidemarkImport

@Suite struct ImportTests {
    let device: Device

    init() throws { device = try Fleet().device() }

    @Test(arguments: [
        #"[{"id":1,"p":"a"},{"id":2}]"#, "{\"id\":1,\"p\":\"a\"}\r\n\r\n{\"id\":2}\n", #"{"id":1,"p":"a"}{"id":2}"#,
        #"{"page":1,"data":[{"id":1,"p":"a"},{"id":2}]}"#, "\u{FEFF}// mine\n[{\"p\":\"a\",\"id\":1,},{\"id\":2},]",
        #"[{"id":1,"p":"a"}] [{"id":2}]"#,
    ])
    func everyShapeGivesTheSameObjects(_ text: String) throws {
        #expect(try device.load(text).inserted == 2)
        #expect(try [device.get("e", "1"), device.get("e", "2")] == [["id": 1, "p": "a"], ["id": 2]])
    }

    @Test func anObjectOfArraysNamesItsEntitiesAndWhatItLeftOut() throws {
        let text = #"{"posts":[{"id":1}],"total":2,"users":[{"id":1},{"id":2}]}"#
        #expect(try device.load(text, ImportOptions()).notices.joined().contains("'total'"))
        #expect(try device.container.status().json["entities"] == ["posts": 1, "users": 2])
        #expect(failure { try device.load(text) }.contains("'posts', 'users'"))
    }

    @Test func anObjectWithAKeyIsOneRecord() throws {
        #expect(try device.load(#"{"lines":[{"id":9}],"_ID":"o"}"#).notices.joined().contains("one record"))
        #expect(try device.get("e", "o")?["lines"] == [["id": 9]])
    }

    @Test func absentLeavesAloneNullClearsAndEqualWritesNothing() throws {
        try device.load(#"{"id":"1","p":1,"q":2}"#)
        #expect(try device.load(#"{"id":"1","q":null}"#).updated == 1)
        #expect(try device.get("e", "1") == ["id": "1", "p": 1, "q": .null])
        try device.sync()
        #expect(try device.load(#"{"id":"1","p":1}"#).unchanged == 1)
        #expect(try device.container.status().pending == 0)
    }

    @Test func aRepeatedKeyIsOneObjectAndImportsAgainWithoutWriting() throws {
        let text = #"[{"id":1,"p":"early","q":1},{"id":2},{"id":1,"p":"late"}]"#
        let first = try device.load(text)
        #expect(first.inserted == 2 && first.updated == 0 && first.notices.joined().contains("e '1'"))
        #expect(try device.get("e", "1") == ["id": 1, "p": "late", "q": 1])
        try device.sync()
        #expect(try device.load(text).unchanged == 2)
        #expect(try device.container.status().pending == 0)
    }

    @Test func aKeyOfSeveralFieldsIsAnArrayWhateverTheSpellingOfItsNumbers() throws {
        let options = ImportOptions(entity: "e", key: ["shop", "n"])
        #expect(try device.load(#"[{"shop":"x","n":1},{"shop":"x","n":"1"}]"#, options).inserted == 1)
        #expect(try device.get("e", #"["x",1]"#) != nil)
        #expect(failure { try device.load(#"{"shops":"x","n":1}"#, options) }.contains("Did you mean 'shops'?"))
    }

    @Test func recordsWithoutIDsAreNewEachTimeUnlessNamedByContent() throws {
        #expect(try device.load(#"[{"p":1}]"#).notices.joined().contains("--hash-id"))
        #expect(try device.load(#"[{"p":1}]"#).inserted == 1)
        let hashed = ImportOptions(entity: "h", hashesIDs: true)
        #expect(try device.load(#"[{"p":1,"q":2},{"q":2,"p":1},{"p":1,"q":2},{"p":2}]"#, hashed).inserted == 4)
        #expect(try device.load(#"[{"p":2},{"p":1,"q":2},{"p":1,"q":2}]"#, hashed).unchanged == 3)
    }

    @Test func anExportImportsBackByteForByte() throws {
        try device.load(
            #"[{"id":"é","n":1.50,"big":123456789012345678901234567890},{"id":"e\u0301","\u0000":{"b":1,"a":2}},{}]"#)
        let other = try device.fleet.device()
        #expect(try other.load(device.export(), ImportOptions()).inserted == 3)
        #expect(try Bytes(other.export()) == Bytes(device.export()))
    }

    @Test func severalErrorsAreNamedByLineAndNothingChanges() throws {
        let message = failure { try device.load("{\"id\":1}\n{\"id\":[]}\n{\"id\":3,\"p\":1,\"p\":2}\n{\"id\":tru}\n") }
        #expect(
            message == """
                the data: line 2: 'id' is [], but an id must be a string or a number. Name another field with ImportOptions.key.
                the data: line 3: the property 'p' appears twice with different values. Keep one of them.
                the data: line 4: expected the rest of 'true', found '}'.
                Nothing was imported.
                """)
        #expect(try device.container.status().objects == 0)
    }

    @Test func recordsPastTheLimitsAreRefusedByName() throws {
        func nested(_ levels: Int) -> String {
            #"[{"id":1,"p":"# + String(repeating: "[", count: levels - 1) + String(repeating: "]", count: levels - 1)
                + "}]"
        }
        #expect(failure { try device.load(nested(129)) }.contains("128 levels"))
        #expect(
            failure { try device.load(#"[{"p":""# + String(repeating: "x", count: 16 << 20) + "\"}]") }.contains(
                "16 MiB"))
        #expect(failure { try device.load("{\"id\":\"\(String(repeating: "x", count: 2049))\"}") }.contains("2,048"))
        try device.load(nested(128))
        try device.fleet.level(device, device.fleet.device())
        #expect(try device.fleet.device().load(device.export(), ImportOptions()).inserted == 1)
    }
}

extension ImportTests {
    @Test func eachBrokenLineIsBlamedItself() {
        let message = failure { try device.load("{\"id\":1}\n{\"id\":2,\"a\":\n{\"id\":3}\n{\"id\":x}\n{\"id\":5}\n") }
        #expect(
            message.split(separator: "\n").map { $0.prefix(16) } == [
                "the data: line 2", "the data: line 4", "Nothing was impo",
            ])
    }

    @Test func anEmptyWrapperHasNoRecordsAndAMixedArrayIsAnError() throws {
        #expect(try device.load(#"{"expenses": []}"#).inserted == 0)
        #expect(
            failure { try device.load(#"{"a":[{"id":1}],"b":[null,{"id":2}]}"#, ImportOptions()) }.contains(
                "expected an object"))
    }

    @Test func anObjectThatOutgrewARecordStillImportsFromAnExport() throws {
        for name in ["p", "q"] {
            try device.put("e", "big", JSONValue(members: [(name, JSONValue(String(repeating: "x", count: 9 << 20)))]))
        }
        #expect(try device.fleet.device().load(device.export(), ImportOptions()).inserted == 1)
    }
}
