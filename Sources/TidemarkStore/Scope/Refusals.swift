import TidemarkBase
import TidemarkMerge
import TidemarkRoles
import TidemarkSQLite

/// Why the hub did not take an object's pending cells. They stay in the store, and this goes when none is pending any more.
package struct PushRefusal: Equatable, Sendable {
    /// The numbers are stored.
    package enum Kind: Int, Sendable {
        /// The object is too large or the token read-only, for example. Every round tries it again.
        case other = 0
        /// The role does not allow it. It is tried again when the rights or the object change, or when a person asks.
        case forbidden = 1
        /// As `forbidden`, but it is only sent again because the hub was restored. Another device is expected to send it.
        case forbiddenResend = 2
    }

    package let kind: Kind
    package let reason: String
    /// The change number of the row that need not be pushed again.
    let heldChange: Int?

    /// Whether pushing the object as it is now would only be refused again.
    package func holdsBack(_ object: PendingObject) -> Bool { heldChange == object.change }
}

/// Writes the refusals of one transaction.
package final class Refusals {
    private let snapshot: Snapshot
    private var cachedHasAny: Bool?

    init(in snapshot: Snapshot) { self.snapshot = snapshot }

    /// Notes that the hub has refused an object for another reason than its role.
    package func record(_ reason: String, of key: ObjectKey) throws {
        // Its change may have been discarded while the push was on its way.
        guard let object = try snapshot.load(key), object.state.hasPendingCells else { return }
        try store(PushRefusal(kind: .other, reason: reason, heldChange: nil), of: key)
    }

    /// Notes that the hub takes no pushes at all, and returns whether any pending write is this device's own. The others are
    /// only sent again after a restore.
    package func recordForAllPending(_ reason: String) throws -> Bool {
        var hasOwnWrites = false
        for table in snapshot.tables {
            try table.forEach(where: "tm_pending IS NOT NULL", through: snapshot.lastChange) { object in
                let isOwn = object.state.cells.contains(where: \.isUnsent)
                hasOwnWrites = hasOwnWrites || isOwn
                let refusal = PushRefusal(
                    kind: isOwn ? .other : .forbiddenResend, reason: reason, heldChange: isOwn ? nil : object.change)
                if try snapshot.refusal(of: object.key) != refusal { try store(refusal, of: object.key) }
            }
        }
        return hasOwnWrites
    }

    /// Notes that the role forbids what is left of a push, once the rest has been acknowledged.
    ///
    /// - Parameter tookSome: Whether the hub took other cells. The object may match other rules now, so it gets another try.
    package func record(forbidding sent: PendingObject, because reason: String, under rights: Rights, tookSome: Bool)
        throws
    {
        guard let object = try snapshot.load(sent.key), object.state.hasPendingCells else { return }
        let sentCells = try ObjectState(decoding: sent.encodedCells)
        let pending = object.state.pendingPart
        let wasAllSent = pending.cells.allSatisfy { cell in sentCells[cell.name]?.isSameWrite(as: cell) ?? false }
        let kind: PushRefusal.Kind = Self.waitsForAnotherDevice(object, under: rights) ? .forbiddenResend : .forbidden
        let isHeld = wasAllSent && !tookSome
        try store(PushRefusal(kind: kind, reason: reason, heldChange: isHeld ? object.change : nil), of: sent.key)
    }

    /// Whether only a restore is to blame: no write is this device's own, or the object itself is what the hub lacks.
    private static func waitsForAnotherDevice(_ object: StoredObject, under rights: Rights) -> Bool {
        guard object.state.cells.contains(where: \.isUnsent) else { return true }
        guard let created = object.state[CellName.created]?.pending, created.isResend else { return false }
        let acknowledged = ObjectState(cells: object.state.cells.filter { !$0.isUnsent })
        let mayCreate = Verdict(on: object.key, from: ObjectState(), to: object.state, by: rights).objection == nil
        let mayEdit = Verdict(on: object.key, from: acknowledged, to: object.state, by: rights).objection == nil
        return mayEdit && !mayCreate
    }

    /// Lets the next round push the object again.
    func retry(_ key: ObjectKey) throws {
        guard try hasAny() else { return }
        let sql = "UPDATE tm_refusals SET change = NULL WHERE entity = ? AND id = ?"
        try snapshot.connection[sql].run(snapshot.columns(of: key))
    }

    package func retryAll() throws {
        try snapshot.connection["UPDATE tm_refusals SET change = NULL WHERE change IS NOT NULL"].run()
    }

    func forget(_ key: ObjectKey) throws {
        guard try hasAny() else { return }
        try snapshot.connection["DELETE FROM tm_refusals WHERE entity = ? AND id = ?"].run(snapshot.columns(of: key))
    }

    /// Most stores have none, which spares each write a lookup.
    func hasAny() throws -> Bool {
        if let cachedHasAny { return cachedHasAny }
        let hasAny = try snapshot.hasRefusals()
        cachedHasAny = hasAny
        return hasAny
    }

    private func store(_ refusal: PushRefusal, of key: ObjectKey) throws {
        let values: [SQLValue] = [
            .integer(refusal.kind.rawValue), SQLValue(refusal.reason),
            refusal.heldChange.map(SQLValue.integer) ?? .null,
        ]
        let sql = "REPLACE INTO tm_refusals VALUES (?, ?, ?, ?, ?)"
        try snapshot.connection[sql].run(snapshot.columns(of: key) + values)
        cachedHasAny = true
    }
}

extension Snapshot {
    package func hasRefusals() throws -> Bool {
        try knowsScopes && connection.integer("SELECT 1 FROM tm_refusals LIMIT 1") == 1
    }

    package func refusal(of key: ObjectKey) throws -> PushRefusal? {
        guard knowsScopes, let entity = try entities.existingNumber(of: key.entity) else { return nil }
        let sql = "SELECT kind, reason, change FROM tm_refusals WHERE entity = ? AND id = ?"
        return try connection[sql].first([.integer(entity), .text(key.id)]) { row in
            PushRefusal(
                kind: PushRefusal.Kind(rawValue: row.integer(0)) ?? .other, reason: row.string(1),
                heldChange: row.isNull(2) ? nil : row.integer(2))
        }
    }

    package func refusalCount(of kind: PushRefusal.Kind) throws -> Int {
        guard knowsScopes else { return 0 }
        return try connection.integer("SELECT count(*) FROM tm_refusals WHERE kind = ?", [.integer(kind.rawValue)])
    }

    package func refusedKeys(of kind: PushRefusal.Kind, limit: Int) throws -> [ObjectKey] {
        guard knowsScopes else { return [] }
        let sql = "SELECT entity, id FROM tm_refusals WHERE kind = ? LIMIT ?"
        return try keys(selectedBy: sql, [.integer(kind.rawValue), .integer(limit)])
    }
}
