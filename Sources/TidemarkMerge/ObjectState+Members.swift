import TidemarkBase

/// One object in a to-many relationship. Positions compare by bytes, and are empty where order does not matter.
package struct Member: Equatable, Sendable {
    package let id: Bytes
    package let position: Bytes

    package init(id: Bytes, position: Bytes) {
        self.id = id
        self.position = position
    }

    /// Members without a position come last. Ties go by id.
    package static func inOrder(_ left: Member, _ right: Member) -> Bool {
        if left.position == right.position { return left.id < right.id }
        if right.position.isEmpty { return true }
        return !left.position.isEmpty && left.position < right.position
    }
}

extension ObjectState {
    /// The members that this object lists under `property`, in order.
    ///
    /// A member's cell holds `true`, a position, or null once it is removed. A device without the model writes a plain
    /// array instead, which counts for every member whose own cell is older.
    package func members(of property: Bytes) -> [Member] {
        let first = insertionIndex(of: property)
        guard first < cells.count, cells[first].name.starts(with: property) else { return [] }
        var positions: [Bytes: Bytes] = [:]
        let plain = self[property]
        if let plain, plain.value.isArray, let elements = try? plain.value.jsonElements() {
            for (index, element) in elements.enumerated().reversed() {
                if let id = element.asID { positions[id] = FractionalIndex.initial(index) }
            }
        }
        let plainStamp = plain?.stamp ?? .lowest
        for cell in memberCells(of: property) where cell.stamp >= plainStamp {
            let id = cell.name.slice(from: property.count + 1)
            if cell.value.isNull {
                positions.removeValue(forKey: id)
            } else {
                let position: Bytes = cell.value.isString ? cell.value.unquoted : ""
                positions[id] = position
            }
        }
        return positions.map { Member(id: $0.key, position: $0.value) }.sorted(by: Member.inOrder)
    }

    /// What a property shows where no model declares it: its cell with any adds, unless members were written since.
    package func undeclaredValue(of property: Bytes) -> Bytes? {
        let plain = self[property]
        let plainStamp = plain?.stamp ?? .lowest
        let hasNewerMembers = memberCells(of: property).contains { $0.stamp >= plainStamp }
        guard hasNewerMembers else { return Counter(property, in: self).value(from: plain?.value) }
        return Bytes(jsonArray: members(of: property).map(\.id.jsonString))
    }

    /// The cells of a to-many's members, removed ones included, in the order of their ids.
    package func memberCells(of property: Bytes) -> ArraySlice<Cell> {
        let prefix = CellName.member("", of: property)
        return cells[insertionIndex(of: prefix)...].prefix { $0.name.starts(with: prefix) && !$0.isCompanion }
    }
}
