import TidemarkBase
import TidemarkModel
import TidemarkStore

/// What one step of undo has done, property by property.
///
/// It holds objects so that it follows their keys, which may change until the first save.
struct UndoStep {
    /// One property of one object.
    struct Place: Hashable {
        let object: ManagedObject
        let slot: Int

        var property: Property { object.property(slot) }
    }

    struct UndeclaredPlace: Hashable {
        let object: ManagedObject
        let name: Bytes
    }

    struct Change<Value> {
        let before: Value
        var after: Value
    }

    /// The target of a to-one, or whether a membership holds.
    struct Link<Value> {
        let before: Value
        var after: Value
        /// False if only the delete of one end has changed it.
        var wasSet: Bool
    }

    /// One link of a many-to-many. It is the same from either side.
    struct Membership: Hashable {
        let owner: ManagedObject
        let member: ManagedObject
        private let slot: Int

        var toMany: Property { owner.property(slot) }

        init(of member: ManagedObject, in toMany: Property, of owner: ManagedObject) {
            let inverse = toMany.inverse
            let comesFirst = (ObjectIdentifier(owner), toMany.slot) <= (ObjectIdentifier(member), inverse.slot)
            let keepsSide = inverse.isImplicit || !toMany.isImplicit && comesFirst
            (self.owner, self.member, slot) = keepsSide ? (owner, member, toMany.slot) : (member, owner, inverse.slot)
        }
    }

    struct Deletion {
        /// What the object showed as it went.
        let row: Row
        /// While the object still has these, its delete is unsaved.
        weak var edits: Edits?
    }

    final class Insertion {
        /// What the object showed at the end of the step, and all that it was related to then.
        var row: Row?
        var relatives: Set<ManagedObject> = []
        /// What the store had under its key, if its save turned out to be an update.
        var replaced: Row?
    }

    var values: [Place: Change<SQLValue>] = [:]
    var undeclared: [UndeclaredPlace: Change<Bytes>] = [:]
    var adds: [Place: Amount] = [:]
    var links: [Place: Link<ManagedObject?>] = [:]
    var memberships: [Membership: Link<Bool>] = [:]
    /// The members of ordered to-manys.
    var orders: [Place: Change<[ManagedObject]>] = [:]
    var insertions: [ManagedObject: Insertion] = [:]
    var deletions: [ManagedObject: Deletion] = [:]

    /// About how much memory it keeps in use.
    var bytes: Int {
        let rows = insertions.values.compactMap(\.row) + deletions.values.map(\.row)
        let records = values.count + undeclared.count + adds.count + links.count + memberships.count + rows.count
        var bytes = 512 * (1 + records)
        for change in values.values { bytes += Self.bytes(of: change.before) + Self.bytes(of: change.after) }
        for change in undeclared.values { bytes += change.before.count + change.after.count }
        for list in orders.values { bytes += 8 * (list.before.count + list.after.count) }
        for row in rows { bytes += row.columns.reduce(row.extra?.count ?? 0) { $0 + Self.bytes(of: $1) } }
        return bytes
    }

    private static func bytes(of value: SQLValue) -> Int { value.bytes?.count ?? 8 }
}

extension Row {
    /// Its undeclared properties that are not null.
    var undeclaredValues: [Bytes: Bytes] {
        get throws {
            let fields = try extra?.jsonFields().filter { !$0.value.isNull } ?? []
            return Dictionary(fields.map { ($0.name, $0.value) }) { _, later in later }
        }
    }
}
