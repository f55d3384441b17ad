/// What names an object on every replica: the first name that its entity ever had, and its id.
package struct ObjectKey: Hashable, Comparable, Sendable, CustomStringConvertible {
    package var entity: Bytes
    package var id: Bytes

    package init(entity: Bytes, id: Bytes) {
        self.entity = entity
        self.id = id
    }

    package static func < (left: ObjectKey, right: ObjectKey) -> Bool {
        left.entity == right.entity ? left.id < right.id : left.entity < right.entity
    }

    package func hash(into hasher: inout Hasher) { hasher.combine(quickHash) }

    /// It differs from process to process.
    package var quickHash: Int { Int(truncatingIfNeeded: id.folded &+ entity.folded &* 31) }

    package var description: String { "\(entity.string.excerpt) \(id.quoted)" }

    package func detached() -> ObjectKey { ObjectKey(entity: entity.detached(), id: id.detached()) }

    package var isWithinLimits: Bool {
        (1...Limits.entityNameBytes).contains(entity.count) && (1...Limits.idBytes).contains(id.count)
    }

    package func checkLimits() throws(TidemarkError) {
        guard !isWithinLimits else { return }
        guard !id.isEmpty else {
            throw TidemarkError(.invalidData, "an id of \(entity.quoted) is empty. Fill it in, or choose another key.")
        }
        throw TidemarkError(
            .invalidData,
            "\(self): an entity's name must have 1 to \(Limits.entityNameBytes) bytes and an id 1 to "
                + "\(Limits.idBytes.grouped). Choose another name or key.")
    }
}

extension Bytes {
    /// The id of a key with these parts: the part itself, or a JSON array in which whole numbers stand without quotes,
    /// so that `1` and `"1"` give one id there too.
    package static func id(ofParts parts: [Bytes]) -> Bytes {
        if parts.count == 1 { return parts[0] }
        return Bytes(jsonArray: parts.map { Int($0.string).map(String.init) == $0.string ? $0 : $0.jsonString })
    }
}
