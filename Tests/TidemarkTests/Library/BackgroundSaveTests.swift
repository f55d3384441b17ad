import Foundation
import TestSupport
import Testing

@testable import Tidemark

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

    @Test(arguments: 0..<seedCount(usually: 3)) func undoingMeanwhileLosesNothing(seed: Int) async throws {
        var random = SeededRandom(seed)
        for _ in 0..<40 { try context.editAtRandom(&random) }
        try context.save()
        context.isUndoEnabled = true
        for _ in 0..<10 {
            let before = try context.picture()
            let story = try context.undoable {
                try context.shelf("mark").floor += 1
                return try (0..<5).map { _ in try context.editAtRandom(&random) }
            }
            let lock = random.chance(50) ? HeldLock(of: container) : nil
            let saving = startSaving()
            if lock == nil {
                try eventually("it has the lock, or has been") { context.backgroundSave?.holdsBackMerges == true }
            }
            try context.undo()
            lock?.letGo()
            try await saving.value
            try context.save()
            try requireSame(await container.read { try $0.picture() }, before, after: story)
        }
    }

    @Test func aKeyOrARollbackThatComesWhileItWaitsCounts() async throws {
        for isRolledBack in [true, false] {
            let book = Book.make("first", in: context)
            let lock = HeldLock(of: container)
            let saving = startSaving()
            if isRolledBack { context.rollback() } else { book.id = "second" }
            lock.letGo()
            try await saving.value
            #expect(try await container.read { try $0.all(Book.self).map(\.id) } == (isRolledBack ? [] : ["second"]))
        }
    }

    @Test func aFaultThatIsReadMeanwhileKeepsItsEdit() async throws {
        try await container.write { _ = Book.make("a", on: try $0.shelf("top"), in: $0) }
        let book = try #require(try context.book("a"))
        let shelf = book.shelf
        book.shelf = nil
        let saving = startSaving()
        shelf?.floor = 1
        try await saving.value
        try await container.write { _ = Book.make("b", on: try $0.shelf("top"), in: $0) }
        try context.save()
        #expect(shelf?.floor == 1 && shelf?.books.map(\.id) == ["b"])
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
