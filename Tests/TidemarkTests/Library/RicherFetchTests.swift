import Foundation
import TestSupport
import Testing
import Tidemark

/// Each test asks once while the books are unsaved, which Swift answers, and once when SQLite does.
@MainActor @Suite struct RicherFetchTests {
    let context: Context

    init() throws {
        context = try writableContext(for: Book.self)
        let titles = ["Crème fraîche", "item10", "Item9", "apple", "CREME", "zebra"]
        for (number, title) in titles.enumerated() {
            let book = Book.make("b\(number)", pages: 10 * number, in: context)
            book.title = title
            book.weight = Double(number) / 2
            book.price = number == 5 ? nil : Decimal(number) / 10
            book.added = Date(timeIntervalSince1970: 1_772_319_600 + Double(number) * 1800)
            book.editions = (0..<number).map { Book.Edition(year: 2000 + $0, printer: titles[$0]) }
            book.edition = book.editions.last
            book.keywords = Set(titles.prefix(number % 3))
            book.ratings = ["ann": number]
            book.shelf = number == 0 ? nil : try context.shelf("s\(number % 2)")
        }
    }

    private func twice(_ check: () throws -> Void) throws {
        try check()
        try context.save()
        try check()
    }

    @Test func predicatesSelectWhatSwiftWould() throws {
        let (same, before) = (ComparisonResult.orderedSame, ComparisonResult.orderedAscending)
        let half = Decimal(1) / 2
        let predicates: [Predicate<Book>] = [
            #Predicate { $0.pages * 2 + 1 > 41 },
            #Predicate { $0.pages / 20 == 1 || $0.pages % 50 == 0 },
            #Predicate { -$0.weight < -1 && 1 / $0.weight < 0.5 },
            #Predicate { 1 / $0.weight > 100 },
            #Predicate { ($0.price ?? half) + half < half + half },
            #Predicate { $0.title.localizedStandardContains("creme") },
            #Predicate { $0.title.caseInsensitiveCompare("ITEM9") == same },
            #Predicate { $0.title.localizedCompare("d") == before },
            #Predicate { $0.title.count == 5 },
            #Predicate { $0.edition?.year == 2002 },
            #Predicate { $0.edition?.printer.starts(with: "item") ?? false },
            #Predicate { $0.editions.contains { $0.year > 2002 } },
            #Predicate { book in book.editions.allSatisfy { $0.year * 10 - 20_000 < book.pages - 10 } },
            #Predicate { book in book.editions.contains { edition in book.keywords.contains { $0 == edition.printer } }
            },
            #Predicate { $0.editions.filter { $0.printer.localizedStandardContains("ITEM") }.count == 2 },
            #Predicate { $0.keywords.isEmpty || $0.editions.count == 2 },
            #Predicate { $0.ratings["ann"] == 3 },
            #Predicate { book in book.shelf?.books.filter { $0.pages > book.pages }.count == 1 },
            #Predicate { book in book.shelf?.books.filter { $0.pages > 40 }.isEmpty == true },
        ]
        try twice { () throws in
            let books = try context.all(Book.self)
            for (number, predicate) in predicates.enumerated() {
                let expected = try books.filter(predicate.evaluate).map(\.id)
                let found = try context.fetch(FetchRequest(where: predicate, sortedBy: [.ascending(\.id)]))
                #expect(found.map(\.id) == expected && (1..<6).contains(expected.count), "predicate \(number)")
            }
        }
    }

    @Test func arithmeticThatWouldTrapMatchesNothing() throws {
        let (large, least) = (Int.max, Int.min)
        try twice { () throws in
            #expect(try context.count(FetchRequest<Book>(where: #Predicate { 100 / $0.pages >= 0 })) == 5)
            #expect(try context.count(FetchRequest<Book>(where: #Predicate { $0.pages * large >= 0 })) == 1)
            #expect(try context.count(FetchRequest<Book>(where: #Predicate { least / ($0.pages - 1) < 0 })) == 5)
        }
    }

    @Test func aPredicateComparesWithAnObject() throws {
        let shelf = try context.shelf("s0")
        let book = try #require(try context.book("b1"))
        let (none, books) = (Shelf?.none, shelf.books)
        try twice { () throws in
            #expect(try context.count(FetchRequest<Book>(where: #Predicate { $0.shelf == shelf })) == 2)
            #expect(try context.count(FetchRequest<Book>(where: #Predicate { $0.shelf == none })) == 1)
            #expect(try context.count(FetchRequest<Book>(where: #Predicate { $0 != book && !books.contains($0) })) == 3)
            #expect(
                try context.fetch(FetchRequest<Shelf>(where: #Predicate { $0.books.contains(book) })).map(\.name) == [
                    "s1"
                ])
            let reading = FetchRequest<Book>(where: #Predicate { $0.pages == book.pages })
            #expect(failure { _ = try context.count(reading) }.contains("Put the value in a constant"))
        }
    }

    @Test func aTextConditionTakesPlainValues() throws {
        let (shelf, date, least) = (try context.shelf("s1"), Date(timeIntervalSince1970: 1_772_319_600 + 1800), 20)
        try twice { () throws in
            let arguments: [Any?] = [shelf, date, least, ["b3", "b4"], nil]
            let request = FetchRequest<Book>(
                where: "shelf == ? AND added > ? AND pages >= ? AND id IN ? AND sequel == ?", arguments: arguments)
            #expect(try context.fetch(request).map(\.id) == ["b3"])
            #expect(
                try context.count(FetchRequest<Book>(where: "added == ? OR id == ?", arguments: [date, UUID()])) == 1)
            #expect(
                failure { _ = try context.count(FetchRequest<Book>(where: "pages == ?", arguments: [self])) }.contains(
                    "cannot become SQL"))
        }
    }

    @Test func searchAndSortsGoByFoldedText() throws {
        try twice { () throws in
            var request = FetchRequest<Book>(sortedBy: [.ascending(\.title, .natural)])
            #expect(
                try context.fetch(request).map(\.title) == [
                    "apple", "CREME", "Crème fraîche", "Item9", "item10", "zebra",
                ])
            var walked: [String] = []
            try context.enumerate(request) { walked.append($0.title) }
            #expect(try walked == context.fetch(request).map(\.title))
            request.sorts = [.descending("title", .caseInsensitive)]
            #expect(try context.fetch(request).map(\.title).prefix(3) == ["zebra", "Item9", "item10"])
            request.search = "APP crem"
            #expect(try context.fetch(request).map(\.id) == ["b5", "b4", "b3"] && context.count(request) == 3)
        }
    }

    @Test(arguments: [false, true]) func aggregatesAndGroupsAreTyped(isSaved: Bool) throws {
        let all = FetchRequest<Book>()
        if isSaved { try context.save() }
        let (count, pages, price, average, first) = try context.aggregate(
            all, .count, .sum(\.pages), .sum(\.price), .average(\.weight), .min(\.title))
        #expect(count == 6 && pages == 150 && price == 1 && average == 1.25 && first == "CREME")
        let none = FetchRequest<Book>(where: #Predicate { $0.pages > 99 })
        let (weight, latest) = try context.aggregate(none, .sum(\.weight), .max(\.added))
        let longest = try context.aggregate(
            FetchRequest<Book>(sortedBy: [.descending(\.pages)], limit: 2), .sum(\.pages))
        #expect(weight == 0 && latest == nil && longest == 90)

        let days = try context.groups(of: all, by: .period(.day, of: \.added), computing: .count)
        #expect(days.map { "\($0.key ?? "") \($0.value)" } == ["2026-02-28 2", "2026-03-01 4"])
        let inParis = try context.groups(
            of: all, by: .pair(.period(.month, of: \.added, in: "Europe/Paris"), .value(\.shelf?.name)),
            computing: .count, .max(\.price))
        #expect(
            inParis.map(\.key.0) == ["2026-03", "2026-03", "2026-03"] && inParis.map(\.key.1) == [nil, "s0", "s1"])
        #expect(inParis.map(\.value.0) == [1, 2, 3] && inParis[1].value.1 == Decimal(4) / 10)
        let shelves = try context.groups(of: all, by: .object(\.shelf), computing: .count)
        #expect(shelves.map { $0.key?.name } == [nil, "s0", "s1"])
    }
}
