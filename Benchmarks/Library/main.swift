// The in-process half of `make bench`. Usage: tidemark-bench model|fetch|insert|walk|walk-edited|open [STORE]
// or: tidemark-bench results COUNT STORE, or tidemark-bench batch|raw-batch set|compute STORE
// or, for the growth of one loop: tidemark-bench grow LOOP COUNT
import CSQLite
import FoundationEssentials
import Tidemark
import TidemarkOS

final class Expense: ManagedObject {
    @Attribute var id: String
    @Attribute(.minLength(1)) var title: String
    @Attribute(.min(0)) var amount: Double
    @Attribute var date: Date?
    @Attribute var note: String?
    @Attribute var paid = false
    @Attribute var quantity = 1
    @ToOne(inverse: "expenses") var category: Category?
    @ToMany(inverse: "expenses") var tags: [Tag]

    /// Reads every attribute.
    var weight: Int {
        id.utf8.count + title.utf8.count + Int(amount) + (date == nil ? 0 : 1) + (note?.utf8.count ?? 0)
            + (paid ? 1 : 0) + quantity
    }
}

final class Category: ManagedObject {
    @Attribute var id: String
    @Attribute(.minLength(1), .unique) var name: String
    @ToMany(onDelete: .deny) var expenses: [Expense]
}

final class Tag: ManagedObject {
    @Attribute(.key) var name: String
    @ToMany var expenses: [Expense]
}

/// What a program without Tidemark would do for the same values: step through the rows and make Swift values of them.
func rawWeight(of path: String) -> Int {
    var database: OpaquePointer?
    var statement: OpaquePointer?
    sqlite3_open_v2(path, &database, SQLITE_OPEN_READONLY, nil)
    sqlite3_prepare_v2(
        database, "SELECT id, title, amount, date, note, paid, quantity FROM Expense", -1, &statement, nil)
    func text(_ column: Int32) -> String? { sqlite3_column_text(statement, column).map { String(cString: $0) } }
    var weight = 0
    while sqlite3_step(statement) == SQLITE_ROW {
        weight += (text(0)?.utf8.count ?? 0) + (text(1)?.utf8.count ?? 0) + Int(sqlite3_column_double(statement, 2))
        weight += (text(3) == nil ? 0 : 1) + (text(4)?.utf8.count ?? 0)
        weight += Int(sqlite3_column_int64(statement, 5) + sqlite3_column_int64(statement, 6))
    }
    sqlite3_finalize(statement)
    sqlite3_close(database)
    return weight
}

struct Sample {
    let id = UUID().uuidString
    let title = "Lunch with the client \(Int.random(in: 0..<1000))"
    let amount = Double(Int.random(in: 1...100_000)) / 100
    let date = Date(timeIntervalSince1970: Double(Int.random(in: 1_600_000_000..<1_700_000_000)))
    let quantity = Int.random(in: 1...20)
}

/// The same rows in a plain table with the same key, in one durable transaction.
func rawInsert(_ samples: [Sample], into path: String) {
    var database: OpaquePointer?
    var statement: OpaquePointer?
    sqlite3_open(path, &database)
    let setup = """
        PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -65536;
        CREATE TABLE e(id TEXT PRIMARY KEY, title TEXT, amount REAL, date REAL, note TEXT, paid INT, quantity INT, category TEXT);
        CREATE INDEX by_category ON e(category); BEGIN
        """
    sqlite3_exec(database, setup, nil, nil, nil)
    sqlite3_prepare_v2(database, "INSERT INTO e VALUES (?, ?, ?, ?, NULL, 0, ?, NULL)", -1, &statement, nil)
    let transient = unsafeBitCast(-1, to: sqlite3_destructor_type.self)
    for sample in samples {
        sqlite3_bind_text(statement, 1, sample.id, -1, transient)
        sqlite3_bind_text(statement, 2, sample.title, -1, transient)
        sqlite3_bind_double(statement, 3, sample.amount)
        sqlite3_bind_double(statement, 4, sample.date.timeIntervalSince1970)
        sqlite3_bind_int64(statement, 5, Int64(sample.quantity))
        precondition(sqlite3_step(statement) == SQLITE_DONE)
        sqlite3_reset(statement)
    }
    sqlite3_finalize(statement)
    sqlite3_exec(database, "COMMIT", nil, nil, nil)
    sqlite3_close(database)
}

func timed<Result>(_ work: () throws -> Result) rethrows -> (seconds: Double, result: Result) {
    let start = monotonicSeconds()
    let result = try work()
    return (monotonicSeconds() - start, result)
}

