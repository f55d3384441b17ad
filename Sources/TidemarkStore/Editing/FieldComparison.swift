import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Tells which fields of an edit would change an object.
///
/// A write is skipped when both the cell and what it shows already equal it. It then gets no new stamp, and nothing is pushed.
struct FieldComparison {
    private let object: StoredObject
    private let snapshot: Snapshot
    private let clock: WriteClock
    /// Whether the store has a role, so that a link's target may only be outside its scope.
    private let holdsPartOfSpace: Bool

    init(with object: StoredObject, in snapshot: Snapshot, clock: WriteClock, holdsPartOfSpace: Bool) {
        self.holdsPartOfSpace = holdsPartOfSpace
        self.object = object
        self.snapshot = snapshot
        self.clock = clock
    }

    func differing(_ fields: [Field]) throws -> [Field] {
        let hasMembers = object.state.cells.contains { CellName.splitMember($0.name) != nil }
        let hasTotals = object.state.cells.contains(where: \.isTotal)
        return try fields.filter { field in
            var stored = hasTotals ? valueWithAdds(of: field.name) : object.state[field.name]?.value
            if let json = stored, object.sealedAttribute(field.name) != nil {
                stored = snapshot.sealer.shown(json, in: field.name, of: object.key)
            }
            // An equal cell settles it for all but a link, and spares the search for the property.
            let isPlainlyEqual = stored == field.value && object.relationships.isEmpty
            guard !isPlainlyEqual, let property = object.entity?.property(originallyNamed: field.name) else {
                let shown = hasMembers ? object.state.undeclaredValue(of: field.name) : stored
                return shown != field.value
            }
            guard property.type != nil else { return try linkDiffers(property, from: field.value.asID) }
            if stored == field.value || property.isKey { return false }
            return stored.flatMap(property.reading)?.json != field.value
        }
    }

    private func valueWithAdds(of name: Bytes) -> Bytes? {
        guard let property = object.entity?.property(originallyNamed: name) else {
            return Counter(name, in: object.state).value(from: object.state[name]?.value)
        }
        return property.type == nil ? object.state[name]?.value : object.state.json(of: property)
    }

    private func linkDiffers(_ toOne: Property, from wanted: Bytes?) throws -> Bool {
        let cell = object.state[toOne.originalName]
        // Clearing one side of a pair nulls the other by rule. If the same save clears that too, it is an edit.
        if wanted == nil, clock.hasJustNulledByRule(toOne.originalName, of: object) { return true }
        // Such a link reads as null. Writing back what was read must not cut it for the devices that have its target.
        if wanted == nil, holdsPartOfSpace, let id = cell?.value.asID {
            if try snapshot.links.target(of: Link(toOne, to: id)) == nil, object.shownTarget(of: toOne) == nil {
                return false
            }
        }
        let shown = try toOne.isOneToOne ? snapshot.shownTarget(of: object, by: toOne) : object.shownTarget(of: toOne)
        if toOne.isOneToOne, wanted == shown {
            // The other side's cell may be the one that holds a pair.
            let hasLosingClaim = wanted == nil && cell?.value.asID != nil
            if !hasLosingClaim { return false }
        }
        guard let cell, cell.value.asID == wanted else { return true }
        if shown == wanted { return false }
        guard let wanted else { return true }
        let targetHasArrived = try snapshot.links.target(of: Link(toOne, to: wanted)) != nil
        return targetHasArrived
    }
}
