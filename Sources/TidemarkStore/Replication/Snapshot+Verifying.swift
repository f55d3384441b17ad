import TidemarkBase
import TidemarkMerge
import TidemarkModel
import TidemarkSQLite

/// What `verify` reads.
extension Snapshot {
    /// Throws unless SQLite finds the file sound.
    package func checkFile() throws {
        let findings = try connection["PRAGMA integrity_check(5)"].all { $0.string(0) }
        guard findings == ["ok"] else { throw connection.damaged(findings.joined(separator: "; ").printable()) }
    }

    /// Visits every object, visible or not, decoded from what its row really holds.
    package func scanAll(where isWanted: (ObjectKey) -> Bool = { _ in true }, _ visit: (StoredObject) throws -> Void)
        throws
    {
        for table in tables {
            try table.scanAll(where: isWanted) { if !$0.isTraceOfEviction { try visit($0) } }
        }
    }

    /// Visits the visible objects with a column or an indexed link that their cells do not give, such as a default that
    /// another program has changed.
    package func objectsWithWrongColumns(_ visit: (ObjectKey) throws -> Void) throws {
        for entity in model?.entities ?? [] where !entity.isAbstract {
            try table(of: entity).scan("", []) { object in
                let isRight = try wrongColumns(of: object).isEmpty && links.isRight(about: object, as: entity)
                if !isRight { try visit(object.key) }
                return true
            }
        }
    }

    /// The columns of a visible object that hold something else than its cells give, each with what it should hold.
    func wrongColumns(of object: StoredObject) throws -> [(property: Property, derived: SQLValue)] {
        guard let entity = object.entity, object.visibility.isVisible else { return [] }
        let typed = layout(of: entity).typed
        let row = try EncodedRow(object, sealer: sealer) { try shownTarget(of: object, by: $0) }
        let derived = zip(typed, row.values.suffix(typed.count)).map { (property: $0, derived: $1) }
        return derived.filter { object.columns[$0.property.slot] != $0.derived }
    }
}
