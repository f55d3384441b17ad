import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// One row of the conflict list.
package struct ConflictEntry: Sendable {
    /// What happened. The raw values are stored.
    package enum Kind: String, Sendable {
        case overwritten, deleted, held, hidden, constraint

        init(_ kind: LostWrite.Kind) {
            switch kind {
            case .overwritten: self = .overwritten
            case .deleted: self = .deleted
            }
        }

        /// Whether such an entry is listed for as long as its cause lasts, as opposed to recording a lost write.
        var isLasting: Bool { self != .overwritten && self != .deleted }
    }

    package let number: Int
    package let kind: Kind
    package let key: ObjectKey
    package let object: ObjectID
    /// The cell's name. For a broken check, it has the present names of its properties.
    package let cell: Bytes
    /// The property's present name, or nil where the entry is about the whole object.
    package let property: String?
    /// The member of a to-many that it is about.
    package let member: String?
    package let kept: Cell
    package let discarded: Cell
    /// The names of the tokens that made those writes, where a hub has told them.
    package let keptDevice: String?
    package let discardedDevice: String?
    /// What happened, for a person, where the kind does not say enough.
    package let detail: String?

    package var isLasting: Bool { kind.isLasting }
    /// Whether what lost is a create, as opposed to a value or a delete.
    package var isLostCreate: Bool { discarded.name == CellName.created }
    package var isLostDelete: Bool { discarded.isMark && !isLostCreate }

    fileprivate static let columns: String = """
        number, kind, entity, id, cell, kept, kept_time, kept_replica,
        discarded, discarded_time, discarded_replica, detail
        """

    /// Reads a row of `columns`.
    fileprivate init(_ row: SQLRow, in snapshot: Snapshot) throws {
        let name = row.bytes(4)
        let key = ObjectKey(entity: row.bytes(2), id: row.bytes(3))
        func cell(at column: Int) -> Cell {
            let stamp = Stamp(time: row.bits(column + 1), replica: row.bits(column + 2))
            return Cell(name: name, value: snapshot.sealer.shown(row.bytes(column), in: name, of: key), stamp: stamp)
        }
        number = row.integer(0)
        kind = Kind(rawValue: row.string(1)) ?? .constraint
        self.key = key
        object = snapshot.objectID(of: key)
        self.cell = name
        member = CellName.splitMember(name)?.id.string
        kept = cell(at: 5)
        discarded = cell(at: 8)
        keptDevice = try snapshot.deviceName(of: kept.stamp.replica)
        discardedDevice = try snapshot.deviceName(of: discarded.stamp.replica)

        let original = CellName.property(of: name)
        if kind.isLasting {
            property = name.isEmpty ? nil : original.string
        } else if discarded.isMark {
            property = nil
        } else {
            let entity = snapshot.model?.concreteEntity(originallyNamed: key.entity)
            property = entity?.property(originallyNamed: original)?.name ?? original.string
        }
        if kind == .held || kind == .hidden {
            detail = try snapshot.cause(ofVisibilityOf: key)
        } else {
            detail = row.isNull(11) ? nil : row.string(11)
        }
    }
}

extension Snapshot {
    package func conflictCount() throws -> Int {
        try connection.integer("SELECT count(*) FROM tm_conflicts WHERE NOT dismissed")
    }

    /// Visits the list, oldest first, or only the entry with this number.
    package func scanConflicts(number: Int? = nil, _ visit: (ConflictEntry) throws -> Void) throws {
        let sql = """
            SELECT \(ConflictEntry.columns) FROM tm_conflicts
            WHERE number BETWEEN ? AND ? AND NOT dismissed ORDER BY number
            """
        try connection[sql].scan([.integer(number ?? 0), .integer(number ?? .max)]) { row in
            try visit(ConflictEntry(row, in: self))
            return true
        }
    }

    fileprivate func deviceName(of replica: UInt64) throws -> String? {
        guard connection.format >= 2 else { return nil }
        return try connection["SELECT name FROM tm_devices WHERE replica = ?"].first([SQLValue(bits: replica)]) {
            $0.string(0)
        }
    }

    /// Throws if the list has no such entry.
    func conflict(number: Int) throws -> ConflictEntry {
        var found: ConflictEntry?
        try scanConflicts(number: number) { found = $0 }
        guard let found else {
            throw TidemarkError(.notFound, "The conflict list has no entry \(number). See 'tidemark conflicts'.")
        }
        return found
    }

    /// Why an object is held or hidden, as things stand now.
    package func cause(ofVisibilityOf key: ObjectKey) throws -> String? {
        guard let object = try load(key), object.visibility == .held || object.visibility == .hidden else { return nil }
        for relationship in object.relationships {
            if object.visibility == .hidden, relationship.inverse.spec.onDelete == .cascade,
                let parent = try linked(to: object, by: relationship, .invisible).first
            {
                return "it is hidden because it belongs to \(objectID(of: parent)), which is gone."
            }
            if object.visibility == .held, relationship.inverse.dependsOnTarget,
                let user = try linked(to: object, by: relationship, .visible).first
            {
                return "it was deleted, and stays because it still has \(objectID(of: user))."
            }
        }
        return "something that it belongs to was deleted."
    }
}
