import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkHashing
import TidemarkImport
import TidemarkLocalHub
import TidemarkMerge
import TidemarkModel
import TidemarkRoles
import TidemarkStore
import TidemarkSync

@Suite struct SealingTests {
    static let model = """
        {"entities": {"Item": {"sealed": true, "attributes": {"site": {"type": "string?", "sealed": false},
          "name": "string?", "age": {"type": "integer", "min": 0, "default": 7}, "form": "json?",
          "note": {"type": "string?", "merge": "text"}}}}}
        """

    let keyring = Keyring()
    let hub: InMemoryHub
    let (a, b, carrier): (Laptop, Laptop, Laptop)

    var rotated: Keyring { Keyring(older: keyring.keys, newest: SealingKey(), description: "the keyring") }

    init() async throws {
        hub = try InMemoryHub()
        a = try Laptop(model: Self.model, keyring: keyring)
        b = try Laptop(model: Self.model, keyring: keyring)
        carrier = try Laptop(model: Self.model)
        try a.put(["site": "harbour", "name": "Ada", "age": 41, "note": JSONValue(Laptop.note)])
        try await hub.sync(a, b, carrier)
    }

    func cell(_ name: Bytes, of id: Bytes = "1", on laptop: Laptop) throws -> Cell {
        try #require(try laptop.container.store.read { try $0.load(ObjectKey(entity: "Item", id: id))?.state[name] })
    }

    /// A device without the model writes any cell that it likes, as a hub could.
    func forge(_ values: JSONValue, in id: String = "1") async throws {
        let forger = try Laptop(model: nil)
        try await hub.sync(forger)
        try forger.put(values, in: id)
        try await hub.sync(forger, b)
    }

