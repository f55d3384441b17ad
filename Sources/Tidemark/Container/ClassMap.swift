import TidemarkBase
import TidemarkModel
import TidemarkStore

/// The classes of a container's entities.
///
/// A class cannot change while its program runs. So the store is migrated to the classes' model on
/// opening, and a context refuses to read a store that another program has migrated since.
struct ClassMap: Sendable {
    var model: Model
    /// By entity number.
    let infos: [ClassInfo]
    /// Whether any class is `SelfUpdating`.
    let hasSaveHooks: Bool

    init(_ classes: [ManagedObject.Type]) throws {
        model = try Model(for: classes)
        let all = ClassInfo.closure(of: classes)
        infos = model.entities.compactMap { entity in all.first { $0.spec.name == entity.name } }
        hasSaveHooks = all.contains { $0.type is any SelfUpdating.Type }
    }

    /// What a class gives a new object's attribute, as JSON.
    func initialValue(of attribute: Property, in entity: Entity) -> Bytes? {
        let declaration = infos[entity.number].declarations[attribute.slot]
        return declaration.initialColumn().map(attribute.columnType.json)
    }

    /// The store's model if it can serve these classes without a migration, or else nil.
    ///
    /// An initial value such as today's date looks constant within one launch, and so becomes a default.
    /// It must neither migrate the store at every launch, nor be refused as a model that the store has
    /// left. New objects get the initial value all the same.
    func unchangedModel(in snapshot: Snapshot) throws -> Model? {
        guard let stored = snapshot.model, stored != model else { return snapshot.model }
        guard let own = try? model.inheritingOriginalNames(from: stored) else { return nil }
        func isAlike(ignoringDefaults isIgnored: (PropertySpec) -> Bool) -> Bool {
            let ownSpecs = Self.specs(of: own, withoutDefaults: isIgnored)
            return ownSpecs == Self.specs(of: stored, withoutDefaults: isIgnored)
        }
        let differsOnlyInDefaultDates = isAlike { $0.type == .date }
        if differsOnlyInDefaultDates { return stored }
        let differsOnlyInDefaults = isAlike { _ in true }
        if differsOnlyInDefaults, try snapshot.hasLeft(model) { return stored }
        return nil
    }

    private static func specs(
        of model: Model, withoutDefaults isIgnored: (PropertySpec) -> Bool
    ) -> [EntitySpec] {
        var specs = model.specs
        for number in specs.indices {
            for (index, property) in specs[number].properties.enumerated() where isIgnored(property) {
                specs[number].properties[index].defaultValue = nil
            }
        }
        return specs
    }

    /// Throws unless the store's model is that of the classes.
    func requireModel(_ stored: Model?) throws {
        guard stored != model else { return }
        throw Self.leftBehind(model, by: stored)
    }

    static func lacking(_ type: ManagedObject.Type) -> TidemarkError {
        TidemarkError(.model, "\(type) is not in the container's model. Add it to the container's classes.")
    }

    /// The error for a program whose model the store has left. It lists how the two differ.
    static func leftBehind(_ model: Model, by stored: Model?) -> TidemarkError {
        var differences = ""
        if let stored {
            let comparable = (try? model.inheritingOriginalNames(from: stored)) ?? model
            differences = comparable.differences(to: stored).map { "\n  " + $0 }.joined()
        }
        return TidemarkError(
            .model,
            "The store has moved on from this program's model. Update the program. "
                + "The store's model:\(differences)")
    }
}
