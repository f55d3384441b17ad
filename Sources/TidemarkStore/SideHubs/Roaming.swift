import TidemarkBase
import TidemarkSQLite

/// What a store does once it *roams*, which is once it has met a side hub or a second main hub. It then finds lost writes by
/// `SeenWrites`, and has the tables of side hubs, which `docs/formats.md` explains.
package struct Roaming {
    let snapshot: Snapshot
    /// The store's file, or nil in memory.
    let path: String?

    private var origin: String {
        guard let origin = path.map(FileOrigin.init) else { return "" }
        return origin.inode.hexadecimal + origin.birthTime.hexadecimal
    }

    package func begin() throws {
        guard !snapshot.roams else { return }
        try snapshot.connection.execute(
            """
            CREATE TABLE tm_side_hubs(
                number INTEGER PRIMARY KEY AUTOINCREMENT, identity INTEGER UNIQUE, address TEXT NOT NULL, space TEXT NOT NULL,
                turn INTEGER NOT NULL, sent_through INTEGER NOT NULL DEFAULT 0, epoch INTEGER NOT NULL DEFAULT 0,
                cursor INTEGER NOT NULL DEFAULT 0, head INTEGER NOT NULL DEFAULT 0, places BLOB, own_ranges BLOB,
                last_sync INTEGER, is_blocked INTEGER, reason TEXT,
                file_position INTEGER NOT NULL DEFAULT 0, file_token INTEGER NOT NULL DEFAULT 0);
            CREATE TABLE tm_outbox(
                hub INTEGER, entity INTEGER, id TEXT, noted INTEGER NOT NULL, PRIMARY KEY(hub, entity, id)) WITHOUT ROWID;
            CREATE TABLE tm_side_files(
                hub INTEGER, file BLOB, mark INTEGER NOT NULL, reached INTEGER, retry INTEGER NOT NULL DEFAULT 0, refusal TEXT,
                PRIMARY KEY(hub, file)) WITHOUT ROWID;
            """)
        try save(origin, replica: snapshot.replica)
    }

    /// Gives a copy of the store an id of its own before it writes. Under the same id, its writes would claim to have met all
    /// that the original has written since.
    func renameIfCopied(random: () -> UInt64) throws {
        guard snapshot.roams, case let present = origin, present != snapshot.fileOrigin else { return }
        try save(present, replica: random())
    }

    /// Spares the side hubs the rows of a transaction that has changed no cell, such as a migration.
    func skipChanges(after start: Int) throws {
        guard snapshot.roams, snapshot.lastChange != start else { return }
        try snapshot.connection["UPDATE tm_side_hubs SET sent_through = ? WHERE sent_through = ?"]
            .run([.integer(snapshot.lastChange), .integer(start)])
    }

    private func save(_ origin: String, replica: UInt64) throws {
        try snapshot.connection["UPDATE tm_state SET origin = ?, replica = ?"].run([
            SQLValue(origin), SQLValue(bits: replica),
        ])
        snapshot.fileOrigin = origin
        snapshot.replica = replica
    }
}
