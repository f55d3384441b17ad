import TidemarkBase
import TidemarkOS
import TidemarkSQLite

/// The reserved tables of a store, format by format. `docs/formats.md` explains each column.
///
/// Format 1 is released and never changes. To change the tables, add a migration to the list.
/// `DatabaseFormat.Migration` says what one may do.
enum StoreFormat {
    static func format(environment: Environment) -> DatabaseFormat {
        DatabaseFormat(
            noun: "store", applicationID: 0x5444_4D53, version: 2, migrations: [toFormat2]
        ) { connection in
            try connection.execute(format1)
            let replica = SQLValue(bits: environment.random())
            try connection["INSERT INTO tm_state VALUES (?1, 0, 0, ?1)"].run([replica])
        }
    }

    /// It only adds, and SQLite keeps the index right whoever writes. So a process of release 1 may go on writing,
    /// until the store has a companion cell, which that process would misread. The check on `guarded_change` then makes its
    /// writes fail.
    private static let toFormat2: DatabaseFormat.Migration = DatabaseFormat.Migration(to: 2) { connection in
        // SQLite reads the whole schema again after each ALTER, so those come before it grows.
        try connection.sortingInLittleMemory(
            """
            ALTER TABLE tm_state ADD COLUMN guarded_change INTEGER CHECK (guarded_change = last_change);
            ALTER TABLE tm_state ADD COLUMN indexed_change INTEGER NOT NULL DEFAULT 0;
            ALTER TABLE tm_state ADD COLUMN origin TEXT;
            ALTER TABLE tm_sync ADD COLUMN identity INTEGER;
            ALTER TABLE tm_sync ADD COLUMN answering_hub TEXT;
            ALTER TABLE tm_sync ADD COLUMN companions_through INTEGER NOT NULL DEFAULT 0;
            ALTER TABLE tm_sync ADD COLUMN max_file INTEGER;
            CREATE INDEX tm_objects_by_visibility ON tm_objects(tm_entity, tm_visible);
            CREATE TABLE tm_tombstones(
              entity INTEGER NOT NULL, id TEXT NOT NULL, since INTEGER NOT NULL,
              PRIMARY KEY(entity, id)) WITHOUT ROWID;
            CREATE TABLE tm_scope(
              rights TEXT, as_of INTEGER, since INTEGER NOT NULL DEFAULT 0, from_start INTEGER NOT NULL DEFAULT 0);
            INSERT INTO tm_scope DEFAULT VALUES;
            CREATE TABLE tm_leaving(
              entity INTEGER NOT NULL, id TEXT NOT NULL, due INTEGER NOT NULL,
              PRIMARY KEY(entity, id)) WITHOUT ROWID;
            CREATE INDEX tm_leaving_by_due ON tm_leaving(due);
            CREATE TABLE tm_traces(
              entity INTEGER NOT NULL, id TEXT NOT NULL, since INTEGER NOT NULL,
              PRIMARY KEY(entity, id)) WITHOUT ROWID;
            CREATE INDEX tm_traces_by_age ON tm_traces(since);
            CREATE TABLE tm_refusals(
              entity INTEGER NOT NULL, id TEXT NOT NULL, kind INTEGER NOT NULL, reason TEXT NOT NULL,
              change INTEGER, PRIMARY KEY(entity, id)) WITHOUT ROWID;
            CREATE TABLE tm_discarded(
              entity INTEGER NOT NULL, id TEXT NOT NULL, receipt BLOB NOT NULL, PRIMARY KEY(entity, id));
            CREATE TABLE tm_following(
              publication INTEGER, refusal TEXT, model_of_classes INTEGER, has_keyring INTEGER NOT NULL DEFAULT 0);
            INSERT INTO tm_following DEFAULT VALUES;
            CREATE TABLE tm_writer(id INTEGER, shared_id INTEGER, adds INTEGER NOT NULL DEFAULT 0);
            INSERT INTO tm_writer DEFAULT VALUES;
            CREATE TABLE tm_adds(number INTEGER PRIMARY KEY, time INTEGER NOT NULL);
            CREATE TABLE tm_locked(entity INTEGER, id TEXT, key INTEGER, PRIMARY KEY(entity, id, key)) WITHOUT ROWID;
            CREATE INDEX tm_locked_by_key ON tm_locked(key);
            CREATE TABLE tm_devices(replica INTEGER PRIMARY KEY, name TEXT NOT NULL);
            """)
    }

    private static let format1: String = """
        CREATE TABLE tm_state(
          replica INTEGER NOT NULL, last_change INTEGER NOT NULL, model_number INTEGER NOT NULL,
          history INTEGER NOT NULL);
        CREATE TABLE tm_entities(
          number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
          visible INTEGER NOT NULL DEFAULT 0);
        CREATE TABLE tm_authors(number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
        CREATE TABLE tm_objects(
          tm_change INTEGER PRIMARY KEY, tm_id TEXT NOT NULL, tm_pending INTEGER, tm_unsent BLOB,
          tm_clock BLOB NOT NULL,
          tm_extra TEXT, tm_entity INTEGER NOT NULL, tm_visible INTEGER NOT NULL);
        CREATE UNIQUE INDEX tm_objects_by_id ON tm_objects(tm_entity, tm_id);
        CREATE INDEX tm_objects_pending ON tm_objects(tm_pending) WHERE tm_pending IS NOT NULL;
        CREATE TABLE tm_conflicts(
          number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, entity TEXT NOT NULL,
          id TEXT NOT NULL,
          cell BLOB NOT NULL, kept TEXT, kept_time INTEGER, kept_replica INTEGER,
          discarded TEXT, discarded_time INTEGER, discarded_replica INTEGER,
          rule TEXT, detail TEXT, dismissed INTEGER NOT NULL DEFAULT 0);
        CREATE INDEX tm_conflicts_lasting ON tm_conflicts(number) WHERE rule IS NOT NULL;
        CREATE INDEX tm_conflicts_by_object ON tm_conflicts(entity, id);
        CREATE TABLE tm_models(number INTEGER PRIMARY KEY, json TEXT NOT NULL);
        CREATE TABLE tm_lookalikes(
          entity TEXT NOT NULL, name TEXT NOT NULL, id TEXT NOT NULL,
          PRIMARY KEY(entity, name)) WITHOUT ROWID;
        CREATE TABLE tm_links(
          entity TEXT NOT NULL, source TEXT NOT NULL, property TEXT NOT NULL, target TEXT NOT NULL,
          standing INTEGER NOT NULL, PRIMARY KEY(entity, source, property, target)) WITHOUT ROWID;
        CREATE INDEX tm_links_by_target ON tm_links(entity, property, target, standing);
        CREATE TABLE tm_sync(
          hub TEXT, space TEXT, epoch INTEGER NOT NULL DEFAULT 0, cursor INTEGER NOT NULL DEFAULT 0,
          level_at INTEGER NOT NULL DEFAULT 0, seen_through INTEGER NOT NULL DEFAULT 0,
          places BLOB, own_ranges BLOB,
          last_sync INTEGER, clock_offset INTEGER, problem TEXT, reason TEXT, notice TEXT,
          head INTEGER NOT NULL DEFAULT 0);
        CREATE TABLE tm_receipts(name TEXT PRIMARY KEY, text TEXT NOT NULL) WITHOUT ROWID;
        CREATE TABLE tm_warnings(name TEXT PRIMARY KEY, text TEXT NOT NULL) WITHOUT ROWID;
        INSERT INTO tm_sync DEFAULT VALUES;
        """
}
