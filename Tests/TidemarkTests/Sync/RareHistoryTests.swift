import Foundation
import Testing
import Tidemark
import TidemarkImport
import TidemarkSync

/// Rare histories of whole devices, each of which once lost a write or showed the wrong thing.
@Suite struct RareHistoryTests {
    let fleet: Fleet

    init() throws { fleet = try Fleet() }

    func device(_ entities: String) throws -> Device {
        try fleet.device(model: Model(json: #"{"entities": {\#(entities)}}"#))
    }

    @Test func aRestoredHubBringsBackAVersionThatAPageHadSkipped() throws {
        let writer = try fleet.device()
        let reader = try fleet.device(pageBytes: 1)
        for id in ["skipped", "first", "second"] {
            try writer.put("e", id, ["v": 1])
            try writer.sync()
        }
        let restore = try fleet.backUpHub()
        try writer.put("e", "skipped", ["v": 2])
        try writer.sync()
        try reader.sync {
            $0.request.cursor > 0 ? .failure(SyncFault(.passing, "down")) : .success(try fleet.answer($0))
        }
        try restore()
        try reader.sync()
        #expect(try reader.get("e", "skipped") == ["v": 1])
    }

    @Test func aValueThatMetADeleteAndWasOverwrittenLeavesTheListWhenItIsErased() throws {
        let lister = try fleet.device()
        let eraser = try fleet.device()
        let editor = try fleet.device()
        try eraser.put("e", "x")
        try fleet.level(eraser, lister, editor)
        try eraser.put("e", "x", ["v": "secret"])
        try lister.delete("e", "x")
        try eraser.sync()
        try editor.sync()
        try lister.sync()
        try editor.put("e", "x", ["v": "later"])
        try fleet.level(editor, lister, eraser)
        #expect(try lister.conflicts().map(\.discarded) == ["secret"])
        try eraser.container.compact(olderThanDays: 0)
        try fleet.level(eraser, lister)
        #expect(try lister.conflicts().isEmpty)
    }

    @Test func aLostDeleteStaysListedWhenItsTombstoneIsErased() throws {
        let deleter = try fleet.device()
        let creator = try fleet.device()
        try deleter.put("e", "x")
        try deleter.delete("e", "x")
        try deleter.sync()
        try creator.put("e", "x")
        try creator.sync()
        try deleter.container.compact(olderThanDays: 0)
        try fleet.level(deleter, creator)
        #expect(try creator.conflicts().map { [$0.kept, $0.discarded] } == [[true, false]])
    }

    @Test func aNewObjectOrdersTheMembersThatStillLinkToItsID() throws {
        let device = try device(
            """
            "List": {"relationships": {"items":
                {"to": "Item", "inverse": "list", "many": true, "ordered": true, "onDelete": "noAction"}}},
            "Item": {"relationships": {"list": {"to": "List", "inverse": "items", "optional": true}}}
            """)
        for id in ["a", "b"] { try device.put("Item", id) }
        try device.put("List", "l", ["items": ["a", "b"]])
        try device.delete("List", "l")
        try device.put("List", "l", ["items": ["b", "a"]])
        #expect(try device.get("List", "l")?["items"] == ["b", "a"])
    }

    @Test func aLinkThatLeadsToAHiddenNamesakeIsRefusedWithThatCause() throws {
        let entities = """
            "Base": {"relationships": {"box": {"to": "Box", "inverse": "items", "optional": true}}},
            "Sub": {"parent": "Base"},
            "Box": {"relationships": {"items": {"to": "Base", "many": true, "onDelete": "cascade"}}},
            "Note": {"relationships": {"about": {"to": "Base", "optional": true}}}
            """
        let a = try device(entities)
        let b = try device(entities)
        try a.put("Box", "box")
        try fleet.level(a, b)
        try a.delete("Box", "box")
        try b.put("Base", "x", ["box": "box"])
        try fleet.level(a, b)
        try a.put("Sub", "x")
        #expect(failure { try a.put("Note", "n", ["about": "x"]) }.contains("the hidden Base 'x' has this id too"))
    }

    @Test func aRevivedObjectLeavesTheDeletedParentOfItsNamesake() throws {
        let entities = """
            "Base": {"relationships": {"boxes": {"to": "Box", "inverse": "items", "many": true}}},
            "Sub": {"parent": "Base", "attributes": {"v": "integer?"}, "relationships": {
                "user": {"to": "User", "inverse": "uses", "optional": true, "onDelete": "deny"}}},
            "Box": {"relationships": {"items": {"to": "Base", "inverse": "boxes", "many": true, "onDelete": "cascade"}}},
            "User": {"relationships": {"uses": {"to": "Sub", "inverse": "user", "many": true}}}
            """
        let a = try device(entities)
        let b = try device(entities)
        let c = try device(entities)
        try b.put("User", "u")
        try b.put("Sub", "x")
        try fleet.level(b, c)
        try b.delete("Sub", "x")
        try c.put("Sub", "x", ["user": "u"])
        try a.put("Base", "x")
        try a.put("Box", "box", ["items": ["x"]])
        try a.delete("Box", "box")
        try fleet.level(a, b, c)
        try a.put("Sub", "x", ["v": 1, "user": .null])
        #expect(try a.get("Sub", "x")?["v"] == 1)
    }

    @Test func aValueThatIsWrittenAgainMeetsADeleteAlthoughItEqualsTheCreates() throws {
        let deleter = try fleet.device()
        let editor = try fleet.device()
        try editor.put("e", "x", ["v": 1])
        try fleet.level(editor, deleter)
        try deleter.delete("e", "x")
        try editor.put("e", "x", ["v": 2])
        try editor.put("e", "x", ["v": 1])
        try fleet.level(editor, deleter)
        #expect(try deleter.conflicts().map(\.discarded) == [1])
    }

    @Test func aLinkToANamesakeStillDeniesADelete() throws {
        let entities = """
            "Base": {"relationships": {"owner": {"to": "Sub", "inverse": "owned", "optional": true}}},
            "Sub": {"parent": "Base", "relationships": {
                "owned": {"to": "Base", "inverse": "owner", "optional": true, "onDelete": "deny"}}}
            """
        let a = try device(entities)
        let b = try device(entities)
        try a.put("Base", "x")
        try b.put("Sub", "x")
        try fleet.level(a, b)
        try b.load(#"{"id": "x", "owned": "x"}"#, ImportOptions(entity: "Sub"))
        #expect(failure { try b.delete("Sub", "x") }.contains("cannot be deleted"))
    }

    @Test func anImportedNullIsAnEditAlthoughTheSameImportTakesThePartner() throws {
        let entities = """
            "Desk": {"relationships": {"user": {"to": "User", "inverse": "desk", "optional": true}}},
            "User": {"relationships": {"desk": {"to": "Desk", "inverse": "user", "optional": true}}}
            """
        let a = try device(entities)
        let b = try device(entities)
        try a.load(
            """
            {"entity": "Desk", "id": "d", "values": {}}
            {"entity": "Desk", "id": "e", "values": {}}
            {"entity": "User", "id": "u", "values": {"desk": "d"}}
            """, ImportOptions())
        try fleet.level(a, b)
        try a.load(
            """
            {"entity": "User", "id": "new", "values": {"desk": "d"}}
            {"entity": "User", "id": "u", "values": {"desk": null}}
            """, ImportOptions())
        try b.put("User", "u", ["desk": "e"])
        try fleet.level(b, a)
        #expect(try a.conflicts().contains { $0.kept == "e" && $0.discarded == .null })
    }

    @Test func clearingASeededPairIsAnEditOnBothSides() throws {
        let entities = """
            "Desk": {"relationships": {"user": {"to": "User", "inverse": "desk", "optional": true}}},
            "User": {"relationships": {"desk": {"to": "Desk", "inverse": "user", "optional": true}}}
            """
        let a = try device(entities)
        let b = try device(entities)
        var options = ImportOptions(entity: "User")
        options.isSeed = true
        try a.put("Desk", "d")
        try a.load(#"{"id": "u", "desk": "d"}"#, options)
        try a.put("User", "u", ["desk": .null])
        try b.put("Desk", "e")
        try b.put("User", "u", ["desk": "e"])
        try fleet.level(b, a)
        #expect(try a.conflicts().contains { $0.kept == "e" && $0.discarded == .null })
    }

    @Test(arguments: [true, false])
    func aSaveMayPairAndDeleteOnlyWhereThePartnerHadNoneBefore(hadNone: Bool) throws {
        let entities = """
            "Desk": {"relationships": {"user": {"to": "User", "inverse": "desk"}}},
            "Room": {"relationships": {"users": {"to": "User", "inverse": "room", "many": true, "onDelete": "cascade"}}},
            "User": {"relationships": {
                "desk": {"to": "Desk", "inverse": "user", "optional": true},
                "room": {"to": "Room", "inverse": "users", "optional": true}}}
            """
        let modelless = try fleet.device()
        let a = try device(entities)
        try modelless.put("Desk", "d", hadNone ? [:] : ["user": "former"])
        try modelless.put("User", "former")
        try modelless.put("Room", "pruned")
        try modelless.put("Room", "kept")
        try modelless.sync()
        try a.sync()
        var options = ImportOptions()
        options.prunes = true
        options.forcesPruning = true
        let input = """
            {"entity": "Room", "id": "kept", "values": {}}
            {"entity": "User", "id": "former", "values": {}}
            {"entity": "User", "id": "u", "values": {"desk": "d", "room": "pruned"}}
            """
        if hadNone {
            try a.load(input, options)
            #expect(try a.get("Room", "pruned") == nil)
        } else {
            #expect(failure { try a.load(input, options) }.contains("required"))
        }
    }

    @Test func aPruneIsRefusedWhereTheSameImportBringsBackWhatHoldsTheObject() throws {
        let entities = """
            "Shelf": {"relationships": {
                "boxes": {"to": "Box", "inverse": "shelf", "many": true, "onDelete": "cascade"},
                "parts": {"to": "Part", "inverse": "shelf", "many": true, "onDelete": "cascade"}}},
            "Box": {"relationships": {
                "shelf": {"to": "Shelf", "inverse": "boxes", "optional": true},
                "parts": {"to": "Part", "inverse": "box", "many": true, "onDelete": "cascade"}}},
            "Part": {"relationships": {
                "shelf": {"to": "Shelf", "inverse": "parts", "optional": true},
                "box": {"to": "Box", "inverse": "parts", "optional": true},
                "base": {"to": "Part", "inverse": "users", "optional": true},
                "users": {"to": "Part", "inverse": "base", "many": true, "onDelete": "deny"}}}
            """
        let a = try device(entities)
        let b = try device(entities)
        try a.put("Shelf", "s")
        try fleet.level(a, b)
        try a.delete("Shelf", "s")
        try b.put("Box", "hidden", ["shelf": "s"])
        try b.put("Box", "pruned")
        try b.put("Part", "base", ["shelf": "s", "box": "pruned"])
        try b.put("Part", "user", ["box": "hidden", "base": "base"])
        try fleet.level(a, b)
        var options = ImportOptions(entity: "Box")
        options.prunes = true
        options.forcesPruning = true
        #expect(failure { try a.load(#"{"id": "hidden"}"#, options) }.contains("cannot be deleted"))
    }
}
