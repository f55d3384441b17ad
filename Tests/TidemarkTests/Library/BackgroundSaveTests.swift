import Foundation
import TestSupport
import Testing
import Tidemark

@MainActor @Suite struct BackgroundSaveTests {
    let scratch: Scratch
    let container: PersistentContainer
    let context: Context

    init() throws {
        scratch = try Scratch()
        container = try Storage.disk.container(for: [Book.self], in: scratch)
        context = container.viewContext
        context.isReadOnly = false
    }

    /// Returns once the changes have been copied.
    private func startSaving() -> Task<Void, any Error> { Task.immediate { try await context.saveInBackground() } }

    @Test(arguments: 0..<seedCount(usually: 3)) func editsThatAreMadeMeanwhileStayForTheNextSave(seed: Int) async throws
    {
        var random = SeededRandom(seed)
        for _ in 0..<20 {
            var story = try (0..<5).map { _ in try context.editAtRandom(&random) }
            let copied = try context.picture()
            let lock = HeldLock(of: container)
            let saving = startSaving()
            story += try ["|"] + (0..<random.below(5)).map { _ in try context.editAtRandom(&random) }
            let edited = try context.picture()
            lock.letGo()
            try await saving.value
            try requireSame(await container.read { try $0.picture() }, copied, after: story)
            try requireSame(context.picture(), edited, after: story)
            try await context.saveInBackground()
            try requireSame(await container.read { try $0.picture() }, edited, after: story)
            try #require(!context.hasChanges)
        }
    }

    @Test func aPlainSaveMeanwhileCountsAnAddOnce() async throws {
        let book = Book.make("a", in: context)
        try context.save()
        book.add(1, to: \.loans)
        let saving = startSaving()
        book.add(2, to: \.loans)
        try context.save()
        try await saving.value
        #expect(book.loans == 3 && !context.hasChanges)
    }

    @Test func anObjectThatIsBroughtBackMeanwhileIsSavedAgain() async throws {
        let book = Book.make("a", pages: 4, on: try context.shelf("top"), in: context)
        try context.save()
        context.delete(book)
        let lock = HeldLock(of: container)
        let saving = startSaving()
        context.insert(book)
        lock.letGo()
        try await saving.value
        try context.save()
        #expect(try await container.read { try $0.shelf("top").books.map(\.pages) } == [4])
    }

    @Test func aRefusedOrCancelledSaveKeepsItsEdits() async throws {
        let book = Book.make("a", pages: -1, in: context)
        await #expect(throws: TidemarkError.self) { try await context.saveInBackground() }
        book.pages = 1
        let lock = HeldLock(of: container)
        let saving = startSaving()
        saving.cancel()
        await #expect(throws: CancellationError.self) { try await saving.value }
        lock.letGo()
        #expect(try context.insertedObjects == [book] && container.status().objects == 0)
    }
}
