import Testing
import Tidemark

/// Each program runs on both.
enum Storage: CaseIterable {
    case memory, disk

    func container(for classes: [ManagedObject.Type], in scratch: Scratch) throws -> PersistentContainer {
        try PersistentContainer(for: classes, store: self == .memory ? .inMemory : .onDisk(scratch.url("store.db")))
    }
}

/// A writable context of its own, for a test that needs no concurrency.
@MainActor
func writableContext(for classes: ManagedObject.Type...) throws -> Context {
    let context = try PersistentContainer(for: classes, store: .inMemory).viewContext
    context.isReadOnly = false
    return context
}

/// The kind and property of each failure of a save that must be refused.
func refusals(of context: Context, sourceLocation: SourceLocation = #_sourceLocation) -> [String] {
    let error = #expect(throws: TidemarkError.self, sourceLocation: sourceLocation) { try context.save() }
    return (error?.failures ?? []).map { "\($0.kind) \($0.property ?? "-")" }.sorted()
}
