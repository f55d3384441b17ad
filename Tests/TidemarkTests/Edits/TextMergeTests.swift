import TestSupport
import Testing
import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkStore
import TidemarkSync

@Suite struct TextMergeTests {
    static let note = "The gate sticks.\n\nThe roof is dry.\n\nThe well needs a lid.\n"

    func merge(_ base: String, _ mine: String, _ theirs: String) -> String? {
        let values = [base, mine, theirs].map { JSONValue($0).json }
        let merged = MergeStrategy.text.merging(values[1], with: values[2], from: values[0])
        #expect(merged == MergeStrategy.text.merging(values[2], with: values[1], from: values[0]))
        return merged?.unquoted.string
    }

    // MARK: Histories

    @Test(arguments: [false, true])
    func threeDevicesEachEditAnotherParagraph(everyReplyIsLostOnce: Bool) throws {
        let room = try Stockroom(["note": JSONValue(Self.note)])
        let edits = [(room.a, "sticks", "sticks badly"), (room.b, "dry", "leaking"), (room.c, "a lid", "a new lid")]
        var wanted = Self.note
        for (device, old, new) in edits {
            try device.put("Item", "x", ["note": JSONValue(Self.note.replacing(old, with: new))])
            wanted.replace(old, with: new)
        }
        for (device, _, _) in edits where everyReplyIsLostOnce { try device.syncLosingThePushReply() }
        try room.level()
        #expect(try room.a.value("note")?.string == wanted)
        #expect(try room.conflicts().isEmpty)
    }

