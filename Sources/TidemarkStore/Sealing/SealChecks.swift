import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// What can be wrong with an object of an entity that has sealed attributes.
extension StoredObject {
    /// The values of a local write that a hub could read, although the model means to hide them.
    func leaks(as entity: Entity) -> [ValidationFailure] {
        state.cells.compactMap { cell in
            guard !cell.isMark, !cell.value.isNull, !cell.isCompanion || cell.isTotal else { return nil }
            let name = CellName.property(of: cell.name)
            let property = entity.property(originallyNamed: name)
            let isExposed = property.map { $0.isSealed && !SealedValue.mayBe(cell.value) } ?? entity.sealsByDefault
            guard isExposed, stateBefore[cell.name]?.value != cell.value else { return nil }
            let reason = "it would reach the hub unsealed. Declare it in the model, or leave it out."
            return ValidationFailure(.sealed, objectID, property: property?.name ?? name.string, reason)
        }
    }

    /// What is listed for a cell of a sealed attribute that is not properly sealed.
    func sealFailure(of attribute: Property, holding content: Sealer.Content) -> ValidationFailure? {
        guard let json = state[attribute.originalName]?.value, !json.isNull else { return nil }
        let reason: String
        switch content {
        case .opened, .locked:
            return nil
        case .unsealed:
            reason =
                "its value is not sealed, so a hub can read it and may have written it. If it is right, run 'tidemark keyring reseal --plain'."
        case .broken:
            reason =
                "its sealed value was altered, or moved here from another place, and does not open. Write it again."
        }
        return ValidationFailure(.sealed, objectID, property: attribute.name, value: json, reason)
    }
}