    @Test func withoutTheKeyItReadsAsNullAndIsNotWrittenUntilTheKeyComes() throws {
        #expect(try carrier.values()?["age"] == .null && carrier.values()?["site"] == "harbour")
        #expect(try carrier.container.status().warnings.first?.contains("no keyring") == true)
        for value: JSONValue in ["Eve", .null] {
            #expect(failure { try carrier.put(["name": value]) }.contains("sealed"))
        }
        try carrier.put(["site": "hill"])
        try carrier.container.useKeyring(Keyring())
        #expect(try carrier.container.status().warnings.first?.contains("lacks the key") == true)
        #expect(failure { try carrier.put(["name": "Eve"]) }.contains("lacks the key"))
        try carrier.container.useKeyring(keyring)
        #expect(
            try carrier.values()?["name"] == "Ada" && carrier.container.status().warnings == []
                && carrier.conflicts() == [])
    }

    @Test func equalValuesSealAlikeInOneCellOnlyAndLengthsArePadded() async throws {
        try a.put(["name": "Grace"])
        try b.put(["name": "Grace"])
        #expect(try cell("name", on: a).value == cell("name", on: b).value)
        try a.put(["name": "Grace", "form": .null], in: "2")
        try a.put(["name": "G"], in: "3")
        #expect(try cell("name", of: "2", on: a).value != cell("name", on: a).value)
        #expect(try cell("name", of: "3", on: a).value.count == cell("name", on: a).value.count)
        #expect(try cell("form", of: "2", on: a).value == "null")
        try await hub.sync(a, b)
        #expect(try discarded(on: a, b) == [])
    }

    @Test func aValueThatWasMovedOrAlteredDoesNotOpenAndIsListed() async throws {
        let sealed = try cell("name", on: a).value
        try await forge(["name": JSONValue(canonical: sealed)], in: "moved")
        #expect(try b.values(of: "moved")?["name"] == .null && b.conflicts().count == 1)
        // The first is in the key's id.
        for offset in [13, 30, 80] {
            var altered = Array(sealed)
            altered[offset] = altered[offset] == 65 ? 66 : 65
            try await forge(["name": JSONValue(canonical: Bytes(altered))])
            #expect(
                try b.values()?["name"] == .null && b.conflicts().last?.explanation.contains("does not open") == true)
            try b.put(["name": "Ada"])
            try await hub.sync(b)
            #expect(try b.conflicts().count == 1)
        }
    }

    @Test func aPlainValueShowsAndIsListedUntilItIsSealed() async throws {
        try await forge(["name": "Mallory"])
        #expect(try b.values()?["name"] == "Mallory" && b.conflicts().map(\.kind) == [.constraint])
        #expect(try Resealer.run(on: b.container.store, includingPlain: false).plain == 1)
        #expect(try Resealer.run(on: b.container.store, includingPlain: true).resealed == 1)
        try await hub.sync(b, a, carrier)
        #expect(
            try a.values()?["name"] == "Mallory" && carrier.values()?["name"] == .null
                && discarded(on: a, b, carrier) == [])
    }

    @Test func textsMergeAndConflictsShowAndRestoreInTheClear() async throws {
        try a.editNote("leaks", to: "drips")
        try b.editNote("paint", to: "wire")
        try a.put(["name": "first"])
        try b.put(["name": "second"])
        #expect(try b.container.pendingChanges().first?.values["name"] == "second")
        try await hub.sync(a, b)
        #expect(try discarded(on: b) == ["first"])
        try await b.container.performBackgroundTask { try $0.restoreConflict(1) }
        try await hub.sync(b, a)
        #expect(try a.values()?["name"] == "first")
        #expect(
            try a.values()?["note"]?.string
                == Laptop.note.replacing("leaks", with: "drips").replacing("paint", with: "wire"))
    }

    @Test(arguments: [true, false])
    func sealingAnewBeatsNoEditRevivesNothingAndIsNoConflict(resealerGoesFirst: Bool) async throws {
        try a.put(["name": "doomed"], in: "2")
        try await hub.sync(a, b)
        try b.put(["name": "edited"])
        try b.delete("2")
        let newer = rotated
        try a.container.useKeyring(newer)
        try b.container.useKeyring(newer)
        #expect(try Resealer.run(on: a.container.store, includingPlain: false).resealed == 4)
        #expect(try Resealer.run(on: a.container.store, includingPlain: false).resealed == 0)
        if resealerGoesFirst { try await hub.sync(a) }
        try await hub.sync(b, a, b)
        #expect(try a.values()?["name"] == "edited" && a.values(of: "2") == nil && discarded(on: a, b) == [])
        try carrier.container.useKeyring(Keyring(older: [], newest: newer.newest, description: "the newest key"))
        try await hub.sync(carrier)
        #expect(try carrier.values()?["age"] == 41)
    }

    @Test func checksHoldAndNothingLeavesUnsealedByAccident() throws {
        #expect(failure { try a.put(["age": -1]) }.contains("age"))
        #expect(failure { try a.put(["nickname": "Addy"]) }.contains("unsealed"))
        let reference = JSONValue(members: [("$file", JSONValue(String(repeating: "a", count: 64)))])
        #expect(failure { try a.put(["form": reference]) }.contains("cannot refer to a file"))
    }

    @Test func aStoreWithAKeyringAndNoModelYetWritesNothingInTheClear() async throws {
        let newcomer = try Laptop(model: nil, keyring: keyring)
        try a.container.publishModel()
        try await hub.sync(a, newcomer)
        #expect(failure { try newcomer.put(["name": "Eve"]) }.contains("model apply"))
    }

    @Test func anExportWithoutTheKeyClearsNothingWhereItIsImported() async throws {
        let export = try await carrier.container.performBackgroundTask { context in
            var all = Data()
            try context.exportJSON { all += $0 }
            return all
        }
        #expect(try await a.container.performBackgroundTask { try $0.importJSON(export) }.unchanged == 1)
    }

    @Test func aStoreWithAKeyringFollowsNoPublishedModel() async throws {
        let forger = try Laptop(model: Self.model.replacing(#""sealed": true,"#, with: ""))
        try forger.container.publishModel()
        try await hub.sync(forger, a, carrier)
        #expect(try a.container.model == Model(json: Self.model) && carrier.container.model == forger.container.model)
        #expect(try a.container.status().warnings.first?.contains("has a keyring") == true)
    }

    @Test(arguments: [
        (#""key": "id", "attributes": {"id": {"type": "string", "sealed": true}}"#, "a key"),
        (#""sealed": true, "attributes": {"n": {"type": "integer", "merge": "counter"}}"#, "a counter"),
        (#""sealed": true, "attributes": {"f": "file?"}"#, "a file"),
        (#""sealed": true, "parent": "Base""#, "inherits 'name'"),
    ])
    func whatCannotBeSealedIsNamed(entity: String, complaint: String) {
        #expect(
            failure {
                _ = try Model(json: #"{"entities": {"Base": {"attributes": {"name": "string"}}, "E": {\#(entity)}}}"#)
            }.contains(complaint))
    }
}
