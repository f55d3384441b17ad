import TidemarkCore

/// What marks a file as ours, and what a new one holds.
package struct DatabaseFormat: Sendable {
    /// What messages call such a file.
    let noun: String
    let applicationID: Int
    let version: Int
    let create: @Sendable (Connection) throws -> Void

    package init(
        noun: String, applicationID: Int, version: Int, create: @escaping @Sendable (Connection) throws -> Void
    ) {
        self.noun = noun
        self.applicationID = applicationID
        self.version = version
        self.create = create
    }

    /// Returns whether the database is empty, and throws if it is anything but empty or ours. It only reads.
    func isBlank(_ connection: Connection, path: String) throws -> Bool {
        let marks = try connection[
            """
            SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
            FROM pragma_application_id, pragma_user_version
            """
        ].first { (application: $0.integer(0), version: $0.integer(1), tables: $0.integer(2)) }
        guard let marks, marks != (0, 0, 0) else { return true }
        guard marks.application == applicationID else {
            throw TidemarkError(
                .store, "\(path.printable()) is not a Tidemark \(noun), and was left as it is. Name another file.")
        }
        guard marks.version == version else {
            throw TidemarkError(
                .newerFormat,
                "\(path.printable()) has format \(marks.version), and this Tidemark reads format \(version). "
                    + "It was left as it is. Upgrade Tidemark.")
        }
        return false
    }

    func initialise(_ connection: Connection) throws {
        try connection.transaction("BEGIN IMMEDIATE") {
            try connection.execute("PRAGMA application_id = \(applicationID); PRAGMA user_version = \(version)")
            try create(connection)
        }
    }
}
