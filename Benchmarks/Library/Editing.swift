import CSQLite
import FoundationEssentials
import Tidemark
import TidemarkOS

/// Prints the median time of one edit under a results controller with this many objects, until a reader has its diff. Each edit
/// moves its object. The first figure is for another context's save, and the second for an unsaved edit of the view context.
@MainActor
func measureResults(count: Int, path: String) async throws {
    try managedInsert((0..<count).map { _ in Sample() }, into: path)
    let container = try open(.onDisk(URL(filePath: path)))
    let request = FetchRequest<Expense>(where: #Predicate { !$0.paid }, sortedBy: [.ascending(\.amount)])
    let results = try ResultsController(request, in: container.viewContext)
    let diffs = results.diffs
    func medianSeconds(of edit: (Expense, Double) throws -> Void) async throws -> Double {
        var times: [Double] = []
        for _ in 0..<501 {
            let expense = results.objects[Int.random(in: 0..<count)]
            let start = monotonicSeconds()
            try edit(expense, .random(in: 0..<1000))
            let diff = await diffs.next()
            times.append(monotonicSeconds() - start)
            precondition(diff != nil && results.objects.count == count, "the edit was lost")
        }
        return median(times)
    }
    let saved = try await medianSeconds { expense, amount in
        try container.writeAndWait { [id = expense.objectID] in
            try $0.existingObject(Expense.self, with: id)?.amount = amount
        }
    }
    print(saved, try await medianSeconds { $0.amount = $1 })
}

/// Prints the time of a batch update that changes every expense: to one value, or to one that is computed from its own.
func measureBatch(isComputed: Bool, path: String) throws {
    let container = try open(.onDisk(URL(filePath: path)))
    let assignment: Assignment<Expense> = isComputed ? .change(\.amount) { $0 * 2 } : .set(\.note, to: "checked")
    let run = try timed {
        try container.newBackgroundContext().performAndWait { try $0.batchUpdate(FetchRequest<Expense>(), assignment) }
    }
    print(run.seconds, run.result)
}

/// The same on the same table, in one durable statement.
func measureRawBatch(isComputed: Bool, path: String) {
    var database: OpaquePointer?
    sqlite3_open(path, &database)
    sqlite3_exec(database, "PRAGMA synchronous = FULL; PRAGMA cache_size = -65536", nil, nil, nil)
    let sql = "UPDATE Expense SET " + (isComputed ? "amount = amount * 2" : "note = 'checked'")
    let run = timed { sqlite3_exec(database, sql, nil, nil, nil) }
    print(run.seconds, sqlite3_changes(database))
    sqlite3_close(database)
}