    @Test(arguments: [false, true])
    func aParagraphWhoseReplyWasLostStaysRemoved(editsAgain: Bool) throws {
        let room = try Stockroom(["note": JSONValue(Self.note)])
        let longer = Self.note + "\nThe barn is empty.\n"
        try room.a.put("Item", "x", ["note": JSONValue(longer)])
        try room.a.syncLosingThePushReply()
        if editsAgain { try room.a.put("Item", "x", ["note": JSONValue(longer.replacing("sticks", with: "swings"))]) }
        try room.b.sync()
        try room.b.put("Item", "x", ["note": JSONValue(Self.note)])
        try room.b.sync()
        try room.level()
        #expect(
            try room.a.value("note")?.string == (editsAgain ? Self.note.replacing("sticks", with: "swings") : Self.note)
        )
        #expect(try room.conflicts().isEmpty)
    }

    @Test func twoDevicesChangeOneWordDifferently() throws {
        let room = try Stockroom(["note": JSONValue(Self.note)])
        let texts = ["wet", "gone"].map { JSONValue(Self.note.replacing("dry", with: $0)) }
        try room.a.put("Item", "x", ["note": texts[0]])
        try room.b.put("Item", "x", ["note": texts[1]])
        try room.level()
        #expect(try room.a.value("note") == texts[1])
        let conflict = try #require(room.conflicts().first)
        #expect(conflict.discarded == texts[0])
        #expect(conflict.explanation.contains("is wet") && conflict.explanation.contains("is gone"))
    }

    @Test func aWriteThatHadSeenACopysEditOfTheSameStampIsStillARival() throws {
        let room = try Stockroom()
        room.a.clockOffset.with { $0 = 3_600_000_000 }
        try room.a.put("Item", "x", ["note": "The roof is dry."])
        try room.level()
        let sharedID = try room.b.store.read(\.replica)
        try room.c.store.write { try $0.replicator.renameReplica(to: sharedID) }
        try room.b.put("Item", "x", ["note": "The roof is wet."])
        try room.c.put("Item", "x", ["note": "The roof is gone."])
        try room.b.sync()
        try room.a.sync()
        try room.a.put("Item", "x", ["note": "The roof is very wet."])
        try room.level()
        #expect(try room.c.value("note") == "The roof is very wet.")
        #expect(try room.c.conflicts().map(\.discarded) == ["The roof is gone."])
    }

    @Test func manyEditsOnEachSideStillMerge() throws {
        let room = try Stockroom(["note": JSONValue(Self.note)])
        for count in 1...9 {
            try room.a.put(
                "Item", "x", ["note": JSONValue(Self.note.replacing("sticks", with: "sticks \(count) times"))])
            try room.b.put("Item", "x", ["note": JSONValue(Self.note.replacing("a lid", with: "\(count) lids"))])
            try room.b.sync()
        }
        try room.level()
        #expect(try room.a.value("note") == "The gate sticks 9 times.\n\nThe roof is dry.\n\nThe well needs 9 lids.\n")
    }

    @Test func membersOfAJSONValueMergeFromItsDefault() throws {
        let room = try Stockroom()
        try room.a.put("Item", "x", ["form": ["place": ["lat": 1], "tags": ["a"]]])
        try room.b.put("Item", "x", ["form": ["place": ["lon": 2]]])
        try room.level()
        #expect(try room.a.value("form") == ["place": ["lat": 1, "lon": 2], "tags": ["a"]])
        #expect(try room.conflicts().isEmpty)
    }

    @Test func anErasureTakesTheValueThatAnEditStartedFrom() throws {
        let room = try Stockroom(["note": "secret"])
        try room.a.erase("Item", "x")
        try room.b.put("Item", "x", ["note": "harmless"])
        try room.a.sync()
        try room.b.sync {
            $0.request.operation == .pull ? .success(try room.fleet.answer($0)) : .failure(SyncFault(.cut, ""))
        }
        let note = try room.b.store.read { try $0.load(ObjectKey(entity: "Item", id: "x"))?.state["note"] }
        #expect(note?.pending != nil && note?.pending?.bases == nil)
    }

    // MARK: The merge itself

    @Test(arguments: [
        ["a red car", "a blue car", "a red bus", "a blue bus"],
        ["one two three", "One two three", "one two three four", "One two three four"],
        ["needs paint", "needs oil", "needs paint\nmore", "needs oil\nmore"],
        ["a\nb\nc", "a\nc", "a\nb\nC", "a\nC"],
        ["a\r\nb\r\n", "A\r\nb\r\n", "a\r\nB\r\n", "A\r\nB\r\n"],
        ["a\n\nb\n", "a\n\nnew\n\nb\n", "A\n\nnew\n\nb\n", "A\n\nnew\n\nb\n"],
        ["今日は晴れです。", "明日は晴れです。", "今日は雨です。", "明日は雨です。"],
    ])
    func differentPartsMerge(texts: [String]) { #expect(merge(texts[0], texts[1], texts[2]) == texts[3]) }

    @Test(arguments: [
        ["it costs 4.50", "it costs 5.50", "it costs 4.75"], ["a\n", "a\nb\n", "a\nc\n"],
        ["a\nb c\nd\n", "a\nd\n", "a\nb C\nd\n"], ["m\na\nb\nc\nd\n", "a\nb\nm\nc\nd\n", "a\nb\nc\nd\nm\n"],
        [
            "Call Bob. Pay rent. Buy milk. Fix it.", "Pay rent. Buy milk. Call Bob. Fix it.",
            "Pay rent. Buy milk. Fix it. Call Bob.",
        ],
    ])
    func theSamePartDoesNot(texts: [String]) { #expect(merge(texts[0], texts[1], texts[2]) == nil) }

    @Test(arguments: [
        [#"{"a":1,"b":2}"#, #"{"a":3,"b":2}"#, #"{"a":1}"#, #"{"a":3}"#],
        [#"{"a":{"x":1,"y":2}}"#, #"{"a":{"y":2,"x":1},"b":1}"#, #"{"a":5}"#, #"{"a":5,"b":1}"#],
        [#"{"a":[1]}"#, #"{"a":[1,2]}"#, #"{"a":[0,1]}"#, "none"],
        [#"{"a":{"x":1}}"#, "{}", #"{"a":{"x":2}}"#, "none"],
        ["null", #"{"a":1}"#, #"{"b":1}"#, #"{"b":1,"a":1}"#],
        ["[1]", "[2]", "[3]", "none"],
    ])
    func fieldsMergeByMember(values: [String]) {
        let merged = MergeStrategy.fields.merging(Bytes(values[1]), with: Bytes(values[2]), from: Bytes(values[0]))
        #expect(merged?.string ?? "none" == values[3])
    }

    @Test(arguments: 1...20)
    func editsOfDifferentLinesAllSurviveInAnyOrderAndNothingIsDoubled(seed: Int) throws {
        var random = SeededRandom(seed)
        for _ in 0..<20 {
            // For each line, who edits it, if anyone does, and what it becomes.
            let lines = (0..<1 + random.below(12)).map { number in
                let old = "line \(number) of old\n"
                let new = random.pick([
                    "", "line \(number) anew\n", old + "after \(number)\n", old + "\nafter \(number)\n",
                ])
                return (
                    old: old, new: new, editor: random.below(4), kept: "kept \(number)\n" + random.pick(["", "\n"])
                )
            }
            func text(_ editors: Int...) -> String {
                lines.map { (editors.contains($0.editor) ? $0.new : $0.old) + $0.kept }.joined()
            }
            #expect(merge(text(), text(0), text(1)) == text(0, 1))
            #expect(merge(text(), text(0, 1), text(2)) == merge(text(), text(0), text(1, 2)))
            #expect(merge(text(), text(0, 1), text(1, 2)) == text(0, 1, 2))
            #expect(merge(text(), text(0), text(0)) == text(0))
        }
    }

    @Test func textsThatDifferTooMuchAreNotCompared() {
        let base = (0..<3000).map { "a\($0)\n" }.joined()
        #expect(merge(base, base.replacing("a", with: "b"), base + "end\n") == nil)
    }

    @Test(arguments: 1...10)
    func statesWithCompanionsMergeInAnyOrder(seed: Int) {
        var random = SeededRandom(seed)
        let names = [
            "n", Companion.name(.replacedTotals, of: "n"), Total(of: "n", writer: 1, begun: 2).name, CellName.floor,
        ]
        func state() -> ObjectState {
            let cells = names.filter { _ in random.chance(60) }.map { name in
                let value = name == CellName.floor ? "" : "[\(random.below(3)),\(random.below(3)),0]"
                return Cell(name: name, value: Bytes(value), stamp: Stamp(time: UInt64(random.below(4)), replica: 1))
            }
            return ObjectState().merged(with: ObjectState(cells: cells))
        }
        for _ in 0..<200 {
            let states = [state(), state(), state()]
            #expect(states[0].merged(with: states[1]) == states[1].merged(with: states[0]))
            #expect(
                states[0].merged(with: states[1]).merged(with: states[2])
                    == states[0].merged(with: states[1].merged(with: states[2])))
            #expect(states[0].merged(with: states[0]) == states[0])
        }
    }
}
