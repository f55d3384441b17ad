import Foundation
import TestSupport
import Testing
import Tidemark
import TidemarkBase
import TidemarkImport
import TidemarkModeling

@Suite struct TableTests {
    static let clean =
        #"{"id":"007","name":"Tea, \"green\"\nloose","price":"4"}"# + "\n"
        + #"{"id":"8","name":"5\" nail","price":null}"# + "\n"

    let device: Device

    init() throws { device = try Fleet().device() }

    @Test(arguments: [
        "id,name,price\n007,\"Tea, \"\"green\"\"\nloose\",4\n8,5\" nail,",
        "\u{FEFF}id;name;price;;\r\n007;\"Tea, \"\"green\"\"\nloose\";4;;\r\n;;;;\r\n8;5\" nail;;;\r\n",
        "Prices, May\t\t\n\t\t\nid\tname\tprice\n007\t\"Tea, \"\"green\"\"\nloose\"\t4\n8\t5\" nail\t\n",
        "Prices\rExported,2026-05-01\r\rid, name, price\r007, \"Tea, \"\"green\"\"\nloose\", 4\rid, name, price\r8, 5\" nail\r",
        "sep=|\n|id|name|price\n|007|\"Tea, \"\"green\"\"\nloose\"|4\n|8|5\" nail|\n",
    ])
    func aFileAsPeopleSaveItGivesTheSameObjects(text: String) throws {
        try device.load(text, flags: "entity=e format=csv")
        #expect(try device.answer("e") == Self.clean)
    }

    @Test(arguments: [
        ("id,n\n1,a\n2,b,c\n", "line 3: this row has 3 cells"),
        ("id,price\n1,4,50\n2,3,20\n", "line 2: this row has 3 cells"),
        ("\nid,n,n\n1,2,3\n", "line 2: the column name 'n' repeats"), ("id,n\n1,\"a\n2,b\n", "line 2: a quote"),
        ("id,n\n1,\"a\"b\n2,\"c\"\n", "line 2: a quote"), ("id;a,b\n1;2,3\n", "line 1: the header has more than one"),
        ("<html>\n<p>a,b</p>\n", "line 1"),
    ])
    func whatIsAmbiguousIsNamedWithItsLine(text: String, complaint: String) {
        #expect(failure { try device.load(text, flags: "entity=e format=csv") }.contains(complaint))
    }

    @Test func aTitleAsWideAsTheTableAndANoteInTheMarginAreNoTrouble() throws {
        try device.load("Price list,May,\n\nid,name,\n1,Tea,note\n", flags: "entity=e format=csv")
        #expect(try device.get("e", "1") == ["column3": "note", "id": "1", "name": "Tea"])
    }

    @Test func listsObjectsAndIDsComeInAgain() throws {
        let model =
            #"{"entities": {"E": {"attributes": {"j": "json?"}, "relationships": {"t": {"to": "E", "many": true}}}}}"#
        let typed = try Fleet().device(model: Model(json: model))
        try typed.load("'@id,j,t\na,plain,[]\nb,\"{\"\"k\"\":1}\",\"[\"\"a\"\"]\"\n", flags: "entity=E format=csv")
        #expect(try typed.get("E", "b") == ["j": ["k": 1], "t": ["a"]] && typed.get("E", "a")?["j"] == "plain")
    }

    @Test func numbersInATableWithoutAModelHaveTheirExtremes() throws {
        try device.load("id,t\n1,9\n2,10\n", flags: "entity=e format=csv")
        #expect(try device.answer("e", ["select": "min(t),max(t)"], asCSV: true) == "min(t),max(t)\n9,10\n")
    }

