import TidemarkBase
import TidemarkModel
import TidemarkOS
import TidemarkStore

/// Brings a store that has just been opened to a program's model, and runs the program's stages, in one commit.
struct StoreOpener {
    let store: Store

    /// Adopts a model from a file.
    func adopt(_ model: Model) throws {
        store.prefer(model)
        if let stored = try store.read(\.model), stored == (try? model.inheritingOriginalNames(from: stored)) { return }
        store.prefer(try store.write(.migration) { try Self.migrate(to: model, in: $0) })
    }

    /// Returns the classes with the store's model, which may know more original names.
    func adopt(_ classes: ClassMap, running stages: [MigrationStage]) throws -> ClassMap {
        try Self.requireDistinctNames(of: stages)
        store.prefer(classes.model)
        var fitted = classes
        let modelIfNothingIsDue = try store.read { snapshot in
            try Self.due(stages, in: snapshot).isEmpty ? classes.unchangedModel(in: snapshot) : nil
        }
        if let modelIfNothingIsDue {
            fitted.model = modelIfNothingIsDue
            try store.pinModelToClasses()
            return fitted
        }
        // Another process may do all this first, so everything is asked again under the lock.
        try store.commit { session in
            fitted.model = try session.write(.migration) { transaction in
                let model =
                    try classes.unchangedModel(in: transaction.snapshot)
                    ?? Self.migrate(to: classes.model, in: transaction)
                try transaction.snapshot.pinModelToClasses()
                return model
            }
            for stage in try Self.due(stages, in: session.snapshot()) { try run(stage, with: fitted, in: session) }
        }
        store.prefer(fitted.model)
        return fitted
    }

    private func run(_ stage: MigrationStage, with classes: ClassMap, in session: WriteSession) throws {
        let context = Context(store: store, classes: classes, model: classes.model, concurrencyKind: .privateQueue)
        context.author = "migration"
        context.source.allowsUnknownNames = true
        do {
            try context.saving(in: session, stage.body)
        } catch let error as TidemarkError {
            throw error.rewritten("The stage \(stage.name.quoted) failed, and the store is unchanged.\n\(error)")
        }
        try session.write { try $0.notes.setReceipt(named: Self.receiptName(of: stage), text: "") }
    }

    private static func migrate(to model: Model, in transaction: Transaction) throws -> Model {
        // Two versions of a program would otherwise migrate one store to and fro.
        guard try !transaction.snapshot.hasLeft(model) else {
            throw ClassMap.leftBehind(model, by: transaction.snapshot.model)
        }
        try transaction.snapshot.cancellably { _ = try transaction.migrator.adopt(model) }
        return transaction.snapshot.model ?? model
    }

    private static func due(_ stages: [MigrationStage], in snapshot: Snapshot) throws -> [MigrationStage] {
        try stages.filter { try snapshot.receipt(named: receiptName(of: $0)) == nil }
    }

    private static func receiptName(of stage: MigrationStage) -> String { "stage:" + stage.name }

    private static func requireDistinctNames(of stages: [MigrationStage]) throws {
        var names: Set<String> = []
        guard let repeated = stages.first(where: { !names.insert($0.name).inserted }) else { return }
        throw TidemarkError(.usage, "Two migration stages are named \(repeated.name.quoted). Rename the later one.")
    }
}
