import Testing
import Tidemark
import TidemarkImport

@Suite struct WrappedRecordTests {
    let device: Device

    init() throws { device = try Fleet().device() }

    @Test(arguments: [
        (#"{"rows":[{"doc":{"id":1,"n":5}},{"doc":null}]}"#, "at=/rows/*/doc"),
        (#"{"a":{"x":[{"id":1,"n":5}]},"b":{"x":[]}}"#, "at=/*/x"),
        (#"[{"id":1,"fields":{"n":5}}]"#, "unwrap=fields"), (#"[{"meta":{"ref":1},"n":5}]"#, "key=meta.ref"),
        (#"[{"meta.ref":1,"meta":{"ref":2},"n":5}]"#, "key=meta.ref"), (#"[null,{"n":5},null]"#, "keyed"),
        (#"{"n":{"1":5}}"#, "columns"),
        (#"{"index":{"_id":"1"}} {"n":4} {"update":{"_id":"1"}} {"doc":{"n":5}}"#, ""),
        (#"{"t":[{"PutRequest":{"Item":{"id":{"N":"1"},"n":{"N":"5"},"m":{"M":{"l":{"L":[{"NULL":true}]}}}}}}]}"#, ""),
    ])
    func theRecordInsideIsImported(text: String, flags: String) throws {
        #expect(try device.load(text, flags: "entity=e " + flags).entities == ["e": 1])
        #expect(try device.get("e", "1")?["n"] == 5)
    }

    @Test(arguments: [
        (#"{"rows":[{"id":"a","key":"a","doc":{"_id":"a"}}]}"#, "--at '/rows/*/doc'"),
        (#"{"hits":{"hits":[{"_id":"a","_source":{"n":1}}]}}"#, "--at /hits/hits --unwrap _source"),
        (#"{"records":[{"id":"a","createdTime":"","fields":{"n":1}}]}"#, "--at /records --unwrap fields"),
        (#"{"data":{"users":{"edges":[{"node":{"id":1}}]}}}"#, "--at '/data/users/edges/*/node' --entity users"),
        (#"{"a":{"0":1,"1":2},"b":{"0":3,"1":4}}"#, "--columns"), (#"[{"PK":"a","SK":"b"}]"#, "--key PK,SK"),
        (#"[{"id":1},{"id":2.0}]"#, "'2.0'"), (#"{"error":{"code":401}}"#, "API's error"),
        (#"[{"id":1,"n":"\u00c3\u00a9"}]"#, "byte by byte"),
    ])
    func aNoticeSaysWhatIsMeant(text: String, advice: String) throws {
        #expect(try device.load(text).notices.joined().contains(advice))
    }

    @Test func whatIsNoJSONIsNamed() {
        #expect(failure { try device.load(#"{ _id: ObjectId("5c") }"#) }.contains("MongoDB"))
        #expect(failure { try device.load("id,n\n1,2\n") }.contains("--format csv"))
    }

    @Test func recordsThatOnlyLookWrappedStayAsTheyAre() throws {
        try device.load(#"{"index":{"page":1},"id":1} {"id":2,"size":{"S":"small"}}"#)
        #expect(try device.get("e", "1")?["index"] == ["page": 1] && device.get("e", "2")?["size"] == ["S": "small"])
    }

    @Test func aDryRunShowsOldBesideNew() throws {
        let scratch = try Scratch()
        try scratch.run("import", scratch.write("e.csv", "id,n\n1,a\n2,b\n3,c\n"), "--store", "a.db")
        let lines = try scratch.run(
            "import", scratch.write("e.csv", "id,n\n1,a\n2,B\n"), "--prune", "--dry-run", "--diff", "--store", "a.db"
        ).lines
        #expect(lines.dropLast() == ["update e '2'", #"  n: "b" -> "B""#, "delete e '3'", #"  id: "3""#, #"  n: "c""#])
        #expect(try scratch.run("query", "e", "--count", "--store", "a.db").output == "3\n")
    }
}
