import TidemarkSQLite

/// The tables of a hub in SQLite, format by format. `docs/formats.md` explains each table.
///
/// To change the tables, add a migration here and its twin to `PostgresFormat`.
enum SQLiteHubFormat {
    static let current: DatabaseFormat = DatabaseFormat(
        noun: "hub", applicationID: 0x5444_4D48, version: 2, migrations: [toFormat2]
    ) { connection in
        try connection.execute(format1 + fleetSchema.format1)
    }

    private static let fleetSchema: FleetSchema = FleetSchema(bytesType: "BLOB", clustering: "WITHOUT ROWID")

    private static let toFormat2: DatabaseFormat.Migration = DatabaseFormat.Migration(to: 2) {
        try $0.execute(fleetSchema.addedInFormat2)
    }

    private static let format1: String = """
        CREATE TABLE tidemark_hub(revocations INTEGER NOT NULL);
        INSERT INTO tidemark_hub VALUES (0);
        CREATE TABLE tidemark_spaces(
            number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, head INTEGER NOT NULL DEFAULT 0,
            token INTEGER NOT NULL DEFAULT 0, changed INTEGER NOT NULL DEFAULT 0);
        CREATE INDEX tidemark_spaces_by_change ON tidemark_spaces(changed);
        CREATE TABLE tidemark_commits(slot INTEGER PRIMARY KEY, token INTEGER NOT NULL);
        CREATE TABLE tidemark_versions(
            slot INTEGER PRIMARY KEY, space INTEGER NOT NULL, entity TEXT NOT NULL,
            id TEXT NOT NULL, displaced INTEGER NOT NULL, state BLOB NOT NULL);
        CREATE INDEX tidemark_versions_by_key ON tidemark_versions(space, entity, id);
        """
}
