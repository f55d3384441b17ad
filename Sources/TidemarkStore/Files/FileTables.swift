import TidemarkContent
import TidemarkSQLite

/// The tables of a store's files, which `docs/formats.md` explains. A store gets them with its first file or reference, so
/// one without files pays nothing for them.
enum FileTables {
    static let daySpan: Int = 86_400_000_000

    /// The value of `due` for a file that nothing is done about until a reference to it changes.
    static let never: Int = .max

    /// Conditions on a row of `tm_files`. Those with an index must be written just so for SQLite to use it.
    static let isUnsettled: String = "content IS NOT NULL AND delivery = \(FileRecord.Delivery.unsettled.rawValue)"
    static let isAbsent: String = "(content IS NULL OR is_damaged)"
    static let isReferred: String = hasReference(where: "ended IS NULL")
    static let isShown: String = hasReference(where: "ended IS NULL AND is_visible")
    static let hasPendingReference: String = hasReference(where: "is_pending")

    /// What makes sync ask the hub about a file again, and ignore the answer to an earlier question.
    static let doubt: String = "delivery = \(FileRecord.Delivery.unsettled.rawValue), doubts = doubts + 1"
    /// The statement that makes sync ask again about a file which it had given up. Its parameter is the hash.
    static let offerAgain: String = """
        UPDATE tm_files SET \(doubt), due = 0 WHERE hash = ? AND delivery = \(FileRecord.Delivery.unneeded.rawValue)
        """

    static func exist(on connection: Connection) throws -> Bool {
        try connection.integer("SELECT 1 FROM sqlite_schema WHERE name = 'tm_files'") == 1
    }

    static func create(on connection: Connection) throws {
        try connection.execute(
            ContentTable.creation(prefix: "tm_", bytesType: "BLOB", clustering: "WITHOUT ROWID") + """
                CREATE TABLE tm_files(
                    hash BLOB PRIMARY KEY, noted INTEGER NOT NULL, size INTEGER, content INTEGER, draft INTEGER,
                    is_damaged INTEGER NOT NULL DEFAULT 0, delivery INTEGER NOT NULL DEFAULT 0,
                    was_on_hub INTEGER NOT NULL DEFAULT 0, doubts INTEGER NOT NULL DEFAULT 0,
                    progress INTEGER, due INTEGER NOT NULL DEFAULT 0, problem TEXT,
                    released INTEGER, used INTEGER NOT NULL DEFAULT 0, claimed INTEGER) WITHOUT ROWID;
                CREATE INDEX tm_files_to_send ON tm_files(due, progress IS NOT NULL, size) WHERE \(isUnsettled);
                CREATE INDEX tm_files_to_fetch ON tm_files(due, progress IS NOT NULL, size) WHERE \(isAbsent);
                CREATE INDEX tm_files_released ON tm_files(released) WHERE released IS NOT NULL;
                CREATE TABLE tm_file_references(
                    entity INTEGER, id TEXT, hash BLOB, ended INTEGER, is_pending INTEGER NOT NULL,
                    is_visible INTEGER NOT NULL, object_is_pending INTEGER NOT NULL,
                    PRIMARY KEY(entity, id, hash)) WITHOUT ROWID;
                CREATE INDEX tm_file_references_by_hash ON tm_file_references(hash, ended, is_pending);
                CREATE INDEX tm_file_references_pending ON tm_file_references(hash) WHERE is_pending;
                CREATE INDEX tm_file_references_ended ON tm_file_references(ended) WHERE ended IS NOT NULL;
                CREATE TABLE tm_file_sync(
                    position INTEGER NOT NULL DEFAULT 0, token INTEGER NOT NULL DEFAULT 0,
                    is_blocked INTEGER, reason TEXT, moved INTEGER, total INTEGER);
                INSERT INTO tm_file_sync DEFAULT VALUES;
                """)
    }

    private static func hasReference(where condition: String) -> String {
        "EXISTS (SELECT 1 FROM tm_file_references WHERE hash = tm_files.hash AND \(condition))"
    }
}

extension Connection {
    var contents: ContentTable { ContentTable(prefix: "tm_", run: rows) }
}
