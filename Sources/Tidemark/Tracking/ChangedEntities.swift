import TidemarkBase
import TidemarkModel

/// Which entities have had changes, by present name.
enum ChangedEntities {
    case all
    case named(Set<Bytes>)

    /// Whether any of these entities or their descendants has changed, or the entity called `name`.
    func include(any entities: [Entity], orNamed name: Bytes? = nil) -> Bool {
        guard case .named(let names) = self else { return true }
        if let name, names.contains(name) { return true }
        return entities.contains { entity in
            entity.family.contains { names.contains($0.presentName) }
        }
    }
}
