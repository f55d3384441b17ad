import FoundationEssentials
import TestSupport
import Tidemark
import TidemarkImport

/// What people do on a device. A few ids serve every entity, so that they keep meeting.
extension History {
    private static let ids = ["a", "b", "c"]

    func act(on replica: Replica, editing chosen: ObjectID? = nil) throws {
        // A device without a model writes the same attributes, and no links.
        let own = try replica.container.model
        guard let model = own ?? model else { return }
        let entity = chosen.flatMap { model.entity(originallyNamed: $0.shown.entity) } ?? random.pick(model.entities)
        let id = ObjectID(entity: entity.name, id: chosen?.id ?? random.pick(Self.ids))
        let before = try replica.states()
        let visible = try replica.store.read { try $0.row(id.shown) }
        let values = values(for: entity, isNew: visible == nil, among: own == nil ? nil : before)
        let context = replica.container.newBackgroundContext()
        do {
            switch chosen != nil ? 0 : random.below(100) {
            case ..<60:
                note("put", "\(replica.name) \(id) \(values)")
                try context.performAndWait { context in
                    let object = try context.insert(id)
                    for (name, value) in values.members ?? [] { object.setValue(value, forKey: name) }
                    try context.save()
                }
                // The id may name an ancestor, and the edit may bring back a namesake of that very entity.
                let edited = visible.map { ObjectID(shown: $0.key) } ?? id
                try requireShown(values, of: edited, wasNew: visible == nil, on: replica)
            case ..<80:
                note("delete", "\(replica.name) \(id)")
                try context.performAndWait { context in
                    try context.delete(id)
                    try context.save()
                }
                let gone = try visible.map { row in
                    try replica.store.read {
                        try $0.load($0.key(of: ObjectID(shown: row.key)))?.standing.isVisible != true
                    }
                }
                try require(gone != false, "\(id) shows after its delete")
            case ..<90:
                let other = random.pick(model.entities)
                let records: [(Entity, String, JSONValue)] = [
                    (entity, id.id, values),
                    (
                        other, random.pick(Self.ids),
                        self.values(for: other, isNew: true, among: own == nil ? nil : before)
                    ),
                ]
                let lines = records.map {
                    JSONValue(members: [("entity", JSONValue($0.name)), ("id", JSONValue($1)), ("values", $2)])
                        .description
                }
                note("import", "\(replica.name) \(lines)")
                try context.performAndWait { try $0.importJSON(Data(lines.joined(separator: "\n").utf8)) }
            case ..<93:
                note("compact", replica.name)
                try replica.container.compact(olderThanDays: 0)
            case ..<95:
                note("erase", "\(replica.name) \(id)")
                try context.performAndWait { try $0.erase([id]) }
            default:
                guard case let entries = try replica.conflicts(), !entries.isEmpty,
                    case let entry = random.pick(entries)
                else { return }
                note(
                    "restore an entry",
                    "\(replica.name) \(entry.kind) \(entry.key) \(entry.cell) \(entry.discarded.value)")
                let listed = try replica.listedWrites()
                try context.performAndWait { try $0.restoreConflict(entry.number) }
                ledger.excuse(listed.subtracting(try replica.listedWrites()))
            }
        } catch let error as TidemarkError where [.validation, .notFound, .invalidData].contains(error.code) {
            note("refused", error.message)
            try require(replica.states() == before, "a refused write changed something")
        }
        ledger.recordLocalWrite(from: before, to: try replica.states())
    }

    /// A local save acts on what its user sees, and then shows.
    private func requireShown(_ values: JSONValue, of id: ObjectID, wasNew: Bool, on replica: Replica) throws {
        let shown = try replica.store.read { try $0.values(of: id) }.map(JSONValue.init(canonical:))
        // Emptying a held object's list may edit only its members, and so let it go.
        let names = ["x", "oldX", "y"].filter { values[$0] != nil }
        let editsIt = wasNew || !names.isEmpty
        try require(shown != nil || !editsIt, "\(id) does not show after its put")
        for name in names {
            try require(shown?[name] == values[name], "\(id).\(name) is not what was put")
        }
    }

    /// Each value of x and y is written once in a history, so that the ledger can follow it.
    private func values(for entity: Entity, isNew: Bool, among states: Ledger.States?) -> JSONValue {
        var members: [(String, JSONValue)] = []
        for property in entity.properties.filter({ states != nil || $0.type != nil })
        where random.chance(property.type != nil ? 45 : 35) || isNew && !property.isOptional {
            let existing = Self.ids.filter { id in
                property.target.family.contains {
                    states?[ObjectKey(entity: $0.originalName, id: Bytes(id))]?.existence == .live
                } || random.chance(15)
            }
            lastValue += 1
            let value: JSONValue =
                if property.type == .string {
                    JSONValue(String(lastValue))
                } else if property.type != nil {
                    JSONValue(property.name == "u" ? random.below(6) : lastValue)
                } else if property.isMany {
                    JSONValue(existing.filter { _ in random.chance(50) }.shuffled(using: &random).map { JSONValue($0) })
                } else {
                    existing.isEmpty || random.chance(15) ? .null : JSONValue(random.pick(existing))
                }
            members.append((property.name, value))
        }
        return JSONValue(members: members)
    }
}
