import Foundation
import Testing
import Tidemark
import TidemarkBase
import TidemarkSQLite

/// What a property gives in place of a value that it cannot read is never written back.
@MainActor @Suite struct UnreadableValueTests {
    let container: PersistentContainer
    let context: Context

    init() throws {
        container = try PersistentContainer(for: [Everything.self, Triple.self, Expense.self], store: .inMemory)
        context = container.viewContext
        context.isReadOnly = false
    }

    func saved(_ value: JSONValue, forKey name: String) throws -> Everything {
        let object = Everything(context: context)
        object.tiny = 1
        object.huge = 1
        object.setValue(value, forKey: name)
        try context.save()
        return object
    }

    /// Makes every read of an entity fail while `body` runs.
    func withoutTable(_ name: String, _ body: () throws -> Void) throws {
        try container.store.database.alone { try $0.execute("ALTER TABLE \(name) RENAME TO away") }
        try body()
        try container.store.database.alone { try $0.execute("ALTER TABLE away RENAME TO \(name)") }
    }

    @Test func anAppendToAValueThatDoesNotDecodeIsRefused() throws {
        let object = try saved(["a", 1], forKey: "words")
        object.words.append("b")
        #expect(refusals(of: context) == ["type words"])
        #expect(refusals(of: context) == ["type words"])
        #expect(try object.value(forKey: "words") == ["a", 1])
        object.setValue(["a"], forKey: "words")
        object.words.append("b")
        try context.save()
        #expect(object.words == ["a", "b"])
    }

    @Test func soIsAnEditOfAnOptionalOrANumber() throws {
        try saved(["town": "Oslo"], forKey: "place").place?.city = "Bergen"
        #expect(refusals(of: context) == ["type place"])
        context.rollback()
        try saved("1.5", forKey: "huge").huge += 1
        #expect(refusals(of: context) == ["type huge"])
    }

    @Test func aValueThatWasNotReadMayBeReplacedAndOthersMayBeEdited() throws {
        let replaced = try saved([1], forKey: "words")
        let untouched = try saved([1], forKey: "words")
        replaced.words = ["new"]
        untouched.tiny = Int8(untouched.words.count)
        try context.save()
        #expect(replaced.words == ["new"])
        #expect(try untouched.value(forKey: "words") == [1])
    }

    @Test func anUnknownCaseYieldsOnlyToAnotherThanItsStandIn() throws {
        let object = try saved("vast", forKey: "size")
        let shown = object.size
        object.size = shown
        #expect(refusals(of: context) == ["type size"])
        object.size = .large
        try context.save()
        #expect(object.size == .large)
    }

    @Test func anEditAfterAFailedReadIsNotSavedAtTheSecondTry() throws {
        let made = Triple(context: context)
        made.a = "stored"
        let id = made.objectID
        try context.save()
        context.reset()
        #expect(try context.count(Triple.self) == 1)
        let fault = try #require(context.object(with: id) as? Triple)
        try withoutTable("Triple") {
            fault.a += "!"
        }
        #expect(throws: TidemarkError.self) { try context.save() }
        #expect(failure { try context.save() }.contains("Roll back and edit again"))
        context.rollback()
        fault.a += "!"
        try context.save()
        #expect(fault.a == "stored!")
    }

    @Test func aMergeThatFailedIsMadeUpFor() async throws {
        let triple = Triple(context: context)
        try context.save()
        let results = try ResultsController(FetchRequest<Triple>(), in: context)
        let diffs = results.diffs
        try ObjectWriter(container).apply([.put(triple.objectID, fields: [Field(name: "a", value: #""new""#)])])
        try withoutTable("Triple") {
            #expect(triple.a == "a")
            #expect(results.error != nil)
            #expect(throws: TidemarkError.self) { try context.count(Expense.self) }
        }
        #expect(triple.a == "new")
        #expect(await diffs.next()?.changes == [.update(triple.objectID, at: 0)])
        #expect(results.error == nil)
    }

    @Test func resultsWhoseFetchFailedTryAgainByThemselves() async throws {
        // With an offset, every change takes a fetch.
        var request = FetchRequest<Triple>()
        request.offset = 1
        let results = try ResultsController(request, in: context)
        let diffs = results.diffs
        let ids = [Triple(context: context), Triple(context: context)].map(\.objectID).sorted { $0.id < $1.id }
        try withoutTable("Triple") { #expect(results.error != nil) }
        #expect(await diffs.next()?.changes == [.insert(ids[1], to: 0)])
    }
}
