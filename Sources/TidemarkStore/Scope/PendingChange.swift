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
    fileprivate init(of object: StoredObject, refusal: PushRefusal?) {
        let pending = object.state.pendingPart
        let hasPendingDelete = pending[CellName.deleted] != nil || pending[CellName.floor] != nil
        self.init(
            objectID: object.objectID,
            values: ChangedValues.json(of: pending, as: object.entity, addsSince: \.acknowledgedTotal),
            isDeleted: hasPendingDelete && object.state.existence != .live, refusal: refusal?.reason,
            oldestWrite: Instant(microseconds: (object.pendingSince ?? 0) &* 1_000_000))
    }
}

extension Snapshot {
    /// Visits every object with unsent changes while `visit` returns true: entity by entity, the oldest first.
    package func scanPendingChanges(_ visit: (PendingChange) throws -> Bool) throws {
        let hasRefusals = try hasRefusals()
        var goesOn = true
        for table in tables where goesOn {
            try table.scan("WHERE tm_pending IS NOT NULL ORDER BY tm_pending, tm_change", []) { object in
                goesOn = try visit(PendingChange(of: object, refusal: hasRefusals ? refusal(of: object.key) : nil))
                return goesOn
            }
        }
    }
}
