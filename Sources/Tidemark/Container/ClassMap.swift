/// The classes of a container's entities.
struct ClassMap: Sendable {
    let model: Model
    /// By entity number.
    let infos: [ClassInfo]

    init(_ classes: [ManagedObject.Type]) throws {
        model = try Model(for: classes)
        let all = ClassInfo.closure(of: classes)
        infos = model.entities.compactMap { entity in all.first { $0.spec.name == entity.name } }
    }

    /// Throws unless the store's model is that of the classes.
    func requireModel(_ stored: Model?) throws {
        guard stored != model else { return }
        throw Self.leftBehind(model, by: stored)
    }

    static func leftBehind(_ model: Model, by stored: Model?) -> TidemarkError {
        let differences = (stored.map(model.differences) ?? []).map { "\n  " + $0 }.joined()
        return TidemarkError(
            .model,
            "The store has moved on from this program's model. Update the program. The store's model:\(differences)")
    }
}
