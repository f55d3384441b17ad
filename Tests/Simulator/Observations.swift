import Oracle
import Tidemark
import TidemarkBase
import TidemarkMerge
import TidemarkStore

// Puts what the product holds and shows into the oracle's own terms.

extension Ref {
    init(_ key: ObjectKey) { self.init(entity: key.entity.string, id: key.id.string) }
}

extension ObjectKey {
    init(_ ref: Ref) { self.init(entity: Bytes(ref.entity), id: Bytes(ref.id)) }
}

extension Replica {
    /// All its cells, for the log.
    var textOfStates: String {
        get throws {
            let lines = try states().sorted { $0.key < $1.key }.map { "\n      \(Ref($0.key)): \($0.value.text)" }
            return "\(name) has" + lines.joined()
        }
    }
}

extension Slot {
    init(_ name: Bytes) {
        if let member = CellName.splitMember(name) {
            self = .member(member.property.string, id: member.id.string)
            return
        }
        switch name {
        case CellName.created: self = .created
        case CellName.deleted: self = .deleted
        case CellName.floor: self = .floor
        default: self = .property(name.string)
        }
    }
}

extension StampedValue {
    init(_ cell: Cell) { self.init(json: cell.value.string, time: cell.stamp.time, replica: cell.stamp.replica) }
}

extension Cells {
    init(_ state: ObjectState) {
        self.init(uniqueKeysWithValues: state.withoutRecord.cells.map { (Slot($0.name), StampedValue($0)) })
    }
}

extension ObjectState {
    /// For the log. A pending cell has a star, and then the time of the cell that it replaces.
    var text: String {
        cells.map { cell in
            let text = "\(cell.isRecordOfSeenWrites ? "seen" : "\(Slot(cell.name))")=\(StampedValue(cell))"
            guard let pending = cell.pending else { return text }
            return "\(text)*\(pending.replacedStamp.time)\(pending.isResend ? "(resend)" : "")"
        }
        .joined(separator: " ")
    }
}

extension Holdings {
    init(_ states: [ObjectKey: ObjectState]) {
        self.init(uniqueKeysWithValues: states.map { (Ref($0.key), Cells($0.value)) })
    }
}

extension Entry {
    /// Nil for an entry that lasts while its cause does.
    init?(_ entry: ConflictEntry) {
        guard !entry.isLasting else { return nil }
        self.init(
            discarded: Copy(object: Ref(entry.key), slot: Slot(entry.cell), value: StampedValue(entry.discarded)),
            kept: StampedValue(entry.kept), metDelete: Conflict(entry).kind == .deleted)
    }
}

extension View {
    init(shownBy snapshot: Snapshot) throws {
        self.init()
        for entity in snapshot.model?.entities ?? [] {
            try snapshot.scanRows(originallyNamed: entity.originalName) { row in
                var object = View.Object()
                for property in entity.properties {
                    let name = property.originalName.string
                    if let type = property.type {
                        object.attributes[name] = type.json(of: row.columns[property.slot]).string.withoutQuotes
                    } else if property.isMany {
                        let ids = try snapshot.members(of: row.key, by: property).map(\.id.string)
                        object.links[name] = property.spec.isOrdered ? ids : ids.sorted()
                    } else {
                        object.links[name] = row.columns[property.slot].text.map { [$0.string] } ?? []
                    }
                }
                objects[Ref(entity: entity.originalName.string, id: row.key.id.string)] = object
            }
        }
    }
}
