import Foundation
import TestSupport
import Testing
import Tidemark

@MainActor @Suite struct LiveResultsTests {
    private static func requests() -> [FetchRequest<Book>] {
        var search = FetchRequest<Book>(sortedBy: [.descending(\.title, .natural)])
        search.search = "creme"
        var page = FetchRequest<Book>(sortedBy: [.ascending(\.pages)], limit: 3)
        page.offset = 2
        return [
            FetchRequest(where: #Predicate { $0.pages < 4 }, sortedBy: [.descending(\.pages)]),
            FetchRequest(sortedBy: [.ascending(\.loans)], limit: 4),
            FetchRequest(where: #Predicate { $0.shelf?.floor != 1 }, sortedBy: [.ascending(\.sequel?.shelf?.floor)]),
            FetchRequest(where: #Predicate { $0.cover == nil }, sortedBy: [.ascending(\.sequel?.pages)]),
            FetchRequest(where: #Predicate { $0.subjects.count < 2 }, sortedBy: [.ascending("shelf.books.@count")]),
            FetchRequest(where: #Predicate { $0.seeAlso.contains { $0.books.isEmpty } }),
            search, page,
        ]
    }

    @Test(arguments: 0..<8) func aControllerAlwaysEqualsAFreshFetch(number: Int) async throws {
        let count = seedCount(usually: 3)
        for seed in 0..<count {
            var random = SeededRandom(seed * 8 + number)
            let container = try PersistentContainer(for: [Book.self], store: .inMemory)
            let context = container.viewContext
            context.isReadOnly = false
            let names: [(Book) -> String] = [
                { "\($0.pages % 3)" }, { "\($0.shelf?.floor ?? -1)" }, { "\($0.subjects.count)" },
            ]
            let name = names[seed % 3]
            var request = Self.requests()[number]
            let results = try ResultsController(request, in: context, sectionedBy: name)
            request.sorts.append(.ascending("@id"))
            let diffs = results.diffs
            var list: [ObjectID] = []
            var story: [String] = []
            for _ in 0..<70 {
                switch random.below(10) {
                case 0: story.append("rollback \(context.rollback())")
                case 1, 2: story.append("save \(try context.save())")
                case 3, 4:
                    try context.save()
                    story += try container.writeAndWait { [seed = random.below(1 << 30)] context in
                        var random = SeededRandom(seed)
                        return try (0..<4).map { _ in "other " + (try context.editAtRandom(&random)) }
                    }
                default: for _ in 0...random.below(3) { story.append(try context.editAtRandom(&random)) }
                }
                let shown = results.objects
                let fresh = try context.fetch(request)
                try #require(shown.map(\.id) == fresh.map(\.id) && shown == fresh, "seed \(seed): \(story)")
                var seen: Set<String> = []
                let sections = fresh.map(name).filter { seen.insert($0).inserted }
                try #require(results.sections.map(\.name) == sections, "seed \(seed): \(story)")
                try #require(
                    results.sections.map(\.objects) == sections.map { section in fresh.filter { name($0) == section } })
                guard list != fresh.map(\.objectID), random.chance(50) else { continue }
                list = try #require(await diffs.next()).applied(to: list)
                try #require(list == fresh.map(\.objectID), "seed \(seed): \(story)")
            }
        }
    }

    @Test func aChangeLooksOnlyAtTheObjectsThatItAffects() async throws {
        let container = try PersistentContainer(for: [Book.self], store: .inMemory)
        try await container.write { context in
            for number in 0..<100 {
                Book.make("b\(number)", pages: number, in: context).shelf = try context.shelf("s\(number % 20)")
            }
        }
        var named = 0
        let request = FetchRequest<Book>(where: #Predicate { $0.shelf?.floor == 0 }, sortedBy: [.ascending(\.pages)])
        let results = try ResultsController(request, in: container.viewContext) { book in
            named += 1
            return book.title.prefix(2).description
        }
        let diffs = results.diffs
        named = 0
        try await container.write { try $0.book("b1")?.pages = 1000 }
        let id = ObjectID(entity: "Book", id: "b1")
        #expect(await diffs.next()?.changes == [.move(id, from: 1, to: 99), .update(id, at: 99)])
        try await container.write { try $0.shelf("s3").floor = 1 }
        #expect(results.objects.count == 95 && named == 1)
    }
}
