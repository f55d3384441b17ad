import TidemarkContent

/// The tables that SQLite and PostgreSQL hubs have in common, which `FleetTables`, `ScopeIndex`, the history and files use.
struct FleetSchema {
    static let tokenColumns: Int = 14
    static let revokedColumns: Int = tokenColumns + 1
    static let invitationColumns: Int = 9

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
    /// A revoked token moves to a table that it does not know, with the same columns and one more.
    var addedInFormat2: String {
        """
        CREATE TABLE IF NOT EXISTS tidemark_sessions(
            hash \(bytesType) PRIMARY KEY, ends BIGINT NOT NULL);
        ALTER TABLE tidemark_tokens ADD COLUMN assignment TEXT;
        ALTER TABLE tidemark_tokens ADD COLUMN expires BIGINT;
        ALTER TABLE tidemark_tokens ADD COLUMN tells_rights BIGINT;
        ALTER TABLE tidemark_tokens ADD COLUMN details TEXT;
        CREATE TABLE tidemark_revoked(
            name TEXT NOT NULL, hash \(bytesType) PRIMARY KEY, space TEXT,
            role TEXT NOT NULL, created BIGINT NOT NULL,
            seen BIGINT, position BIGINT, conflicts BIGINT, clock_offset BIGINT, refusal TEXT,
            assignment TEXT, expires BIGINT, tells_rights BIGINT, details TEXT, revoked BIGINT NOT NULL);
        CREATE TABLE tidemark_invitations(
            hash \(bytesType) PRIMARY KEY, space TEXT NOT NULL, role TEXT NOT NULL, assignment TEXT,
            created BIGINT NOT NULL, expires BIGINT NOT NULL, uses BIGINT NOT NULL, used BIGINT NOT NULL,
            revoked BIGINT);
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
        CREATE TABLE tidemark_pushes(
            space BIGINT, position BIGINT, through BIGINT NOT NULL, entry BIGINT NOT NULL, author TEXT NOT NULL,
            time BIGINT NOT NULL, carried_positions \(bytesType) NOT NULL,
            entry_through BIGINT NOT NULL, objects BIGINT NOT NULL, carried BIGINT NOT NULL,
            PRIMARY KEY(space, position)) \(clustering);
        CREATE INDEX tidemark_pushes_by_author ON tidemark_pushes(space, author, position);
        CREATE TABLE tidemark_changes(
            space BIGINT, position BIGINT, key \(bytesType) NOT NULL, written \(bytesType) NOT NULL,
            replaced \(bytesType) NOT NULL, PRIMARY KEY(space, position));
        CREATE INDEX tidemark_changes_by_key ON tidemark_changes(key, position);
        CREATE TABLE tidemark_replicas(
            space BIGINT, replica BIGINT, name TEXT NOT NULL, PRIMARY KEY(space, replica)) \(clustering);
        """ + files
    }

    /// A process of release 1 leaves `files_indexed` behind, and `FileReferences` catches up from there.
    private var files: String {
        """
        ALTER TABLE tidemark_spaces ADD COLUMN files_indexed BIGINT NOT NULL DEFAULT 0;
        CREATE TABLE tidemark_files(
            space BIGINT, hash \(bytesType), size BIGINT NOT NULL, content BIGINT NOT NULL, is_damaged BIGINT NOT NULL,
            PRIMARY KEY(space, hash)) \(clustering);
        CREATE TABLE tidemark_uploads(
            space BIGINT, hash \(bytesType), sender TEXT, draft BIGINT NOT NULL,
            PRIMARY KEY(space, hash, sender)) \(clustering);
        CREATE TABLE tidemark_file_commits(
            space BIGINT, position BIGINT, token BIGINT NOT NULL, PRIMARY KEY(space, position)) \(clustering);
        CREATE TABLE tidemark_file_references(
            space BIGINT, key \(bytesType), hash \(bytesType), ended BIGINT, PRIMARY KEY(key, hash, space)) \(clustering);
        CREATE INDEX tidemark_file_references_by_hash ON tidemark_file_references(hash, space);
        CREATE INDEX tidemark_file_references_ended ON tidemark_file_references(space, ended) WHERE ended IS NOT NULL;
        """ + ContentTable.creation(prefix: HubShelf.prefix, bytesType: bytesType, clustering: clustering)
    }
}
