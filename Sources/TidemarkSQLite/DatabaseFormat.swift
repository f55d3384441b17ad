import TidemarkBase
import TidemarkOS

/// What marks a file as ours, what a new one holds, and how an old one is brought up to date.
///
/// Each migration commits together with its format's number. So whatever interrupts an upgrade, the file is whole in one
/// of the formats, and the next process goes on from there. A new file is made in format 1 and then migrated, so it cannot
/// differ from an old one.
package struct DatabaseFormat: Sendable {
    /// The step from one format to the next.
    ///
    /// Two things limit what a step may do. A file that cannot be written is read in the format that it has, so reads must
    /// cope with every earlier format. And a process of release 1 looks at the format only on opening, so a step must
    /// either keep its writes harmless or make them fail. Later releases stop by themselves.
    package struct Migration: Sendable {
        let version: Int
        let run: @Sendable (Connection) throws -> Void

        /// `run` is called inside a transaction, on a file of the format before `version`.
        package init(to version: Int, run: @escaping @Sendable (Connection) throws -> Void) {
            self.version = version
            self.run = run
        }
    }

    /// What messages call such a file.
    let noun: String
    /// The format that this release writes.
    let version: Int
    /// The number in SQLite's header that tells a store from a hub, and both from other files.
    private let applicationID: Int
    private let migrations: [Migration]
    private let create: @Sendable (Connection) throws -> Void

    /// `create` makes the tables of format 1, and `migrations` lead from there to `version`, in order.
    package init(
        noun: String, applicationID: Int, version: Int, migrations: [Migration] = [],
        create: @escaping @Sendable (Connection) throws -> Void
    ) {
        let isOrdered = [1] + migrations.map(\.version) == Array(1...version)
        precondition(isOrdered, "each later format needs one migration")
        self.noun = noun
        self.applicationID = applicationID
        self.version = version
        self.migrations = migrations
        self.create = create
    }

    /// The error for a path with no such database.
    func missing(_ path: String) -> TidemarkError {
        TidemarkError(.notFound, "There is no \(noun) at \(path.printable()). Check the path.")
    }

    /// Returns whether the database is empty, and throws if it is anything but empty or ours. It only reads.
    func isBlank(_ connection: Connection) throws -> Bool {
        let marks = try connection[
            """
            SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
            FROM pragma_application_id, pragma_user_version
            """
        ].first { (application: $0.integer(0), version: $0.integer(1), tables: $0.integer(2)) }
        guard let marks, marks != (0, 0, 0) else { return true }
        let isOurs = marks.application == applicationID && marks.version >= 1
        guard isOurs else {
            throw TidemarkError(
                .store, "\(connection.name) is not a Tidemark \(noun), and was left as it is. Name another file.")
        }
        try checkedVersion(of: connection)
        return false
    }

    /// Returns the file's format, and throws if it is one that only a later release knows.
    @discardableResult
    func checkedVersion(of connection: Connection) throws -> Int {
        let found = try connection.integer("PRAGMA user_version")
        guard found <= version else {
            throw TidemarkError(
                .newerFormat,
                "\(connection.name) has format \(found), and this Tidemark reads formats up to \(version). "
                    + "It was left as it is. Upgrade Tidemark, and start this program again.")
        }
        connection.format = found
        return found
    }

    /// Gives a blank database the tables of the present format.
    func initialise(_ connection: Connection) throws {
        try connection.transaction("BEGIN IMMEDIATE") {
            try connection.execute("PRAGMA application_id = \(applicationID); PRAGMA user_version = \(version)")
            try create(connection)
            for migration in migrations { try migration.run(connection) }
        }
    }

    /// Runs the migrations that the file lacks, which are none if another process was quicker.
    /// `logPath` names the write-ahead log, whose growth shows how a long migration is going.
    func upgrade(_ connection: Connection, logPath: String) throws {
        for migration in migrations {
            let progress = UpgradeProgress(of: connection.name, to: migration.version) {
                Path.status(of: logPath)?.st_size ?? 0
            }
            try progress.report { try run(migration, on: connection) }
        }
    }

    private func run(_ migration: Migration, on connection: Connection) throws {
        try connection.transaction("BEGIN IMMEDIATE") {
            guard try checkedVersion(of: connection) < migration.version else { return }
            try migration.run(connection)
            try connection.execute("PRAGMA user_version = \(migration.version)")
        }
    }
}
