import TidemarkBase
import TidemarkContent
import TidemarkMerge

/// The files that one space has, and the uploads that are under way.
///
/// Each request that makes a file whole is a *commit of files*, with a position and a random token. A replica presents the
/// latest that it has heard of. So it notices a hub that was restored to before an upload, even if no object has changed since.
struct HubShelf {
    struct Entry {
        let size: Int
        let content: Int
        let isDamaged: Bool
    }

    static let prefix: String = "tidemark_"

    let tables: SpaceTables

    var contents: ContentTable { ContentTable(prefix: Self.prefix, run: tables.run) }

    // MARK: Files

    func entry(of hash: FileHash) throws -> Entry? {
        let sql = "SELECT size, content, is_damaged FROM tidemark_files WHERE space = $1 AND hash = $2"
        return try tables.run(sql, [tables.space, hash.column]).first.map { row in
            Entry(size: row[0].integer ?? 0, content: row[1].integer ?? 0, isDamaged: row[2].integer != 0)
        }
    }

    /// Makes a whole content the file's, in place of a damaged one and of all uploads of it.
    func place(_ content: Int, size: Int, as hash: FileHash) throws {
        try remove(hash, sparing: content)
        let row: [SQLValue] = [hash.column, .integer(size), .integer(content), .integer(0)]
        try tables.insert([row], into: "tidemark_files", onConflict: "DO NOTHING")
    }

    /// Discards a file and its uploads. Returns whether there was any.
    @discardableResult
    func remove(_ hash: FileHash, sparing kept: Int? = nil) throws -> Bool {
        let place = [tables.space, hash.column]
        let rows =
            try tables.run("DELETE FROM tidemark_files WHERE space = $1 AND hash = $2 RETURNING content", place)
            + tables.run("DELETE FROM tidemark_uploads WHERE space = $1 AND hash = $2 RETURNING draft", place)
        for row in rows where row[0].integer != kept { try contents.discard(row[0].integer) }
        return !rows.isEmpty
    }

    /// Makes the hub take a file again. It also forgets its commits of files, so that each replica offers what it has.
    func markAsDamaged(_ hash: FileHash, content: Int, token: UInt64) throws {
        let sql = """
            UPDATE tidemark_files SET is_damaged = 1
            WHERE space = $1 AND hash = $2 AND content = $3 AND is_damaged = 0 RETURNING 1
            """
        guard try !tables.run(sql, [tables.space, hash.column, .integer(content)]).isEmpty else { return }
        let head = try commit(token: token)
        _ = try tables.run(
            "DELETE FROM tidemark_file_commits WHERE space = $1 AND position < $2",
            [tables.space, .integer(head.position)])
    }

    // MARK: Uploads

    /// Each sender has a draft of its own, so one that sends wrong bytes spoils nobody else's.
    func draft(of hash: FileHash, from sender: String) throws -> Int? {
        let sql = "SELECT draft FROM tidemark_uploads WHERE space = $1 AND hash = $2 AND sender = $3"
        return try tables.run(sql, [tables.space, hash.column, SQLValue(sender)]).first?[0].integer
    }

    func note(draft: Int, of hash: FileHash, from sender: String) throws {
        try tables.insert(
            [[hash.column, SQLValue(sender), .integer(draft)]], into: "tidemark_uploads",
            onConflict: "(space, hash, sender) DO UPDATE SET draft = excluded.draft")
    }

    /// Forgets the uploads whose drafts have been purged.
    func forgetEndedUploads() throws {
        let sql = """
            DELETE FROM tidemark_uploads
            WHERE space = $1 AND NOT EXISTS (SELECT 1 FROM tidemark_contents WHERE number = draft)
            """
        _ = try tables.run(sql, [tables.space])
    }

    // MARK: Commits

    func head() throws -> Checkpoint {
        let sql = "SELECT position, token FROM tidemark_file_commits WHERE space = $1 ORDER BY position DESC LIMIT 1"
        guard let row = try tables.run(sql, [tables.space]).first else { return .start }
        return Checkpoint(position: row[0].integer ?? 0, token: UInt64(truncatingIfNeeded: row[1].integer ?? 0))
    }

    func knows(_ checkpoint: Checkpoint) throws -> Bool {
        guard checkpoint != .start else { return true }
        let sql = "SELECT token FROM tidemark_file_commits WHERE space = $1 AND position = $2"
        return try tables.run(sql, [tables.space, .integer(checkpoint.position)]).first?[0]
            == SQLValue(bits: checkpoint.token)
    }

    func commit(token: UInt64) throws -> Checkpoint {
        let next = Checkpoint(position: try head().position + 1, token: token)
        let row: [SQLValue] = [.integer(next.position), SQLValue(bits: token)]
        try tables.insert([row], into: "tidemark_file_commits", onConflict: "DO NOTHING")
        return next
    }

    /// Copies the files to another database's tables for the same space. Unfinished uploads start again there.
    func copy(to target: SpaceTables) throws {
        try tables.copy("position, token", of: "tidemark_file_commits", to: target, rowsAtOnce: 256)
        let sql = """
            SELECT hash, size, content, is_damaged FROM tidemark_files WHERE space = $1 AND hash > $2 ORDER BY hash LIMIT 256
            """
        var last: SQLValue = .blob("")
        while case let rows = try tables.run(sql, [tables.space, last]), let end = rows.last {
            for row in rows {
                try contents.copy(row[2].integer ?? 0, size: row[1].integer ?? 0, to: HubShelf(tables: target).contents)
            }
            try target.insert(rows, into: "tidemark_files", onConflict: "DO NOTHING")
            last = end[0]
        }
    }
}
