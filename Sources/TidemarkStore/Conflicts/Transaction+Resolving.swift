import TidemarkCore
import TidemarkSQLite

/// What a person can do about an entry of the conflict list.
extension Transaction {
    /// Takes one entry, or all, off the list, and returns how many. One that lasts stays known, so that it is not listed
    /// anew and saves that make it no worse still succeed.
    @discardableResult
    package func dismissConflicts(number: Int?) throws -> Int {
        if let number { _ = try conflict(number) }
        let (selection, range) = (
            "number BETWEEN ? AND ? AND NOT dismissed", [number ?? 0, number ?? .max].map(SQLValue.integer)
        )
        isNews = true
        return try connection["UPDATE tm_conflicts SET dismissed = 1 WHERE rule IS NOT NULL AND \(selection)"].run(
            range)
            + connection["DELETE FROM tm_conflicts WHERE \(selection)"].run(range)
    }

    /// Writes what the entry says was discarded, as a new local write. Its object comes back for real if it must.
    package func restoreConflict(number: Int) throws {
        let entry = try conflict(number)
        guard entry.kind != "constraint" else {
            throw TidemarkError(
                .invalidData,
                "Entry \(number) is a broken check, so nothing was discarded. Edit \(entry.object) to mend it, or dismiss it."
            )
        }
        isLocal = true
        if !entry.isLasting { try dismissConflicts(number: number) }
        guard !entry.discarded.isMark else { return _ = try delete([entry.key]) }
        guard let loaded = try load(entry.key) else {
            throw connection.damaged("a conflict names \(entry.key), which is not there")
        }
        let object = try revived(loaded, evenIfInvisible: true)
        guard !entry.isLasting else { return }
        let field = Field(name: entry.cell, value: entry.discarded.value)
        if let (name, id) = CellName.splitMember(entry.cell) {
            try write([field], to: object)
            let relationship = object.entity?.property(originallyNamed: name)
            if let relationship, relationship.holdsLinks, !field.value.isNull {
                try didLink(Link(relationship, to: id), from: entry.key)
            }
        } else {
            try put([field], on: object)
        }
        // The object's other edits that met the same delete are back with it.
        for cell in try load(entry.key)?.state.cells ?? [] where entry.kind == "deleted" {
            try connection[
                "DELETE FROM tm_conflicts WHERE entity = ? AND id = ? AND kind = 'deleted' AND cell = ? AND discarded = ?"
            ]
            .run([.text(entry.key.entity), .text(entry.key.id), .blob(cell.name), .text(cell.value)])
        }
    }

    private func conflict(_ number: Int) throws -> ConflictEntry {
        var found: ConflictEntry?
        try scanConflicts(number: number) { found = $0 }
        guard let found else {
            throw TidemarkError(.notFound, "The conflict list has no entry \(number). See 'tidemark conflicts'.")
        }
        return found
    }
}
