import Foundation
import TestSupport
import Testing
import Tidemark
import TidemarkLocalHub
import TidemarkSync

@MainActor @Suite struct BatchTests {
    let container: PersistentContainer
    let long = FetchRequest<Book>(where: #Predicate { $0.pages >= 2 })

    init() throws {
        container = try PersistentContainer(for: [Book.self, Expense.self], store: .inMemory)
        try container.writeAndWait { context in
            for number in 0..<4 { Book.make("b\(number)", pages: number, on: try context.shelf("top"), in: context) }
        }
    }

    @Test func aBatchSyncsAndReachesOpenContexts() async throws {
        let hub = try InMemoryHub()
        let other = try PersistentContainer(for: [Book.self, Expense.self], store: .inMemory)
        for device in [container, other] { try await device.sync(hub.configuration) }
        let results = try ResultsController(
            FetchRequest<Book>(sortedBy: [.ascending(\.pages)]), in: container.viewContext)
        let count = try await container.performBackgroundTask { [long] context in
            let (book, low) = (try context.book("b3"), try context.shelf("low"))
            try context.save()
            defer { #expect(book?.pages == 30) }
            return try context.batchUpdate(
                long, .change(\.pages) { $0 * 10 }, .set(\.shelf, to: low), .add(2, to: \.loans),
                .set("title", to: "long"))
        }
        #expect(count == 2 && results.objects.map(\.pages) == [0, 1, 20, 30])
        #expect(try await container.write { try $0.batchDelete(FetchRequest<Shelf>(where: "name == 'top'")) } == 1)
        for device in [container, other] { try await device.sync(hub.configuration) }
        #expect(try other.viewContext.picture() == container.viewContext.picture())
        #expect(results.objects.map { "\($0.title) \($0.loans)" } == ["long 2", "long 2"])
    }

    @Test func insideAWriteABatchSeesTheEditsBeforeIt() async throws {
        try await container.write { context in
            try context.book("b1")?.shelf = context.shelf("low")
            try context.book("b1")?.pages = 50
            try context.batchDelete(FetchRequest<Shelf>(where: "name == 'top'"))
            try context.batchUpdate(FetchRequest<Book>(), assignments: [.change(\.pages) { $0 + 100 }])
        }
        #expect(try container.viewContext.fetch(Book.self).map(\.pages) == [150])
    }

    @Test func aBatchKeepsTheChecksAndTheDeleteRules() async throws {
        try await container.performBackgroundTask { [long] context in
            Expense("Lunch", in: context).category = Category("Food", in: context)
            _ = Category("Travel", in: context)
            try context.save()
            let before = try context.currentHistoryToken()
            #expect(failure { try context.batchUpdate(long, .change(\.pages) { $0 - 3 }) }.contains("Book 'b2', pages"))
            #expect(failure { try context.batchUpdate(long, .set(\.id, to: "x")) }.contains("A key never changes"))
            #expect(failure { try context.batchUpdate(long, .set("pagse", to: 1)) }.contains("Did you mean 'pages'"))
            #expect(failure { try context.batchUpdate(long, .set("pages", to: "many")) }.contains("whole number"))
            #expect(failure { try context.batchUpdate(long, .add(1, to: \.pages)) }.contains("no counter"))
            #expect(
                failure { try context.batchUpdate(long, .set(\.pages, to: 1), .set(\.pages, to: 2)) }.contains("twice"))
            #expect(
                failure { try context.batchUpdate(FetchRequest<Category>(), .set(\.name, to: "One")) }.contains("name"))
            #expect(
                failure { try context.batchUpdate(long, .change(\.weight) { _ in .nan }) }.hasPrefix(
                    "Book.weight cannot hold"))
            #expect(failure { try context.batchDelete(FetchRequest<Category>()) }.contains("cannot be deleted"))
            #expect(failure { try context.newChildContext().batchDelete(long) }.contains("child context"))
            #expect(try context.currentHistoryToken() == before)
        }
        #expect(failure { try container.viewContext.batchDelete(long) }.contains("read-only"))
    }
}
