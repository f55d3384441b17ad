import TidemarkBase
import TidemarkModel

/// Decides which objects may be inserted as ready-made rows, without being loaded, linked or checked one by one.
///
/// That is only a shorter way to the same result. So an object qualifies only if the usual way would do nothing more with it:
/// it is new in its family, it breaks no check of its own, nothing links to it, and all that it links to is plainly there.
/// `BatchClaims` answers for its one-to-ones. The questions below are asked in their order, each as early as it can be answered.
enum BulkPolicy {
    /// Objects with more cells take the usual way, which checks that they are small enough to sync.
    private static let maxCells: Int = 100_000

    /// Whether any objects with these cell names, which are sorted, can qualify.
    static func allows(cellNames names: [Bytes], of entity: Entity?) -> Bool {
        let nameBytes = names.reduce(0) { $0 + $1.count }
        guard names.count <= maxCells, nameBytes <= Limits.recordBytes else { return false }
        guard zip(names, names.dropFirst()).allSatisfy(<), names.allSatisfy(\.isValidUTF8) else { return false }
        guard let entity else { return true }
        guard entity.canBePlain else { return false }
        let given = Set(names)
        let hasLookalike = names.contains { looksLikeAProperty($0, of: entity, given: given) }
        return !hasLookalike && entity.columns.allSatisfy { allows($0, isGiven: given.contains($0.originalName)) }
    }

    /// Whether one object's values are certain to be small enough to sync, and to refer to no file.
    @inline(__always)
    static func allows(values: [Bytes]) -> Bool {
        var bytes = 0
        for index in values.indices {
            if values[index].mayReferToFile { return false }
            bytes += values[index].count
        }
        return bytes <= Limits.recordBytes
    }

    /// Whether a row affects nothing in the store as it is now, but for its partners.
    ///
    /// - Parameter mayHaveReferrers: Whether any link waits for an object of this entity.
    static func allows(
        row values: UnsafeMutableBufferPointer<SQLValue>, like shape: RowShape, mayHaveReferrers: Bool, links: LinkIndex
    ) throws -> Bool {
        if mayHaveReferrers, let entity = shape.entity, let id = values[RowValue.id].text {
            if try links.hasLinks(to: id, of: entity) { return false }
        }
        for (relationship, index) in shape.links {
            guard let id = values[index].text, !relationship.isOneToOne else { continue }
            if try links.visibility(of: id, in: relationship.target) != .plain { return false }
        }
        return true
    }

    private static func allows(_ column: Property, isGiven: Bool) -> Bool {
        guard isGiven else {
            let isRequired = !column.isOptional && column.defaultValue.column.isNull
            return !column.isKey && !isRequired
        }
        let changesTarget = column.isToOne && (column.inverse.isPrintedList || column.inverse.hasCounts)
        return !changesTarget
    }

    /// Whether a cell without a column has a name that the model uses, or one that the status should warn of.
    private static func looksLikeAProperty(_ name: Bytes, of entity: Entity, given: Set<Bytes>) -> Bool {
        if let declared = entity.property(originallyNamed: name), !declared.isMany { return false }
        guard let (property, match) = entity.property(matching: name.string) else { return false }
        return match <= .original || !given.contains(property.originalName)
    }
}
