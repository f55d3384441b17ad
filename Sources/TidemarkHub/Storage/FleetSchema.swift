/// The tables that SQLite and PostgreSQL hubs have in common, which `FleetTables` and `ScopeIndex` use.
struct FleetSchema {
    /// The database's name for a column of bytes.
    let bytesType: String
    /// What makes the database keep a table's rows in its primary key, if it can.
    var clustering: String = ""

    var format1: String {
        """
        CREATE TABLE tidemark_tokens(
            name TEXT PRIMARY KEY, hash \(bytesType) NOT NULL UNIQUE, space TEXT,
            role TEXT NOT NULL, created BIGINT NOT NULL,
            seen BIGINT, position BIGINT, conflicts BIGINT, clock_offset BIGINT, refusal TEXT);
        CREATE TABLE tidemark_traffic(
            minute BIGINT, space TEXT, pushes BIGINT NOT NULL, pulls BIGINT NOT NULL,
            PRIMARY KEY(minute, space));
        """
    }

    /// A process of release 1 may go on writing. It would not keep the index of a space with rules, so there the check on
    /// `indexed` makes its pushes fail. It also refuses a token with a role, whose `role` it cannot read.
    var addedInFormat2: String {
        """
        CREATE TABLE IF NOT EXISTS tidemark_sessions(
            hash \(bytesType) PRIMARY KEY, ends BIGINT NOT NULL);
        ALTER TABLE tidemark_tokens ADD COLUMN assignment TEXT;
        ALTER TABLE tidemark_tokens ADD COLUMN expires BIGINT;
        ALTER TABLE tidemark_tokens ADD COLUMN tells_rights BIGINT;
        ALTER TABLE tidemark_spaces ADD COLUMN rules TEXT;
        ALTER TABLE tidemark_spaces ADD COLUMN indexed BIGINT CHECK (indexed = head);
        CREATE TABLE tidemark_matches(
            space BIGINT, position BIGINT, term BIGINT, PRIMARY KEY(space, position, term)) \(clustering);
        CREATE INDEX tidemark_matches_by_term ON tidemark_matches(term, position);
        CREATE TABLE tidemark_departures(
            space BIGINT, position BIGINT NOT NULL, term BIGINT, key \(bytesType),
            receipt \(bytesType) NOT NULL, PRIMARY KEY(key, space, term));
        CREATE INDEX tidemark_departures_by_term ON tidemark_departures(term, position);
        CREATE INDEX tidemark_departures_by_position ON tidemark_departures(space, position);
        """
    }
}
