import TidemarkCore
import TidemarkSQLite

/// A hub's data in one SQLite file.
package final class SQLiteStorage: HubStorage {
    private static let format: DatabaseFormat = DatabaseFormat(noun: "hub", applicationID: 0x5444_4D48, version: 1) {
        try $0.execute(
            """
            CREATE TABLE spaces(number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
            CREATE TABLE commits(slot INTEGER PRIMARY KEY, token INTEGER NOT NULL);
            CREATE TABLE versions(
              slot INTEGER PRIMARY KEY, space INTEGER NOT NULL, entity TEXT NOT NULL, id TEXT NOT NULL,
              displaced INTEGER NOT NULL, state BLOB NOT NULL);
            CREATE INDEX versions_by_key ON versions(space, entity, id);
            CREATE TABLE tokens(
              name TEXT PRIMARY KEY, hash BLOB NOT NULL UNIQUE, space TEXT NOT NULL, role TEXT NOT NULL,
              created INTEGER NOT NULL);
            """)
    }

    package let database: Database

    /// Opens the file at `path`, or a hub in memory.
    package init(path: String?, creating: Bool = true) throws {
        database = try Database(path: path, format: Self.format, creating: creating)
    }

    package func read<Result>(space: String, _ body: (any SpaceReader) throws -> Result) throws -> Result {
        try database.read { try body(SQLiteSpace(named: space, on: $0)) }
    }

    package func write<Result>(space: String, _ body: (any SpaceWriter) throws -> Result) throws -> Result {
        let (result, hasErased) = try database.write { connection in
            try connection["INSERT OR IGNORE INTO spaces(name) VALUES (?)"].run([SQLValue(space)])
            let writer = try SQLiteSpace(named: space, on: connection)
            return (try body(writer), writer.hasErased)
        }
        database.scrubLog(afterErasing: hasErased)
        database.announceCommit()
        return result
    }

    package func observe(_ onCommit: @escaping @Sendable (String?) -> Void) {
        database.watchCommits { onCommit(nil) }
    }

    package func addToken(_ grant: Grant, hash: Bytes) throws -> Bool {
        try database.write {
            try $0["INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?, ?)"].run([
                SQLValue(grant.name), .blob(hash), SQLValue(grant.space), SQLValue(grant.role.rawValue),
                .integer(grant.created.microseconds),
            ]) == 1
        }
    }

    package func grant(forHash hash: Bytes) throws -> Grant? { try grants("WHERE hash = ?", [.blob(hash)]).first }

    package func grants() throws -> [Grant] { try grants("ORDER BY name", []) }

    package func revokeToken(named name: String) throws -> Bool {
        try database.write { try $0["DELETE FROM tokens WHERE name = ?"].run([SQLValue(name)]) == 1 }
    }

    private func grants(_ clause: String, _ values: [SQLValue]) throws -> [Grant] {
        try database.read { connection in
            try connection["SELECT name, space, role, created FROM tokens \(clause)"].all(values) { row in
                guard let role = Grant.Role(rawValue: row.string(2)) else { throw connection.damaged("unknown role") }
                return Grant(
                    name: row.string(0), space: row.string(1), role: role,
                    created: Instant(microseconds: row.integer(3)))
            }
        }
    }
}
