import TidemarkBase
import TidemarkMerge
import TidemarkSQLite

/// The files that an object refers to and that the hub may lack. Each counts as an unsent change of that object.
package struct UnsentFiles {
    /// How many objects have nothing unsent but files.
    struct ObjectCounts {
        let all: Int
        let refused: Int
    }

    private static let condition: String = "\(FileTables.isUnsettled) AND \(FileTables.isReferred)"
    /// The references to such files.
    private static let references: String = """
        tm_files CROSS JOIN tm_file_references USING (hash) WHERE \(FileTables.isUnsettled) AND ended IS NULL
        """
    private static let maxNamed: Int = 3

    private let catalog: FileCatalog
    private let connection: Connection

    /// Nil for a store without files.
    package init?(in snapshot: Snapshot) throws {
        guard let catalog = try FileCatalog(in: snapshot) else { return nil }
        self.catalog = catalog
        connection = catalog.connection
    }

    /// How many there are, and since when the oldest has waited.
    package func summary() throws -> (count: Int, oldest: Instant?) {
        let found = try connection["SELECT count(*), min(noted) FROM tm_files WHERE \(Self.condition)"].first { row in
            (row.integer(0), row.isNull(1) ? nil : Instant(microseconds: row.integer(1)).wholeSeconds)
        }
        return found ?? (0, nil)
    }

    package func all() throws -> [FileRecord] { try catalog.records(where: Self.condition) }

    /// Why some cannot be sent, for the status, or nil if none has failed.
    package func problems() throws -> String? {
        let failed = "\(Self.condition) AND problem IS NOT NULL"
        let named = try catalog.records(where: "\(failed) LIMIT \(Self.maxNamed)").compactMap(\.problem)
        guard !named.isEmpty else { return nil }
        let others = try connection.integer("SELECT count(*) FROM tm_files WHERE \(failed)") - named.count
        let more = others > 0 ? ["\(others.counting("more file")) cannot be sent. See 'tidemark pending'."] : []
        return (named + more + ["Nothing is lost, and everything else syncs."]).joined(separator: " ")
    }

    func objectCounts() throws -> ObjectCounts {
        let sql = """
            SELECT count(*), count(problem) FROM (
                SELECT max(problem) AS problem FROM \(Self.references) AND NOT object_is_pending GROUP BY entity, id)
            """
        return try connection[sql].first { ObjectCounts(all: $0.integer(0), refused: $0.integer(1)) }
            ?? ObjectCounts(all: 0, refused: 0)
    }

    /// Visits the objects that have nothing unsent but files, while `visit` returns true.
    func scanObjects(_ visit: (ObjectKey) throws -> Bool) throws {
        try connection["SELECT DISTINCT entity, id FROM \(Self.references) AND NOT object_is_pending"].scan { row in
            try visit(ObjectKey(entity: catalog.snapshot.entities.name(of: row.integer(0)), id: row.bytes(1)))
        }
    }

    func files(of key: ObjectKey) throws -> [FileRecord] {
        guard let entity = try catalog.snapshot.entities.existingNumber(of: key.entity) else { return [] }
        // The plus keeps SQLite from walking over all unsent files.
        let clauses = """
            hash IN (SELECT hash FROM tm_file_references WHERE entity = ? AND id = ? AND ended IS NULL)
            AND +\(FileTables.isUnsettled)
            """
        return try catalog.records(where: clauses, [.integer(entity), .text(key.id)])
    }

    /// Whether the hub has yet to answer for a file of this object. One that it has answered for counts as unsent for as long as
    /// any reference to it is pending, which need not be this object's.
    func awaitsAnswer(forFilesOf key: ObjectKey) throws -> Bool {
        guard let entity = try catalog.snapshot.entities.existingNumber(of: key.entity) else { return false }
        let sql = """
            SELECT 1 FROM tm_file_references CROSS JOIN tm_files USING (hash)
            WHERE entity = ? AND id = ? AND ended IS NULL AND \(FileTables.isUnsettled) AND due != \(FileTables.never)
            """
        return try connection.integer(sql, [.integer(entity), .text(key.id)]) == 1
    }

    /// Gives up sending an object's files, but for those that another object needs too and that may yet be taken. Returns
    /// whether it had any.
    func giveUp(filesOf key: ObjectKey) throws -> Bool {
        let files = try files(of: key)
        for file in files {
            let sql = "SELECT count(*) FROM (SELECT 1 FROM tm_file_references WHERE hash = ? AND ended IS NULL LIMIT 2)"
            let isShared = try connection.integer(sql, [file.hash.column]) > 1
            if file.problem != nil || !isShared { try giveUp(where: "hash = ?", [file.hash.column]) }
        }
        // A file that the object has ceased to refer to is still sent, for the hub's history.
        let earlier = """
            hash IN (SELECT hash FROM tm_file_references WHERE entity = ? AND id = ?) AND +\(FileTables.isUnsettled)
            AND NOT \(FileTables.isReferred)
            """
        let earlierFiles = try catalog.records(where: earlier, catalog.snapshot.columns(of: key))
        for file in earlierFiles { try giveUp(where: "hash = ?", [file.hash.column]) }
        return !files.isEmpty || !earlierFiles.isEmpty
    }

    /// Gives up sending those that have failed, and returns of how many objects.
    func giveUpRefused() throws -> Int {
        let count = try objectCounts().refused
        try giveUp(where: "\(Self.condition) AND problem IS NOT NULL")
        return count
    }

    private func giveUp(where condition: String, _ values: [SQLValue] = []) throws {
        let sql = """
            UPDATE tm_files SET delivery = \(FileRecord.Delivery.unneeded.rawValue), doubts = doubts + 1, progress = NULL,
                problem = iif(is_damaged, problem, NULL)
            WHERE \(condition)
            """
        try connection[sql].run(values)
    }
}
