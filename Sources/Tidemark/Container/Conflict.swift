import FoundationEssentials
import TidemarkMerge
import TidemarkStore

/// An entry of the store's conflict list: something that a merge discarded, or that stands otherwise than somebody meant.
public struct Conflict: Equatable, Sendable {
    /// What happened.
    public enum Kind: String, Sendable {
        /// A write lost to one whose device had not seen it.
        case overwritten
        /// An edit met a delete.
        case deleted
        /// A deleted object stays, because something still needs it.
        case held
        /// An object is hidden, because something that it cascades from was deleted.
        case hidden
        /// A merge broke one of the model's checks.
        case constraint
    }

    /// Where and when a write was made.
    public struct Origin: Equatable, Sendable {
        /// As in the status of the device that made it.
        public let replica: String
        /// The name of that device's token, where the hub has told it.
        public let device: String?
        /// By that device's clock.
        public let date: Date
    }

    /// What names it for `restoreConflict` and `dismissConflict`.
    public let number: Int
    /// What happened.
    public let kind: Kind
    /// The object.
    public let objectID: ObjectID
    /// The property, or nil where it is about the whole object.
    public let property: String?
    /// The id of the to-many's member that it is about.
    public let member: String?
    /// The value that stands. Where a delete or a create lost, it says whether the object exists.
    public let kept: JSONValue
    /// The value that lost. Where a delete lost, it is false, and where a create did, true.
    public let discarded: JSONValue
    /// Whether what lost are adds to a counter. `discarded` is then their amount, which restoring the entry adds.
    public let isLostAdd: Bool
    /// The write that won, for `overwritten` and `deleted`.
    public let keptOrigin: Origin?
    /// The write that lost, for `overwritten` and `deleted`.
    public let discardedOrigin: Origin?
    /// What happened, for a person.
    public let explanation: String

    package init(_ entry: ConflictEntry) {
        func origin(_ cell: Cell, on device: String?) -> Origin? {
            guard !entry.isLasting else { return nil }
            return Origin(replica: cell.stamp.replica.hexadecimal, device: device, date: cell.stamp.instant.date)
        }
        func value(_ cell: Cell) -> JSONValue { cell.value.isEmpty ? .null : JSONValue(canonical: cell.value) }
        number = entry.number
        kind = Kind(entry.kind)
        objectID = entry.object
        property = entry.property
        member = entry.member
        kept = entry.discarded.isMark ? JSONValue(entry.isLostDelete) : value(entry.kept)
        discarded = entry.discarded.isMark ? JSONValue(entry.isLostCreate) : value(entry.discarded)
        isLostAdd = entry.discarded.isTotal
        keptOrigin = origin(entry.kept, on: entry.keptDevice)
        discardedOrigin = origin(entry.discarded, on: entry.discardedDevice)
        func action(_ value: JSONValue) -> String {
            entry.member == nil ? "set to \(value.description.excerpt)" : value.isNull ? "removed" : "added or moved"
        }
        if let detail = entry.detail {
            explanation = detail
        } else if entry.isLostDelete {
            explanation = "it was deleted, and created again by a device that had not seen that."
        } else if entry.isLostCreate {
            explanation = "it was created, and deleted by a device that had not seen that."
        } else if isLostAdd, kind == .deleted {
            explanation = "\(discarded) was added while the object was deleted."
        } else if isLostAdd {
            explanation =
                "\(discarded) was added by a copy of this store that it could not tell from itself, as after a disk image "
                + "or a snapshot is put back. Some or all of that may be missing."
        } else if kind == .deleted {
            explanation = "it was \(action(discarded)) while the object was deleted."
        } else if let (lost, won) = Excerpts.ofDifference(between: discarded, and: kept) {
            explanation = "it had \(lost), where a device that had not seen that wrote \(won)."
        } else {
            explanation = "it was \(action(discarded)), and \(action(kept)) by a device that had not seen that."
        }
    }
}
extension Conflict.Kind {
    fileprivate init(_ kind: ConflictEntry.Kind) {
        switch kind {
        case .overwritten: self = .overwritten
        case .deleted: self = .deleted
        case .held: self = .held
        case .hidden: self = .hidden
        case .constraint: self = .constraint
        }
    }
}

extension Context {
    /// The conflict list, oldest first.
    public func conflicts() throws -> [Conflict] {
        var all: [Conflict] = []
        try read { try $0.scanConflicts { all.append(Conflict($0)) } }
        return all
    }

    /// Writes the discarded value again, as a new write that syncs, and commits at once. A deleted, held or hidden object
    /// comes back for real.
    public func restoreConflict(_ number: Int) throws { try write { try $0.restorer.restoreConflict(number: number) } }

    /// Takes an entry off this device's list, and commits at once.
    public func dismissConflict(_ number: Int) throws {
        _ = try write { try $0.conflicts.dismissConflicts(number: number) }
    }

    /// Empties this device's list, and returns how many entries it had.
    @discardableResult
    public func dismissAllConflicts() throws -> Int { try write { try $0.conflicts.dismissConflicts(number: nil) } }
}
