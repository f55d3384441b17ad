import TidemarkCore

/// The row of a new, visible object whose links are all many-to-ones that show, and that has no check to fail.
struct PlainRow: Sendable {
    let row: EncodedRow
    let links: [Link]
}

/// A local write that is ready for the usual case of an import: that its object is new and plain.
package final class PreparedEdit: Sendable {
    package let edit: Edit
    let plain: PlainRow?

    fileprivate init(edit: Edit, plain: PlainRow?) { (self.edit, self.plain) = (edit, plain) }
}

/// Prepares edits for one transaction, on any thread.
package struct EditPreparer: Sendable {
    let stamp: Stamp
    let author: Int

    /// `checked` has, by slot, the columns of those values that have passed their checks.
    package func prepare(_ edit: Edit, checked: [SQLValue?]) -> PreparedEdit {
        guard edit.entity?.canBePlain != false else { return PreparedEdit(edit: edit, plain: nil) }
        var object = StoredObject(
            key: edit.key, entity: edit.entity, state: ObjectState(creating: edit.fields, at: stamp))
        (object.standing, object.author, object.pendingSince) = (.plain, author, stamp.instant.microseconds / 1_000_000)
        var links: [Link] = []
        let row = EncodedRow(object, checked: checked) { toOne in
            let target = object.state.target(of: toOne)
            if let target { links.append(Link(toOne, to: target)) }
            return target
        }
        let touchesOthers = links.contains {
            $0.relationship.inverse.isPrintedList || $0.relationship.inverse.hasCounts
        }
        return PreparedEdit(edit: edit, plain: row.hasFaults || touchesOthers ? nil : PlainRow(row: row, links: links))
    }
}
