import Foundation
import TestSupport
import Testing
import Tidemark
import TidemarkImport
import TidemarkSync

@MainActor @Suite struct ConvenienceTests {
    final class Seat: ManagedObject {
        override class var entityOptions: [EntityOption] { [.key("flight", "row")] }
        @Attribute var flight: UUID
        @Attribute var row: Int
    }

    /// A class of release 1 may use these names for its own ends.
    final class OldFashioned: ManagedObject, Identifiable {
        var id: ObjectID { objectID }
        var changedValues: Int { 1 }
        func willSave() { Issue.record("It is no hook.") }
    }

    let context: Context

    init() throws { context = try writableContext(for: Book.self, Seat.self, OldFashioned.self, Diary.self) }

    @Test func aContextAndAnObjectSayWhatHasChanged() throws {
        let shelf = try context.shelf("top")
        let (kept, gone) = (Book.make("kept", pages: 1, on: shelf, in: context), Book.make("gone", in: context))
        #expect(try kept.committedValue(of: \.pages) == nil && kept.changedValues()["pages"] == 1)
        try context.save()
        (kept.pages, kept.title) = (2, "kept")
        context.delete(gone)
        let new = Book.make("new", on: shelf, in: context)
        #expect(
            context.insertedObjects == [new] && context.updatedObjects == [kept, shelf]
                && context.deletedObjects == [gone])
        #expect(try kept.changedValues() == ["pages": 2] && shelf.changedValues() == ["books": ["kept", "new"]])
        #expect(
            try kept.committedValue(of: \.pages) == 1
                && shelf.committedValues(forKeys: ["books"]) == ["books": ["kept"]])
        try context.save()
        #expect(try kept.changedValues().isEmpty && kept.committedValues()["pages"] == 2)
    }

    @Test func linksToADeletedObjectDoNotPassToOneThatTakesItsKey() throws {
        let (old, saved, edited) = (
            Book.make("old", in: context), Book.make("saved", in: context), Book.make("edited", in: context)
        )
        saved.sequel = old
        try context.save()
        edited.sequel = old
        context.delete(old)
        Book.make("old", in: context)
        #expect(saved.sequel == nil && edited.sequel == nil)
        try context.save()
        #expect(saved.sequel == nil && edited.sequel == nil)
    }

    @Test func aHookRunsForChangedObjectsOnly() async throws {
        let (edited, left) = (Diary(context: context), Diary(context: context))
        context.insert(OldFashioned())
        try context.save()
        edited.text = "again"
        try await context.saveInBackground()
        #expect(edited.saves == 2 && left.saves == 1)
    }

    @Test func aClassIsIdentifiedByItsOwnIDOrElseItsObjectID() throws {
        func id<Value: Identifiable>(of value: Value) -> Value.ID { value.id }
        #expect(id(of: try context.shelf("top")) == ObjectID(entity: "Shelf", id: "top"))
        #expect(id(of: Book.make("a", in: context)) == "a")
    }

    @Test func anObjectIsFoundByItsTypedKey() throws {
        let seat = Seat(context: context)
        (seat.flight, seat.row) = (UUID(), 7)
        try context.save()
        #expect(try context.existingObject(Seat.self, key: seat.flight, 7) === seat)
        #expect(try context.existingObject(Seat.self, key: seat.flight, 8) == nil)
        #expect(
            failure { _ = try context.existingObject(Seat.self, key: 7) }.contains(
                "The key of Seat is flight (a UUID), row"))
    }

    @Test func assigningAnEqualSetIsNoChange() throws {
        let words = (0..<40).map { "word \($0)" }
        let book = Book.make("a", in: context)
        book.setValue(JSONValue(words.reversed().map { JSONValue($0) }), forKey: "keywords")
        book.edition = Book.Edition(year: 1, printer: "p", languages: Set(words))
        try context.save()
        let token = try context.currentHistoryToken()
        book.keywords = Set(words)
        #expect(!context.hasChanges)
        book.edition = Book.Edition(year: 1, printer: "p", languages: Set(words + ["more"]).subtracting(["more"]))
        try context.save()
        #expect(try context.currentHistoryToken() == token)
        book.editions = [1, 2].map { Book.Edition(year: $0, printer: "p") }
        try context.save()
        book.editions.reverse()
        #expect(context.hasChanges)
    }

    @Test func jsonIsCodable() throws {
        let json = try JSONValue(parsing: #"{"a":[1,-2.5,true,null,"x",{},[]],"b":12345678901234567890.123,"c":0.1}"#)
        #expect(try JSONDecoder().decode(JSONValue.self, from: JSONEncoder().encode(json)) == json)
        let extremes: JSONValue = [1e300, 1e-300, 0]
        #expect(try extremes.decoded(as: JSONValue.self).elements?.map(\.double) == [1e300, 1e-300, 0])
    }

    @Test func aModelListsItsEntitiesAndAStatusHasEveryField() throws {
        let container = try PersistentContainer(for: [Book.self], store: .inMemory)
        let entities = try #require(try container.model?.entityDescriptions)
        #expect(entities.map(\.name) == ["Book", "Cover", "Shelf", "Subject"])
        #expect(entities[2].key == ["name"] && entities[2].attributes.map(\.type) == ["integer", "string"])
        let books = entities[2].relationships[0]
        #expect(books.target == "Book" && books.inverse == "shelf" && books.isOrdered && books.deleteRule == .cascade)
        try container.writeAndWait { _ = try $0.shelf("top") }
        let status = try container.status()
        #expect(
            status.entities == ["Shelf": 1] && !status.hasDaemon
                && status.json["model"]?.string == status.modelFingerprint)
    }

    @Test func errorsNameNoFlag() async throws {
        let container = try PersistentContainer(store: .inMemory)
        let report = try await container.write {
            try $0.importJSON(Data(#"[{"a": 1}]"#.utf8), options: ImportOptions(entity: "e"))
        }
        #expect(report.notices.first?.hasSuffix("with ImportOptions.key, or set ImportOptions.hashesIDs.") == true)
        #expect(
            TidemarkError(.usage, "'a --key b' is odd. Pass --keyed.").message
                == "'a --key b' is odd. Set ImportOptions.isKeyed.")
        let syncing = await #expect(throws: TidemarkError.self) { try await container.sync() }
        #expect(
            syncing?.message.contains("SyncConfiguration.hub;") == true
                && syncing?.message.contains("tidemark") == false)
    }
}
