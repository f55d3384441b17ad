import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// Finds the checks of the model that a visible object breaks. It only reads.
struct BreachFinder {
    /// One broken check.
    struct Breach {
        let failure: ValidationFailure
        /// False where this transaction's user cannot be blamed for it.
        var isRefusable: Bool = true
        /// For `unique`, some other objects with the same values.
        var twins: [ObjectKey] = []
        /// For a count or a counter, whether it is too low rather than too high.
        var isTooLow: Bool?

        /// Whether it is worse than it was with the value that is listed. Any other value is, except a better count or counter.
        func isWorse(than listedValue: Bytes) -> Bool {
            guard let isTooLow, let old = Amount(json: listedValue), let new = Amount(json: failure.value.json) else {
                return listedValue != failure.value.json
            }
            return isTooLow ? new < old : new > old
        }
    }

    typealias UniqueList = (scope: Entity, properties: [Property])

    let snapshot: Snapshot
    let clock: WriteClock
    /// Whether the store has a role. An object that is not there may then only be outside its scope.
    let holdsPartOfSpace: Bool

    func breaches(of object: StoredObject) throws -> [Breach] {
        guard let entity = object.entity, object.visibility.isVisible else { return [] }
        let ofProperties = try entity.properties.flatMap { property -> [Breach?] in
            if property.isMany { return [try countBreach(of: object, in: property)] }
            let json = object.state.json(of: property)
            guard property.isSealed, let json else { return [valueBreach(of: object, in: property, holding: json)] }
            return breaches(of: object, inSealed: property, holding: json)
        }
        return try ofProperties.compactMap { $0 } + entity.unique.compactMap { try uniqueBreach(of: object, in: $0) }
    }

    /// Other objects with the same values in a unique list. Two from each table are enough: any further ones were listed when
    /// they came, and stay listed while these remain.
    func twins(of object: StoredObject, in list: UniqueList) throws -> [ObjectKey] {
        let values = list.properties.map { TableLayout.comparable(object.columns[$0.slot], as: $0.type) }
        guard !values.contains(.null) else { return [] }
        try snapshot.suspendedIndexes.rebuild()
        let tests = list.properties.map { TableLayout.comparable($0.name.sqlName, as: $0.type) + " = ?" }
        let condition = tests.joined(separator: " AND ")
        var twins: [ObjectKey] = []
        for entity in list.scope.family {
            let layout = snapshot.layout(of: entity)
            let sql = "SELECT \(layout.id) FROM \(layout.name) WHERE \(condition) LIMIT 3"
            twins += try snapshot.connection[sql].all(values) {
                ObjectKey(entity: entity.originalName, id: $0.bytes(0))
            }
        }
        return twins.filter { $0 != object.key }
    }

    /// A value that does not open cannot be judged.
    private func breaches(of object: StoredObject, inSealed attribute: Property, holding json: Bytes) -> [Breach?] {
        let content = snapshot.sealer.content(of: json, in: attribute.originalName, of: object.key)
        let ofSeal = object.sealFailure(of: attribute, holding: content).map { Breach(failure: $0, isRefusable: false) }
        switch content {
        case .opened(let value, _): return [valueBreach(of: object, in: attribute, holding: value)]
        case .unsealed: return [ofSeal, valueBreach(of: object, in: attribute, holding: json)]
        case .locked, .broken: return [ofSeal]
        }
    }

    private func valueBreach(of object: StoredObject, in property: Property, holding json: Bytes?) -> Breach? {
        let cell = object.state[property.originalName]
        if property.type != nil, !property.isKey, let json, property.reading(json) == nil {
            return Breach(failure: property.typeFailure(of: json, in: object.objectID))
        }
        guard let failure = property.failure(of: object.columns[property.slot], in: object.objectID) else { return nil }
        if property.spec.merge == .counter, let shown = Amount(json: failure.value.json) {
            let minimum = property.spec.min.flatMap { Amount(json: $0.json) }
            return Breach(failure: failure, isTooLow: minimum.map { shown < $0 } ?? false)
        }
        guard let cell else { return Breach(failure: failure) }
        // A link whose target has not come is reported as that.
        let awaitsTarget = property.isToOne && cell.value.asID != nil
        if awaitsTarget, holdsPartOfSpace { return nil }
        // Release 1 matched patterns by graphemes, so a value that it stored may break one without being listed.
        let isEarlierValue = failure.kind == .pattern && cell.stamp > .lowest && !clock.mayHaveStamped(cell)
        return Breach(failure: failure, isRefusable: !awaitsTarget && !isEarlierValue)
    }

    private func countBreach(of object: StoredObject, in relationship: Property) throws -> Breach? {
        guard relationship.hasCounts else { return nil }
        let count = try snapshot.linked(to: object, by: relationship, .visible).count
        let minimum = relationship.spec.minCount ?? 0
        let maximum = relationship.spec.maxCount ?? .max
        let mayBeEmpty = count == 0 && relationship.spec.isOptional
        let isTooLow = count < minimum && !mayBeEmpty && !holdsPartOfSpace
        guard isTooLow || count > maximum else { return nil }
        let rule = isTooLow ? "at least \(minimum)" : "at most \(maximum)"
        let failure = ValidationFailure(
            .count, object.objectID, property: relationship.name, value: JSONValue(count).json,
            "it has \(count.counting("member")), and must have \(rule).")
        return Breach(failure: failure, isTooLow: isTooLow)
    }

    private func uniqueBreach(of object: StoredObject, in list: UniqueList) throws -> Breach? {
        let twins = try twins(of: object, in: list)
        guard let twin = twins.first else { return nil }
        let values = list.properties.map { $0.columnType.json(of: object.columns[$0.slot]) }
        let value = values.count == 1 ? values[0] : Bytes(jsonArray: values)
        let names = list.properties.map(\.name).joined(separator: ",")
        let reason = "\(value.string.excerpt) must be unique, and \(snapshot.objectID(of: twin)) has it too."
        let failure = ValidationFailure(.unique, object.objectID, property: names, value: value, reason)
        return Breach(failure: failure, isRefusable: clock.hasWritten(object), twins: twins)
    }
}
