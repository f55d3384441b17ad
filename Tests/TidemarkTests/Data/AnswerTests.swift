import Foundation
import TestSupport
import Testing
import Tidemark
import TidemarkBase
import TidemarkOS

@Suite struct AnswerTests {
    static func model(search: String) throws -> Model {
        try Model(
            json: """
                {"entities": {"Sale": {"key": "id", "attributes": {"id": "string", "at": "date?", "total": "decimal?", "n": "integer?"}},
                  "Thing": {\(search) "attributes": {"name": "string?"}}, "Tool": {"parent": "Thing"}}}
                """)
    }

    let device: Device

    init() throws {
        device = try Fleet().device(model: Self.model(search: #""search": ["name"],"#))
        try device.load(
            """
            {"id":"a","at":"2026-03-01T23:30:00Z","total":"0.10","n":9223372036854775807,"form":{"ok":true,"x":1.10}}
            {"id":"b","at":"2026-03-01T23:30:00.5Z","total":"0.20","n":9223372036854775807,"form":{"x":"2"}}
            {"id":"c","at":"2026-04-02T00:00:00Z","total":"12345678901234567890.5"} {"id":"d","total":"-9"}
            """, flags: "entity=Sale")
    }

    @Test func sumsAreExactAndExtremesGoByType() throws {
        #expect(
            try device.answer(
                "Sale", ["select": "sum(total), sum(n),sum(form.x),min(total),max(at),count(n),count()"], asCSV: true)
                    == """
                    sum(total),sum(n),sum(form.x),min(total),max(at),count(n),count()
                    12345678901234567881.80,18446744073709551614,3.10,-9,2026-04-02T00:00:00Z,2,4

                    """)
        #expect(
            try device.answer("Sale", ["select": "avg(total),max(at)", "where": "n > 0"])
                == #"{"avg(total)":0.15,"max(at)":"2026-03-01T23:30:00.5Z"}"# + "\n")
        #expect(
            try device.answer("Sale", ["select": "sum(total),count()", "where": "n < 0"])
                == #"{"sum(total)":null,"count()":0}"# + "\n")
    }

    @Test func groupsComeSortedAndDaysFollowTheZone() throws {
        #expect(
            try device.answer("Sale", ["group-by": "day(at)"], asCSV: true)
                == "day(at),count()\n,1\n2026-03-01,2\n2026-04-02,1\n")
        #expect(
            try device.answer(
                "Sale", ["group-by": "day(at)", "zone": "Europe/Oslo", "offset": "1", "limit": "1"], asCSV: true)
                == "day(at),count()\n2026-03-02,2\n")
        #expect(
            try device.answer(
                "Sale", ["group-by": "month(at)", "select": "count()", "sort": "-sum(total)"], asCSV: true)
                == "month(at),count()\n2026-04,1\n2026-03,2\n,1\n")
    }

    @Test func selectedValuesKeepTheirJSON() throws {
        #expect(
            try device.answer("Sale", ["select": "form.ok,form.x,total", "limit": "1"])
                == #"{"form.ok":true,"form.x":1.10,"total":"0.10"}"# + "\n")
    }

    @Test(arguments: [
        (["select": "id,count()"], "--group-by"), (["select": "sum(id)"], "cannot take"),
        (["select": "summ(n)"], "no function"),
        (["group-by": "count()"], "--select"), (["group-by": "day(at)", "zone": "../../etc/passwd"], "no time zone"),
        (["select": "sum(form)"], "cannot be added up"),
    ])
    func aMistakeIsNamed(flags: [String: String], complaint: String) {
        #expect(failure { _ = try device.answer("Sale", flags) }.contains(complaint))
    }

    @Test(arguments: ["Europe/Dublin", "America/New_York", "Australia/Lord_Howe", "Asia/Kolkata", "America/Nuuk"])
    func aZoneAgreesWithTheSystem(name: String) throws {
        let scratch = try Scratch()
        let moments = (0..<2000).map { -1_000_000_000 + $0 * 2_600_003 }
        let run = try scratch.spawn(
            ["date", "-f", "-", "+%::z"], input: moments.map { "@\($0)\n" }.joined(), environment: ["TZ": name])
        run.wait()
        let expected = run.lines.map {
            ($0.first == "-" ? -1 : 1) * $0.dropFirst().split(separator: ":").reduce(0) { 60 * $0 + (Int($1) ?? 0) }
        }
        let zone = try Zone(named: name)
        #expect(moments.map { zone.offset(at: Instant(microseconds: $0 * 1_000_000)) } == expected)
    }

    @Test func textComparesAndSortsAsPeopleExpect() throws {
        let names = ["Äpfel", "item9", "Item10", "item010b", "STRASSE", "Zebra"]
        for (index, name) in names.enumerated() {
            try device.put("Thing", String(9 - index), ["name": JSONValue(name)])
        }
        #expect(try device.ids("Thing", ["sort": "natural(name)"]) == ["9", "8", "7", "6", "5", "4"])
        #expect(try device.ids("Thing", ["where": "name BEGINSWITH[cd] 'ap' OR name ==[cd] 'straße'"]) == ["5", "9"])
    }

    @Test(arguments: 1...5) func aSearchFindsTheSameWithAnIndexAsWithout(seed: Int) throws {
        var random = SeededRandom(seed)
        let scanning = try device.fleet.device(model: Self.model(search: ""))
        let words = ["Crème", "cream", "FRAÎCHE", "茶", "it's", "a-b", "OR", "\"x\"", "007", "NEAR(", "straße"]
        var matchCount = 0
        for step in 0..<40 {
            let (writer, number) = (random.pick([device, scanning]), random.below(8))
            let (entity, id) = (number < 4 ? "Thing" : "Tool", String(number))
            if random.chance(20), try writer.get(entity, id) != nil {
                try writer.delete(entity, id)
            } else {
                try writer.put(
                    entity, id, ["name": JSONValue((0..<3).map { _ in random.pick(words) }.joined(separator: " "))])
            }
            try device.fleet.level(device, scanning)
            if step == 20 {
                for search in ["", #""search": ["name"],"#] {
                    _ = try ObjectService(device.container).migrate(to: Self.model(search: search), isDryRun: false)
                }
            }
            let flags = [
                "search": (0...random.below(2)).map { _ in random.pick(words).prefix(1 + random.below(5)).uppercased() }
                    .joined(separator: " ")
            ]
            let found = try device.ids(entity, flags)
            #expect(try found == scanning.ids(entity, flags))
            matchCount += found.count
        }
        #expect(matchCount > 0)
    }

    @Test func anErasedWordLeavesTheIndex() throws {
        let scratch = try Scratch()
        try scratch.run(
            "model", "apply", scratch.write("m.json", Self.model(search: #""search": ["name"],"#).json), "--store",
            "a.db")
        for (id, name) in [("1", "xylophonic"), ("2", "kept")] {
            try scratch.run("put", "Thing", id, #"{"name": "\#(name)"}"#, "--store", "a.db")
        }
        try scratch.run("delete", "Thing", "1", "--erase", "--store", "a.db")
        #expect(try Data(contentsOf: scratch.url("a.db")).range(of: Data("xylophonic".utf8)) == nil)
        try scratch.run("verify", "--store", "a.db")
    }
}
