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
}
