/// Code of the program's own that runs once for a store, when the store opens.
///
/// A stage runs in the transaction that gives the store the classes' model, just after that. If it throws, the store keeps its old
/// model and objects. A property that the classes no longer declare still has its value, under its original name.
///
/// ```swift
/// let split = MigrationStage("split-name") { context in
///     try context.enumerate(FetchRequest<Person>(where: #Predicate { $0.last == "" })) { person in
///         guard let words = try person.value(forKey: "name").string?.split(separator: " ") else { return }
///         person.first = words.dropLast().joined(separator: " ")
///         person.last = String(words.last ?? "")
///     }
/// }
/// ```
///
/// Its writes sync like any others, and every device runs it on its own store. <doc:Migrations> says what follows from that.
public struct MigrationStage: Sendable {
    /// What the store remembers it by. It must never change, and no other stage may have it.
    public let name: String
    let body: @Sendable (Context) throws -> Void

    /// A stage whose context is saved when `body` returns.
    public init(_ name: String, _ body: @escaping @Sendable (Context) throws -> Void) {
        self.name = name
        self.body = body
    }
}
