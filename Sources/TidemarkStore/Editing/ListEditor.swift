import TidemarkBase
import TidemarkMerge
import TidemarkModel

/// Changes the members of to-manys, and their order.
///
/// A link of a one-to-many lies in the member's to-one. One of a many-to-many lies in a member cell of either end. A position
/// always lies in a member cell of the list's owner.
package final class ListEditor {
    /// Past this many cells, a new member of an unordered many-to-many is written on the member's side, so that adding to a
    /// long list does not cost its length.
    private static let longListCells: Int = 256

    /// Links that this transaction wrote, and then overwrote from a list on their other side.
    package private(set) var contradictedLinks: Occurrences = Occurrences()

    private let editor: ObjectEditor
    private let rows: RowWriter
    private let snapshot: Snapshot
    private var removals: MemberRemovals = MemberRemovals()

    init(editor: ObjectEditor, rows: RowWriter) {
        self.editor = editor
        self.rows = rows
        snapshot = rows.snapshot
    }

    /// Changes a to-many of a visible object, and returns whether that changes anything.
    @discardableResult
    package func apply(_ list: Edit.List, to key: ObjectKey) throws -> Bool {
        if removals.isFull || removals.concerns(key) { try writeRemovals() }
        guard let owner = try snapshot.load(key), owner.visibility.isVisible else { return false }
        let relationship = list.relationship
        let changeBefore = snapshot.lastChange
        let needsAllMembers = list.replaces || relationship.spec.isOrdered
        let current = try needsAllMembers ? snapshot.related(to: owner, by: relationship).map(\.id) : []
        let wanted = Set(list.added)
        let removed = list.replaces ? current.filter { !wanted.contains($0) } : list.removed
        let listed = owner.positions(in: relationship)

        // By member, the value for its cell in the owner.
        var values: [Bytes: Bytes] = [:]
        for id in removed {
            if listed[id] != nil { values[id] = .null }
            try unlink(id, from: owner, by: relationship)
        }
        let alreadyLinked = relationship.inverse.isToOne ? Set(current) : []
        for id in list.added where !alreadyLinked.contains(id) {
            let ownerMustListIt = try link(id, to: owner, by: relationship, isListed: listed[id] != nil)
            if ownerMustListIt { values[id] = "true" }
        }
        if relationship.spec.isOrdered {
            // An order that the ids happen to give already is written all the same, so that later members go after it.
            let order = Self.order(of: list, current: current, removed: removed)
            let positions = FractionalIndex.assign(keeping: order.map { listed[$0] })
            for (id, position) in zip(order, positions) where position != listed[id] || values[id] != nil {
                values[id] = position.jsonString
            }
        }
        try writeMemberCells(values, of: relationship, in: key)
        return snapshot.lastChange != changeBefore || removals.concerns(key)
    }

    /// Writes the removals that have been waiting.
    func writeRemovals() throws {
        for (key, fields) in removals.takeAll() {
            if let holder = try snapshot.load(key) { try editor.write(fields, to: holder) }
        }
    }

    /// The members that the list will have: in the order given, then those that stay, then those that go last.
    private static func order(of list: Edit.List, current: [Bytes], removed: [Bytes]) -> [Bytes] {
        var remaining = Set(current).subtracting(removed).union(list.added)
        let appended = Set(list.appended)
        let staying = current.filter { !appended.contains($0) }
        let candidates = (list.order ?? []) + staying + list.appended + list.added
        return candidates.filter { remaining.remove($0) != nil }
    }

    private func writeMemberCells(_ values: [Bytes: Bytes], of relationship: Property, in key: ObjectKey) throws {
        guard !values.isEmpty, let owner = try snapshot.load(key) else { return }
        let fields = values.map { id, value in
            Field(name: CellName.member(id, of: relationship.originalName), value: value)
        }
        try editor.write(fields.sorted { $0.name < $1.name }, to: owner)
        guard relationship.holdsLinks else { return }
        for (id, value) in values where !value.isNull { try editor.didLink(Link(relationship, to: id)) }
    }

    /// Writes a new member's own side where that holds the link. Returns whether the owner's side must be written.
    private func link(_ id: Bytes, to owner: StoredObject, by relationship: Property, isListed: Bool) throws -> Bool {
        // The member may hold a long list of its own, so it is loaded only where it may have to be written.
        let target = try snapshot.links.target(id, in: relationship.target)
        guard let target, target.visibility.isVisible else {
            if relationship.holdsLinks { return !isListed || target != nil }
            editor.noteMissingTarget(of: Link(relationship, to: id), from: owner)
            if target == nil { try linkAhead(id, to: owner, by: relationship) }
            return false
        }
        let backLink = Link(relationship.inverse, to: owner.key.id)
        if backLink.relationship.isToOne {
            try move(target.key, to: owner, by: backLink.relationship)
            return false
        }
        if try isListed || snapshot.links.contains(backLink, of: target.key) { return false }
        let eitherSideWillDo = backLink.relationship.holdsLinks && !relationship.spec.isOrdered
        guard eitherSideWillDo, owner.state.cells.count > Self.longListCells,
            let member = try snapshot.load(target.key), member.state.cells.count < owner.state.cells.count
        else { return true }
        let name = CellName.member(owner.key.id, of: backLink.relationship.originalName)
        try editor.write([Field(name: name, value: "true")], to: member)
        try editor.didLink(backLink)
        return false
    }

    /// Points a member's to-one at its new owner.
    private func move(_ key: ObjectKey, to owner: StoredObject, by toOne: Property) throws {
        guard let member = try snapshot.load(key) else { return }
        if let other = member.state.target(of: toOne), other != owner.key.id,
            editor.wasWrittenHere(Link(toOne, to: other), of: member)
        {
            contradictedLinks.note(
                "\(member.objectID) names \(other.quoted) as its \(toOne.name), and \(owner.objectID) lists it")
        }
        try editor.put([Field(name: toOne.originalName, value: owner.key.id.jsonString)], on: member)
    }

    /// In an import, writes the to-one of a member that has not come. The member keeps it when it is created.
    private func linkAhead(_ id: Bytes, to owner: StoredObject, by relationship: Property) throws {
        let family = relationship.target.family
        guard editor.origin.allowsDanglingLinks, relationship.inverse.isToOne, family.count == 1 else { return }
        let key = ObjectKey(entity: family[0].originalName, id: id)
        let field = Field(name: relationship.inverse.originalName, value: owner.key.id.jsonString)
        var member = try snapshot.load(key) ?? StoredObject(key: key, entity: family[0])
        guard member.state[field.name]?.value != field.value else { return }
        member.state.write([field], at: try rows.clock.stamp(over: member))
        if try rows.permissions.allow(member) { try rows.update(member) }
    }

    /// Clears a member's own side, if that holds the link.
    private func unlink(_ id: Bytes, from owner: StoredObject, by relationship: Property) throws {
        let inverse = relationship.inverse
        guard let target = try snapshot.links.target(id, in: relationship.target), target.visibility.isVisible else {
            return
        }
        if inverse.isToOne {
            guard let member = try snapshot.load(target.key), member.state.target(of: inverse) == owner.key.id else {
                return
            }
            return try editor.write([Field(name: inverse.originalName, value: .null)], to: member)
        }
        guard try snapshot.links.contains(Link(inverse, to: owner.key.id), of: target.key) else { return }
        removals.add(owner.key, in: inverse, of: target.key)
        // Editing a held object revives it, which later steps must see.
        if target.visibility.isDoomed { try writeRemovals() }
    }
}