func median(_ figures: [Double]) -> Double { figures.sorted()[figures.count / 2] }

func open(_ kind: StoreKind) throws -> PersistentContainer {
    try PersistentContainer(for: [Expense.self], store: kind)
}

/// One run of the same work through raw SQLite calls and through managed objects.
struct Comparison {
    let rawSeconds: Double
    let managedSeconds: Double
}

/// Prints the median time of the raw calls, and the median ratio to them.
func printMedians(of runs: [Comparison]) {
    print(median(runs.map(\.rawSeconds)), median(runs.map { $0.managedSeconds / $0.rawSeconds }))
}

func measureFetching(from path: String) throws {
    let container = try open(.onDisk(URL(filePath: path)))
    let runs = try (0..<7).map { _ in
        let raw = timed { rawWeight(of: path) }
        let managed = try timed {
            try container.newBackgroundContext().performAndWait {
                try $0.fetch(Expense.self).reduce(0) { $0 + $1.weight }
            }
        }
        precondition(raw.result == managed.result, "the two loops read different values")
        return Comparison(rawSeconds: raw.seconds, managedSeconds: managed.seconds)
    }
    printMedians(of: runs)
}

func managedInsert(_ samples: [Sample], into path: String) throws {
    try open(.onDisk(URL(filePath: path))).newBackgroundContext().performAndWait { context in
        for sample in samples {
            let expense = Expense(context: context)
            expense.id = sample.id
            expense.title = sample.title
            expense.amount = sample.amount
            expense.date = sample.date
            expense.quantity = sample.quantity
        }
        try context.save()
    }
}

func measureInserting(pathPrefix: String) throws {
    let samples = (0..<100_000).map { _ in Sample() }
    let runs = try (0..<5).map { number in
        let raw = timed { rawInsert(samples, into: "\(pathPrefix)-raw\(number)") }
        let managed = try timed { try managedInsert(samples, into: "\(pathPrefix)\(number)") }
        return Comparison(rawSeconds: raw.seconds, managedSeconds: managed.seconds)
    }
    printMedians(of: runs)
}

/// Prints the median time to open a store in memory, a new one on disk, and the same one again.
func measureOpening(pathPrefix: String) throws {
    func medianSeconds(_ kind: (Int) -> StoreKind) throws -> Double {
        median(try (0..<21).map { number in try timed { try open(kind(number)) }.seconds })
    }
    func onDisk(_ number: Int) -> StoreKind { .onDisk(URL(filePath: "\(pathPrefix)\(number)")) }

    print(try medianSeconds { _ in .inMemory })
    print(try medianSeconds(onDisk))
    print(try medianSeconds(onDisk))
}

/// Reads every expense in order of date and prints their count. The caller measures the memory.
func walk(_ path: String, withUnsavedEdit: Bool) throws {
    try open(.onDisk(URL(filePath: path))).newBackgroundContext().performAndWait { context in
        if withUnsavedEdit {
            try context.fetch(FetchRequest<Expense>(limit: 1)).first?.date = Date()
        }
        var count = 0
        try context.enumerate(FetchRequest<Expense>(sortedBy: [.descending(\.date)])) { expense in
            if expense.weight > 0 { count += 1 }
        }
        print(count)
    }
}

func measureGrowth(_ arguments: [String]) throws {
    guard arguments.count == 4, let loop = GrowthLoop(rawValue: arguments[2]),
        let count = Int(arguments[3])
    else { fatalError("Name a count, and one of the loops \(GrowthLoop.allCases.map(\.rawValue)).") }
    print(try loop.seconds(count: count))
}

let path = CommandLine.arguments.last ?? ""

switch CommandLine.arguments.dropFirst().first {
case "model": print(try Model(for: [Expense.self]).json)
case "fetch": try measureFetching(from: path)
case "insert": try measureInserting(pathPrefix: path)
case "grow": try measureGrowth(CommandLine.arguments)
case "results": try await measureResults(count: Int(CommandLine.arguments[2]) ?? 0, path: path)
case "batch": try measureBatch(isComputed: CommandLine.arguments[2] == "compute", path: path)
case "raw-batch": measureRawBatch(isComputed: CommandLine.arguments[2] == "compute", path: path)
case "walk": try walk(path, withUnsavedEdit: false)
case "walk-edited": try walk(path, withUnsavedEdit: true)
default: try measureOpening(pathPrefix: path)
}
