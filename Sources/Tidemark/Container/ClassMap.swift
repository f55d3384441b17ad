/// The classes of a container's entities.
struct ClassMap: Sendable {
    private(set) var model: Model
    /// By entity number.
    let infos: [ClassInfo]

    init(_ classes: [ManagedObject.Type]) throws {
        model = try Model(for: classes)
        let all = ClassInfo.closure(of: classes)
        infos = model.entities.compactMap { entity in all.first { $0.spec.name == entity.name } }
    }

    /// These classes with the store's model, if that differs only in defaults. An initial value such as today's date looks
    /// constant within one launch, and must not change the model at the next. New objects get it all the same.
    func fitted(to stored: Model?) -> ClassMap {
        func withoutDefaults(_ model: Model) -> [EntitySpec] {
            model.specs.map { spec in
                var spec = spec
                for index in spec.properties.indices { spec.properties[index].defaultValue = nil }
                return spec
            }
        }
        var fitted = self
        if let stored, withoutDefaults(stored) == withoutDefaults(model) { fitted.model = stored }
        return fitted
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
