import Foundation
import TestSupport
import Testing
import Tidemark

/// A model with every kind of relationship, for the tests that edit at random.
final class Shelf: ManagedObject, Identifiable {
    @Attribute(.key) var name: String
    @Attribute var floor = 0
    @ToMany(inverse: "shelf", onDelete: .cascade, .ordered) var books: [Book] = []
}

final class Book: ManagedObject, Identifiable {
    struct Edition: Codable, Equatable {
        var year: Int
        var printer: String
        var languages: Set<String> = []

        enum CodingKeys: String, CodingKey {
            case year = "printed_in"
            case printer, languages
        }
    }

    @Attribute var id: String
    @Attribute var title: String
    @Attribute(.min(0)) var pages = 0
    @Attribute var price: Decimal?
    @Attribute var weight = 0.0
    @Attribute var added: Date?
    @Attribute(.merge(.counter)) var loans = 0
    @Attribute var edition: Edition?
    @Attribute var editions: [Edition] = []
    @Attribute var keywords: Set<String> = []
    @Attribute var ratings: [String: Int] = [:]
    @ToOne var shelf: Shelf? = nil
    @ToOne(inverse: "book", onDelete: .cascade) var cover: Cover?
    @ToOne var sequel: Book?
    @ToMany(inverse: "books") var subjects: [Subject]
    @ToMany(.ordered) var seeAlso: [Subject]

    @discardableResult
    static func make(_ id: String, pages: Int = 0, on shelf: Shelf? = nil, in context: Context) -> Book {
        let book = Book(context: context)
        (book.id, book.title, book.pages) = (id, id, pages)
        shelf?.books.append(book)
        return book
    }
}

final class Cover: ManagedObject {
    @Attribute var id: String
    @ToOne var book: Book?
}

final class Subject: ManagedObject {
    @Attribute(.key) var name: String
    @ToMany var books: [Book]
}

extension Context {
    @discardableResult
    func shelf(_ name: String) throws -> Shelf {
        if let shelf = try existingObject(Shelf.self, key: name) { return shelf }
        let shelf = Shelf(context: self)
        shelf.name = name
        return shelf
    }

    func book(_ id: String) throws -> Book? { try existingObject(Book.self, key: id) }

    func all<Object: ManagedObject>(_ type: Object.Type) throws -> [Object] {
        try fetch(FetchRequest<Object>(sortedBy: [.ascending("@id")]))
    }

    /// All that the context shows, through its objects.
    func picture() throws -> [String] {
        let shelves = try all(Shelf.self).map { "\($0.name) \($0.floor) \($0.books.map(\.id))" }
        let books = try all(Book.self).map { book in
            let links = [book.shelf?.name, book.cover?.id, book.sequel?.id].map { $0 ?? "-" }
            let lists = [book.subjects.map(\.name).sorted(), book.seeAlso.map(\.name)]
            return "\(book.id) \(book.title) \(book.pages) \(book.loans) \(links) \(lists)"
        }
        let covers = try all(Cover.self).map { "\($0.id) \($0.book?.id ?? "-")" }
        return try shelves + books + covers + all(Subject.self).map { "\($0.name) \($0.books.map(\.id).sorted())" }
    }

    /// Makes one edit, and says what it was. Keys come from a few, so that a deleted one is often taken again.
    @discardableResult
    func editAtRandom(_ random: inout SeededRandom) throws -> String {
        func some<Object: ManagedObject>(_ type: Object.Type) throws -> Object? {
            let objects = try all(type)
            return objects.isEmpty || random.chance(10) ? nil : random.pick(objects)
        }
        func make(_ entity: String, among count: Int) throws -> String {
            let id = "\(entity.prefix(1).lowercased())\(random.below(count))"
            let object = try insert(ObjectID(entity: entity, id: id))
            if let book = object as? Book, book.title.isEmpty { book.title = id }
            return "make \(id)"
        }
        let (book, other, shelf) = try (some(Book.self), some(Book.self), some(Shelf.self))
        let (cover, subject) = try (some(Cover.self), some(Subject.self))
        let choice = random.below(20)
        switch choice {
        case 0, 1, 2: return try make("Book", among: 12)
        case 3: return try make("Shelf", among: 3)
        case 4: return try make("Subject", among: 4)
        case 5: return try make("Cover", among: 4)
        case 6: book?.pages = random.below(6)
        case 7: book?.title = random.pick(["Crème 9", "creme 10", "Zed", "apple"])
        case 8: book?.add(random.below(5) - 2, to: \.loans)
        case 9: book?.shelf = shelf
        case 10:
            if let book, let shelf, book.shelf !== shelf {
                shelf.books.insert(book, at: random.below(shelf.books.count + 1))
            }
        case 11: shelf?.books.shuffle(using: &random)
        case 12: book?.cover = cover
        case 13: book?.sequel = other
        case 14: if let subject { book?.subjects.append(subject) }
        case 15: subject?.books.removeAll { $0 === book }
        case 16: book?.seeAlso = try all(Subject.self).shuffled(using: &random).filter { _ in random.chance(60) }
        case 17: shelf?.floor = random.below(4)
        default:
            let victim: ManagedObject? = random.pick([book, book, shelf, cover, subject])
            victim.map(delete)
            return "delete \(victim?.objectID.id ?? "-")"
        }
        return "\(choice) \([book, other, shelf, cover, subject].map { $0?.objectID.id ?? "-" }.joined(separator: " "))"
    }
}

/// How many seeds a property test tries. `SEEDS` in the environment asks for a longer run.
func seedCount(usually count: Int) -> Int { ProcessInfo.processInfo.environment["SEEDS"].flatMap { Int($0) } ?? count }

/// Ends the test unless two pictures are equal, and names the lines that differ.
func requireSame(
    _ found: [String], _ expected: [String], after story: [String], sourceLocation: SourceLocation = #_sourceLocation
) throws {
    let lines = found.filter { !expected.contains($0) } + ["in place of"] + expected.filter { !found.contains($0) }
    let isSame = found == expected
    try #require(
        isSame, "\(lines.joined(separator: "; ")), after \(story.suffix(60).joined(separator: ", "))",
        sourceLocation: sourceLocation)
}
