import Foundation
import TestSupport
import Testing
import Tidemark

final class Diary: ManagedObject, SelfUpdating {
    @Attribute var id: String
    @Attribute var text = ""
    @Attribute var saves = 0

    func willSave() { saves += 1 }
}

@MainActor @Suite struct ContextUndoTests {
    let container: PersistentContainer
    let context: Context

    init() throws {
        container = try PersistentContainer(for: [Book.self, Diary.self], store: .inMemory)
        context = container.viewContext
        context.isReadOnly = false
        let shelf = try context.shelf("top")
        for id in ["c", "a", "b"] { Book.make(id, on: shelf, in: context) }
        try context.save()
        context.isUndoEnabled = true
    }

    private static func undoAndRedoAtRandom(in context: Context, of container: PersistentContainer, seed: Int) throws {
        var random = SeededRandom(seed)
        for _ in 0..<40 { try context.editAtRandom(&random) }
        try context.save()
        context.isUndoEnabled = true
        var pictures = [try context.picture()]
        var position = 0
        var story = ["seed \(seed)"]
        let chanceOfSaving = random.pick([0, 30, 100])
        for turn in 0..<45 where turn < 30 || context.canUndo {
            if turn >= 30 || position > 0 && random.chance(25) {
                try context.undo()
                position -= 1
                story.append("undo")
            } else if context.canRedo, random.chance(60) {
                try context.redo()
                position += 1
                story.append("redo")
            } else {
                try context.undoable {
                    try context.shelf("mark").floor = turn + 1
                    for _ in 0...random.below(4) { story.append(try context.editAtRandom(&random)) }
                }
                pictures = pictures[...position] + [try context.picture()]
                position += 1
                story.append("|")
            }
            try requireSame(context.picture(), pictures[position], after: story)
            guard random.chance(chanceOfSaving) || !context.canUndo else { continue }
            #expect(throws: Never.self, "\(story.suffix(60).joined(separator: ", "))") { try context.save() }
            story.append("save")
            try requireSame(container.readAndWait { try $0.picture() }, pictures[position], after: story)
        }
    }

    @Test(arguments: 0..<4) func randomEditsFollowedByUndoGiveTheStartAgain(part: Int) throws {
        let count = seedCount(usually: 6)
        for seed in part * count..<(part + 1) * count {
            let container = try PersistentContainer(for: [Book.self], store: .inMemory)
            container.viewContext.isReadOnly = false
            if seed % 2 == 0 {
                try Self.undoAndRedoAtRandom(in: container.viewContext, of: container, seed: seed)
            } else {
                try container.newBackgroundContext().performAndWait { context in
                    nonisolated(unsafe) let context = context
                    try MainActor.assumeIsolated {
                        try Self.undoAndRedoAtRandom(in: context, of: container, seed: seed)
                    }
                }
            }
        }
    }

    @Test func aSavedCascadeComesBackInItsOrderAsTheSameInstances() throws {
        let shelf = try context.shelf("top")
        let books = shelf.books
        context.delete(shelf)
        try context.save()
        try context.undo()
        try context.save()
        #expect(shelf.books == books && books.map(\.id) == ["c", "a", "b"])
        #expect(!context.canUndo && context.canRedo)
    }

    @Test(arguments: [false, true]) func whatAnotherWriterChangedSinceIsLeftAlone(isSaved: Bool) throws {
        let book = try #require(try context.book("a"))
        context.undoable {
            (book.title, book.pages) = ("mine", 5)
            book.add(2, to: \.loans)
        }
        if isSaved { try context.save() }
        try container.writeAndWait { context in
            try context.book("a")?.title = "theirs"
            try context.book("a")?.add(10, to: \.loans)
        }
        try context.undo()
        try context.save()
        #expect(book.title == "theirs" && book.pages == 0 && book.loans == 10)
    }

    @Test func whatAnotherWriterSavedBeforeADeleteWasSavedComesBackToo() throws {
        try context.undoable { context.delete(try context.shelf("top")) }
        try container.writeAndWait { context in
            let late = Book.make("late", in: context)
            try context.shelf("top").books.insert(late, at: 1)
            try context.book("a")?.pages = 77
            Book.make("other", in: context).sequel = try context.book("b")
        }
        let expected = try container.readAndWait { try $0.picture() }
        try context.save()
        try context.undo()
        try context.save()
        try requireSame(container.readAndWait { try $0.picture() }, expected, after: [])
    }

    @Test func aSectionFollowsAnOwnerWhoseDeleteIsUndone() throws {
        let results = try ResultsController(FetchRequest<Book>(), in: context) { $0.shelf?.name ?? "-" }
        try container.writeAndWait { _ = try $0.shelf("low") }
        try context.undoable { context.delete(try context.shelf("low")) }
        try container.writeAndWait { _ = Book.make("w", on: try $0.shelf("low"), in: $0) }
        #expect(results.sections.map(\.name) == ["top", "-"])
        try context.undo()
        #expect(results.sections.map(\.name) == ["top", "low"])
    }

    @Test func aNewObjectThatAnotherWriterUsesStays() throws {
        try context.undoable {
            Book.make("new", on: try context.shelf("used"), in: context)
            try context.shelf("unused")
        }
        try context.save()
        try container.writeAndWait { try $0.book("new")?.pages = 7 }
        try context.undo()
        try context.save()
        #expect(try context.all(Shelf.self).map(\.name) == ["top", "used"])
        #expect(try context.book("new")?.shelf?.name == "used")
    }

    @Test func anInsertThatOnlyUpdatedIsUndoneAsAnUpdate() throws {
        context.undoable { _ = Book.make("a", pages: 9, in: context) }
        try context.save()
        try context.undo()
        try context.save()
        #expect(try context.book("a")?.pages == 0 && context.shelf("top").books.count == 3)
    }

    @Test func whatAHookSetsIsNoStepAndNoOtherWritersChange() throws {
        let diary = Diary(context: context)
        try context.save()
        diary.text = "dear"
        try context.save()
        try context.undo()
        try context.save()
        #expect(diary.text == "" && diary.saves == 3 && context.canRedo)
        try context.undo()
        #expect(diary.isDeleted && !context.canUndo)
    }

    @Test func undoingUnsavedEditsLeavesNothingToSaveAndANewEditEndsRedo() throws {
        let book = try #require(try context.book("a"))
        context.undoable {
            book.weight = .nan
            book.pages = 3
            Book.make("new", in: context)
        }
        try context.undo()
        #expect(!context.hasChanges && context.canRedo)
        book.pages = 4
        #expect(!context.canRedo && context.canUndo)
        #expect(failure { try context.undoable { try context.undo() } }.contains("inside undoable"))
        context.rollback()
        #expect(!context.canUndo)
    }
}
