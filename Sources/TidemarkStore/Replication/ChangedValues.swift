import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Some cells of an object as people see them in `pending` and in its history: one JSON object with present names.
///
/// A to-many has its changed members, as `{"added": […], "removed": […]}`. Adds to a counter are `{"add": -2}`, with a
/// member `set` if the counter was set too.
package enum ChangedValues {
    /// - Parameter earlier: How far a total had come before the change, or nil to leave totals out.
    package static func json(of state: ObjectState, as entity: Entity?, addsSince earlier: ((Cell) -> Total.Progress?)?)
        -> JSONValue
    {
        var values: [Bytes: Bytes] = [:]
        var members: [Bytes: (added: [Bytes], removed: [Bytes])] = [:]
        var amounts: [Bytes: Amount] = [:]
        for cell in state.cells where !cell.isMark {
            let property = CellName.property(of: cell.name)
            if cell.isCompanion {
                guard let earlier, let total = Total(cell) else { continue }
                let replaced = Counter(property, in: state).replacedPart(of: total)
                guard let amount = total.progress.amount(since: earlier(cell), replaced) else { continue }
                amounts[property] = amounts[property, default: .zero] + amount
            } else if let member = CellName.splitMember(cell.name), cell.value.isNull {
                members[property, default: ([], [])].removed.append(member.id.jsonString)
            } else if let member = CellName.splitMember(cell.name) {
                members[property, default: ([], [])].added.append(member.id.jsonString)
            } else {
                values[property] = cell.value
            }
        }
        for (property, change) in members where values[property] == nil {
            values[property] = Bytes(jsonObject: [
                Field(name: "added", value: Bytes(jsonArray: change.added)),
                Field(name: "removed", value: Bytes(jsonArray: change.removed)),
            ])
        }
        for (property, amount) in amounts {
            let set = values[property].map { [Field(name: "set", value: $0)] } ?? []
            values[property] = Bytes(jsonObject: set + [Field(name: "add", value: amount.json)])
        }
        let fields = values.map {
            Field(name: entity?.property(originallyNamed: $0.key)?.presentName ?? $0.key, value: $0.value)
        }
        return JSONValue(canonical: Bytes(jsonObject: fields.sorted { $0.name < $1.name }))
    }

    /// The values that a change replaced. A counter that it set has the number that it showed until then.
    package static func json(of replaced: ObjectState, replacedBy written: ObjectState, as entity: Entity?) -> JSONValue
    {
        var shown = replaced
        for cell in written.cells where cell.companionKind == .replacedTotals {
            let name = CellName.property(of: cell.name)
            let base = replaced[name]?.value ?? entity?.property(originallyNamed: name)?.defaultValue.json ?? .null
            guard written.floor == nil, let added = Counter(name, in: written).addsReplaced(since: replaced),
                let start = base.isNull ? .zero : Amount(json: base)
            else { continue }
            let sum = (start + added).json
            shown.set(Cell(name: name, value: base.isString ? sum.jsonString : sum))
        }
        return json(of: shown, as: entity, addsSince: nil)
    }
}
