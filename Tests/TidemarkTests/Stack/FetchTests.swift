import Foundation
import TestSupport
import Testing
import Tidemark

@MainActor @Suite struct FetchTests {
    nonisolated static let texts = ["a", "A", "é", "e\u{301}", "ab", "a\u{0}b", "%", "😀", "\u{FFFD}"]

    func fill(_ context: Context, _ random: inout SeededRandom) -> [Expense] {
        let categories = ["Rent", "rent"].map { Category($0, in: context) }
        let tags = ["x", "y"].map { Tag($0, in: context) }
        return (0..<14).map { _ in
            let expense = Expense(random.pick(Self.texts), amount: Double(random.below(6)) / 2, in: context)
            expense.date += Double(random.below(4)) / 2
            expense.note = random.pick([nil, nil, ""] + Self.texts)
            expense.category = random.pick([nil] + categories)
            expense.tags = tags.filter { _ in random.chance(50) }
            if random.chance(70) {
                expense.setValue(random.pick([1, 2.5, "a", true, ["a", 1], ["k": 1], .null]), forKey: "loose")
            }
            return expense
        }
    }

    func condition(_ random: inout SeededRandom, depth: Int = 0) -> String {
        if depth < 2, random.chance(55) {
            return random.pick(["", "NOT "])
                + "(\(condition(&random, depth: depth + 1)) \(random.pick(["AND", "OR"])) \(condition(&random, depth: depth + 1)))"
        }
        let order = random.pick(["==", "!=", "<", "<=", ">", ">="])
        let text = "'\(random.pick(Self.texts + ["", "Rent"]))'"
        let textual = random.pick(["CONTAINS", "BEGINSWITH", "ENDSWITH", "CONTAINS[c]", "==[c]"])
        let field = random.pick(["title", "note", "category.name", "loose", "tags.name"])
        return random.pick([
            "\(field) \(order) \(text)", "\(field) \(textual) \(text)", "\(field) \(order) nil",
            "\(field) IN [\(text), nil]", "\(field) NOT IN (\(text))",
            "amount \(order) 1", "date \(order) '2026-03-01T12:00:00.5Z'", "title \(order) note",
            "tags.@count \(order) 1", "tags CONTAINS 'x'",
            "loose \(order) 1", "loose.k \(order) amount", "category \(order) nil",
            "category.expenses.@count \(order) 4",
        ])
    }

    @Test func aConditionAndASortGiveTheSameAnswerInSQLAndOnUnsavedObjects() throws {
        for seed in 0..<12 {
            var random = SeededRandom(seed)
            let context = try writableContext(for: Expense.self)
            Expense("seed", in: context).setValue(0, forKey: "loose")
            try context.save()
            let expenses = fill(context, &random)
            let requests = (0..<60).map { _ in
                let text = condition(&random)
                let sort = random.pick(["title", "note", "date", "category.name", "loose", "tags.@count"])
                var request = FetchRequest<Expense>(
                    where: text, sortedBy: [random.chance(50) ? .ascending(sort) : .descending(sort)])
                if random.chance(30) { (request.limit, request.offset) = (3, random.below(3)) }
                return (text, request)
            }
            let unsaved = try requests.map { try context.fetch($1) }
            try context.save()
            for partly in [false, true] {
                if partly { expenses[0].amount += 0 }
                for ((text, request), expected) in zip(requests, unsaved) {
                    #expect(
                        try context.fetch(request) == expected && context.count(request) == expected.count,
                        "seed \(seed): \(text)")
                }
            }
        }
    }

    @Test func aPredicateSelectsWhatSwiftWould() throws {
        var random = SeededRandom(3)
        let context = try writableContext(for: Expense.self)
        let expenses = fill(context, &random)
        let limit = 1.0
        let titles = ["a", "%"]
        let range = 0.5..<2.0
        let id = expenses[0].objectID
        let day = expenses[1].date
        let predicates: [Predicate<Expense>] = [
            #Predicate { $0.amount > limit && $0.title != "a" }, #Predicate { !(limit <= $0.amount) || $0.note == nil },
            #Predicate { $0.category?.name == "Rent" }, #Predicate { $0.category?.name != "Rent" },
            #Predicate { titles.contains($0.title) },
            #Predicate { $0.note?.contains("b") ?? true }, #Predicate { ($0.note ?? "a").starts(with: "a") },
            #Predicate { $0.tags.isEmpty },
            #Predicate { $0.note?.isEmpty == false }, #Predicate { range.contains($0.amount) },
            #Predicate { $0.objectID == id },
            #Predicate { $0.tags.contains { $0.name == "x" } }, #Predicate { $0.tags.allSatisfy { $0.name == "y" } },
            #Predicate { $0.date >= day },
            #Predicate { expense in expense.tags.contains { $0.expenses.contains { $0.amount > expense.amount } } },
        ]
        for _ in 0..<2 {
            for predicate in predicates {
                #expect(
                    try Set(context.fetch(FetchRequest(where: predicate))) == Set(expenses.filter(predicate)),
                    "\(predicate)")
            }
            try context.save()
        }
        let sorted = try context.fetch(
            FetchRequest<Expense>(sortedBy: [.ascending(\.category?.name), .descending(\.tags.count)]))
        #expect(sorted.first?.category == nil && sorted.last?.category?.name == "rent")
    }

    @Test func whatCannotBecomeSQLIsNamed() throws {
        let context = try writableContext(for: Expense.self)
        func fault(_ request: FetchRequest<Expense>) -> String { failure { _ = try context.fetch(request) } }
        #expect(fault(FetchRequest(where: #Predicate { $0.doubled > 1 })).contains("not a stored property"))
        #expect(fault(FetchRequest(sortedBy: [.ascending(\.capped)])).contains("not a stored property"))
        #expect(fault(FetchRequest(where: #Predicate { $0.tags.startIndex == 0 })).contains("to-many 'tags'"))
        #expect(
            fault(FetchRequest(where: "amount > 1 AND category.nmae == 'x'")) == """
                At position 25: Category has no property 'nmae'. Did you mean 'name'?
                  amount > 1 AND category.nmae == 'x'
                                          ^
                """)
        let nested =
            String(repeating: "(amount > 1 OR amount > 2 AND ", count: 31) + "amount > 3"
            + String(repeating: ")", count: 31)
        #expect(fault(FetchRequest(where: nested)).contains("too complex"))
        #expect(fault(FetchRequest(where: "amount > 'x'")).contains("is a finite number"))
        #expect(fault(FetchRequest(where: String(repeating: "(", count: 9999))).contains("too deep"))
        #expect(
            try context.count(FetchRequest<Expense>(where: "title == ?", arguments: ["'; DROP TABLE Expense; --"])) == 0
        )
    }

    @Test(arguments: Storage.allCases) func aWalkGoesInBatchesAndMaySave(_ storage: Storage) throws {
        let scratch = try Scratch()
        try storage.container(for: [Film.self], in: scratch).newBackgroundContext().performAndWait { context in
            for year in 0..<25 { context.insert(Film(title: "t", year: Int16(year))) }
            try context.save()
            var request = FetchRequest<Film>(sortedBy: [.descending(\.year)])
            var years = [Int16]()
            request.batchSize = 4
            try context.enumerate(request) { film in
                years.append(film.year)
                film.year += 100
                try context.save()
            }
            #expect(years == (0..<25).reversed().map { Int16($0) })
        }
    }
}
