import TidemarkBase
import TidemarkOS
import TidemarkSQLite

/// Writes a PostgreSQL hub into an SQLite file, with which devices go on where they left off.
///
/// It fills a scratch hub beside the target and backs that up, so the target is whole once it has
/// its name.
struct PostgresBackup {
    let path: String
    let replacing: Bool

    /// `fill` is given the empty scratch hub, and passes it to `copy(from:format:to:)`.
    func write(_ fill: (SQLiteStorage) throws -> Void) throws {
        try Database.checkBackupTarget(path, replacing: replacing)
        let unique = Environment.system.newUUID()
        let scratchPath = "\(Path.folder(of: path))/.\(Path.name(of: path)).\(unique)"
        let outcome = Result {
            try createFile(scratchPath)
            let scratch = try SQLiteStorage(path: scratchPath)
            defer { scratch.database.close() }
            try fill(scratch)
            try scratch.backUp(to: path, replacing: replacing)
        }
        try Database.removeFiles(at: scratchPath)
        try outcome.get()
    }

    /// Copies the tokens, the invitations and the spaces. The connection must be inside one snapshot.
    static func copy(from connection: PostgresConnection, format: Int, to target: SQLiteStorage) throws {
        let widthsByTable = [
            "tidemark_tokens": FleetSchema.tokenColumns, "tidemark_revoked": FleetSchema.revokedColumns,
            "tidemark_invitations": FleetSchema.invitationColumns,
        ]
        try target.writing(isDurable: false, announcing: nil) { run in
            for (table, width) in widthsByTable where try PostgresStorage.hasTable(table, connection.rows) {
                for row in try connection.rows("SELECT * FROM \(table)") {
                    try SQLiteStorage.insert(row, into: table, width: width, run)
                }
            }
        }

        for name in try connection.rows("SELECT name FROM tidemark_spaces").compactMap(\.[0].string) {
            let space = try PostgresSpace(named: name, on: connection, format: format, locking: false)
            try target.write(space: name) { try space.copy(to: $0) }
        }
    }

    private func createFile(_ scratchPath: String) throws(TidemarkError) {
        do {
            try Path.createFile(scratchPath, mode: 0o600)
        } catch {
            throw error.explained(
                .store, "\(path.printable()) cannot be written",
                remedy: "Name a file in a folder that you may write.")
        }
    }
}
