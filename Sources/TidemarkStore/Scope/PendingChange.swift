import FoundationEssentials
import TidemarkBase
import TidemarkMerge

/// What an object has that the hub has not acknowledged.
public struct PendingChange: Equatable, Sendable {
    /// The object.
    public let objectID: ObjectID
    /// The unsent values, as a JSON object. A to-many has its changed members, as `{"added": […], "removed": […]}`,
    /// and a counter its adds, as `{"add": -2}`.
    public let values: JSONValue
    /// Whether the object's deletion is among what is unsent.
    public let isDeleted: Bool
    /// Why the hub refused it, or nil if it has not.
    public let refusal: String?

    package let oldestWrite: Instant

    /// When the oldest of these writes was made, by this device's clock.
    public var since: Date { Date(timeIntervalSince1970: Double(oldestWrite.unixSeconds)) }

    package var json: JSONValue {
        [
            "entity": JSONValue(objectID.entity), "id": JSONValue(objectID.id), "values": values,
            "deleted": JSONValue(isDeleted), "since": JSONValue(oldestWrite.rfc3339),
            "refused": JSONValue(orNull: refusal),
        ]
    }
}

extension PendingChange {
    /// The reference to an unsent file counts as an unsent value.
    fileprivate init(of object: StoredObject, refusal: PushRefusal?, unsentFiles: [FileRecord], sealer: Sealer) {
        let hashes = Set(unsentFiles.map(\.hash))
        let cells = object.state.cells.filter { cell in
            cell.pending != nil || cell.value.mayReferToFile && !FileHash.all(in: cell.value).isDisjoint(with: hashes)
        }
        let pending = sealer.shown(ObjectState(cells: cells), of: object.key)
        let since = object.pendingSince ?? unsentFiles.map(\.noted.unixSeconds).min() ?? 0
        let hasPendingDelete = pending[CellName.deleted] != nil || pending[CellName.floor] != nil
        self.init(
            objectID: object.objectID,
            values: ChangedValues.json(of: pending, as: object.entity, addsSince: \.acknowledgedTotal),
            isDeleted: hasPendingDelete && object.state.existence != .live,
            refusal: refusal?.reason ?? unsentFiles.lazy.compactMap(\.problem).first,
            oldestWrite: Instant(microseconds: since &* 1_000_000))
    }
}

extension Snapshot {
    /// Visits every object with unsent changes while `visit` returns true: entity by entity, the oldest first, and
    /// then those that have only unsent files.
    package func scanPendingChanges(_ visit: (PendingChange) throws -> Bool) throws {
        let hasRefusals = try hasRefusals()
        let unsentFiles = try UnsentFiles(in: self)
        var goesOn = true
        func report(_ object: StoredObject) throws -> Bool {
            let refusal = try hasRefusals ? refusal(of: object.key) : nil
            let files = try unsentFiles?.files(of: object.key) ?? []
            goesOn = try visit(PendingChange(of: object, refusal: refusal, unsentFiles: files, sealer: sealer))
            return goesOn
        }
        for table in tables where goesOn {
            try table.scan("WHERE tm_pending IS NOT NULL ORDER BY tm_pending, tm_change", [], report)
        }
        guard goesOn else { return }
        try unsentFiles?.scanObjects { try load($0).map(report) ?? true }
    }
}