    @Test func skippedRowsAreNamedAndTheOthersImported() throws {
        let report = try device.load(
            "Title\nid,n\n1,a\n,\n2,\"b\"c\n3,c,d\n4,d\n5,e\n", flags: "entity=e format=csv skip-invalid")
        #expect(report.entities == ["e": 3] && report.rejections.count == 2)
        #expect(
            report.notices.joined().contains("title above the header, in line 1")
                && report.notices.joined().contains("empty, in line 4"))
    }

    @Test(arguments: 1...40) func randomTablesGoOutAndComeInAgain(seed: Int) throws {
        var random = SeededRandom(seed)
        let pieces = [
            "a", "é", "😀", ",", ";", "\t", "\"", "\n", "\r", "\r\n", " ", "'", "=", "-1", "+", "@", "007", "1.50", "id",
        ]
        let names = (0..<random.below(5)).map { "c\($0)" + random.pick(pieces) }
        let records = (0..<1 + random.below(20)).map { number in
            let cells = names.map {
                (
                    $0,
                    random.chance(20)
                        ? .null : JSONValue((0...random.below(4)).map { _ in random.pick(pieces) }.joined())
                )
            }
            return JSONValue(members: [("id", JSONValue("r\(number)"))] + cells)
        }
        try device.load(JSONValue(records).description)
        let copy = try Fleet().device()
        let table = try device.answer("e", asCSV: true)
        try copy.load(table, flags: "entity=e format=csv")
        #expect(try copy.export() == device.export(), "\(table.debugDescription)")
    }

    @Test func anInferredModelKeepsWhatANumberWouldChange() throws {
        var options = ImportOptions(entity: "e")
        options.format = .csv
        let text = "id;zip;price;weight;day;ok\n1;007;4,50;1.200;2026-01-01;TRUE\n2;8;3;2;2026-01-02;false\n"
        let typed = try Fleet().device(
            model: Model.infer(from: [ByteSource(bytes: Bytes(text), name: "text")], options: options).model)
        try typed.load(text, options)
        #expect(
            try typed.get("E", "1")?.description
                == #"{"day":"2026-01-01","id":1,"ok":true,"price":"4.50","weight":"1.200","zip":"007"}"#)
    }

    @Test(arguments: [
        #"[{"id":""},{"id":"a"}]"#, #"[{"id":{"a":1}},{"id":[1]}]"#, #"[{"id":true},{"id":null}]"#,
        #"[{"id":1.0},{"id":"1"}]"#,
    ])
    func anInferredModelAcceptsOddIDs(text: String) throws {
        let model = try Model.infer(
            from: [ByteSource(bytes: Bytes(text), name: "text")], options: ImportOptions(entity: "e")
        ).model
        #expect(try Fleet().device(model: model).load(text).inserted == 2)
    }

    @Test func packedAndEncodedFilesAreReadAndDamagedOnesNamed() throws {
        let scratch = try Scratch()
        try Data("id,name\n1,caf".utf8 + [0xE9]).write(to: scratch.url("e.csv"))
        #expect(
            try scratch.run("import", "e.csv", "--store", "a.db", status: 1).errors.contains(
                "line 2: the text is not UTF-8"))
        let pack =
            "gzip -k e.csv; xz -k e.csv; head -c 30 e.csv.xz > cut.csv.xz; python3 -m zipfile -c one.zip e.csv; python3 -m zipfile -c two.zip e.csv e.csv.gz"
        try #require(try scratch.spawn(["sh", "-ec", pack]).wait() == 0)
        for name in ["e.csv", "e.csv.gz", "e.csv.xz", "one.zip"] {
            try scratch.run("import", name, "--encoding", "windows-1252", "--store", name + ".db")
            #expect(try scratch.run("get", "e", "1", "--store", name + ".db").output.contains("café"))
        }
        #expect(
            try scratch.run("import", "cut.csv.xz", "--store", "a.db", status: 1).errors.contains("cannot be unpacked"))
        #expect(try scratch.run("import", "two.zip", "--store", "a.db", status: 1).errors.contains("several files"))
        #expect(
            try scratch.run("import", "e.csv", "--encoding", "klingon", "--store", "a.db", status: 2).errors.contains(
                "iconv -l"))
    }
}
