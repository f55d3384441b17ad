import TidemarkCore
import TidemarkSQLite

extension Snapshot {
    /// Throws unless SQLite finds the file sound.
    package func checkFile() throws {
        let findings = try connection["PRAGMA integrity_check(5)"].all { $0.string(0) }
        guard findings == ["ok"] else { throw connection.damaged(findings.joined(separator: "; ").printable()) }
    }

    /// Visits every object, visible or not, decoded from what its row really holds.
    package func scanAll(_ visit: (StoredObject) throws -> Void) throws {
        for table in tables {
            try table.scan("", []) { object in
                try visit(object)
                return true
            }
        }
    }

    /// The visible objects with a column or an indexed link that their cells do not give, such as a default that another program changed.
    package func objectsWithWrongColumns(_ visit: (ObjectKey) throws -> Void) throws {
        for entity in model?.entities ?? [] where !entity.isAbstract {
            let typed = layout(of: entity).typed
            try table(of: entity).scan("", []) { object in
                let row = try EncodedRow(object) { try shownTarget(of: object, by: $0) }
                let columnsAreRight = row.values.suffix(typed.count).elementsEqual(
                    typed.map { object.columns[$0.slot] })
                if try !columnsAreRight || !links.isRight(about: object, as: entity) {
                    try visit(object.key)
                }
                return true
            }
        }
    }

}

extension Transaction {
    /// Makes an object agree with the hub's, or with none. Where stamps are equal and values are not, the hub's value is
    /// taken and the local one listed; the rest merges, and what the hub lacks becomes pending.
    package func repair(_ key: ObjectKey, from hub: ObjectState) throws {
        guard var object = try load(key) else { return _ = try hub.cells.isEmpty || merge(hub, into: key) }
        for (index, mine) in object.state.cells.enumerated() where mine.pending == nil {
            let theirs = hub[mine.name]
            if let theirs, theirs.stamp == mine.stamp, theirs.value != mine.value {
                try record(LostWrite(kind: .overwritten, kept: theirs, discarded: mine), of: key)
                object.state.cells[index] = theirs
            } else if theirs.map(mine.beats) ?? true {
                object.state.cells[index].pending = theirs.map(Cell.Pending.init(replacing:)) ?? Cell.Pending()
            }
        }
        try rebuild(object)
        try merge(hub, into: key)
    }

    /// Writes an object again and derives anew all that follows from it, since what is stored cannot be relied on.
    package func rebuild(_ loaded: StoredObject) throws {
        var object = loaded
        object.stateBefore = ObjectState()
        try store(object)
        if object.entity != nil { try chores.add(.check, object.key) }
    }

    /// Counts the visible objects again, for when another program has removed rows.
    package func recount() throws {
        try settle()
        countChanges = [:]
        try connection.execute(
            "UPDATE tm_entities SET visible = (SELECT count(*) FROM tm_objects WHERE tm_entity = number AND tm_visible)"
        )
        for entity in model?.entities ?? [] where !entity.isAbstract {
            try connection[
                "UPDATE tm_entities SET visible = (SELECT count(*) FROM \(layout(of: entity).name)) WHERE name = ?"
            ].run([.text(entity.originalName)])
        }
    }
}
