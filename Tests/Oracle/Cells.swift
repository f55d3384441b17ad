/// An object, by the name that its entity travels under.
package struct Ref: Hashable, Comparable, Sendable, CustomStringConvertible {
    package let entity: String
    package let id: String

    package init(entity: String, id: String) {
        self.entity = entity
        self.id = id
    }

    package static func < (left: Ref, right: Ref) -> Bool { (left.entity, left.id) < (right.entity, right.id) }

    package var description: String { "\(entity) \(id)" }
}

/// What a cell is about.
package enum Slot: Hashable, Comparable, Sendable, CustomStringConvertible {
    case property(String)
    case member(String, id: String)
    case created, deleted, floor

    var isMark: Bool { self == .created || self == .deleted || self == .floor }

    package var description: String {
        switch self {
        case .property(let name): name
        case .member(let name, let id): "\(name)[\(id)]"
        case .created: "created"
        case .deleted: "deleted"
        case .floor: "floor"
        }
    }
}

/// A value as JSON, with the stamp of its write.
package struct StampedValue: Hashable, Sendable, CustomStringConvertible {
    package struct Stamp: Hashable, Comparable, Sendable {
        let time: UInt64
        let replica: UInt64

        package static func < (left: Stamp, right: Stamp) -> Bool {
            (left.time, left.replica) < (right.time, right.replica)
        }
    }

    let json: String
    let stamp: Stamp

    package init(json: String, time: UInt64, replica: UInt64) {
        self.json = json
        stamp = Stamp(time: time, replica: replica)
    }

    var isNull: Bool { json == "null" }

    package var description: String { "\(json)@\(stamp.time)/\(stamp.replica % 1000)" }
}

/// All that a store or a hub holds of one object.
package typealias Cells = [Slot: StampedValue]

/// All that a store holds.
package typealias Holdings = [Ref: Cells]

enum Existence {
    case neverCreated, live, deleted, erased

    var isGone: Bool { self == .deleted || self == .erased }
}

extension Cells {
    var existence: Existence {
        guard let created = self[.created] else {
            return self[.deleted] == nil && self[.floor] == nil ? .neverCreated : .erased
        }
        guard let deleted = self[.deleted], deleted.stamp > created.stamp else { return .live }
        return .deleted
    }

    package func copies(of ref: Ref) -> [Copy] { map { Copy(object: ref, slot: $0.key, value: $0.value) } }

    package var text: String { sorted { $0.key < $1.key }.map { "\($0.key)=\($0.value)" }.joined(separator: " ") }
}

extension String {
    /// The oracle's values are numbers and plain ids, which models show with quotes or without.
    package var withoutQuotes: String { hasPrefix("\"") ? String(dropFirst().dropLast()) : self }
}

/// One value of one cell, wherever it is held.
package struct Copy: Hashable, Sendable, CustomStringConvertible {
    let object: Ref
    let slot: Slot
    let value: StampedValue

    package init(object: Ref, slot: Slot, value: StampedValue) {
        self.object = object
        self.slot = slot
        self.value = value
    }

    package var description: String { "\(object) \(slot)=\(value)" }
}

/// An entry of a conflict list that records a lost write.
package struct Entry: Hashable, Sendable, CustomStringConvertible {
    let discarded: Copy
    let kept: StampedValue
    /// Whether it lost to a delete or an erasure, as opposed to another value.
    let metDelete: Bool

    package init(discarded: Copy, kept: StampedValue, metDelete: Bool) {
        self.discarded = discarded
        self.kept = kept
        self.metDelete = metDelete
    }

    package var description: String { "\(discarded), lost to \(metDelete ? "the delete " : "")\(kept)" }
}

extension Holdings {
    package func isLive(_ ref: Ref) -> Bool { self[ref]?.existence == .live }
}
