import TidemarkBase
import TidemarkOS

/// The part of `HubStorage` that keeps tokens, invitations, sessions, contacts and traffic. It is written once, in
/// SQL that SQLite and PostgreSQL both take, and a storage only supplies the transactions.
protocol FleetTables: HubStorage {
    /// Runs a statement whose parameters are `$1` and on, in that order, and returns its rows.
    typealias Run = (_ sql: String, _ values: [SQLValue]) throws -> [[SQLValue]]

    /// A query that gives a row if there is a table named `$1`.
    static var findingTable: String { get }

    /// Lends a way to run queries. The database may still have an earlier format.
    func reading<Result>(_ body: (Run) throws -> Result) throws -> Result
    /// Runs `body` in a transaction on the present format. Observers get `event` once it commits.
    func writing<Result>(isDurable: Bool, announcing event: HubEvent?, _ body: (Run) throws -> Result) throws -> Result
}

extension FleetTables {
    /// Format 1 lacks some.
    static func hasTable(_ name: String, _ run: Run) throws -> Bool { try !run(findingTable, [SQLValue(name)]).isEmpty }

    /// The rows of a query, or none while the database has a format without that table.
    func rows(ifThereIs table: String, _ sql: String, _ values: [SQLValue] = []) throws -> [[SQLValue]] {
        try reading { run in try Self.hasTable(table, run) ? run(sql, values) : [] }
    }

    /// Adds a whole row. One of format 1 lacks the last columns of the table's `width`.
    static func insert(_ row: [SQLValue], into table: String, width: Int, _ run: Run) throws {
        let parameters = (1...width).map { "$\($0)" }.joined(separator: ", ")
        _ = try run("INSERT INTO \(table) VALUES (\(parameters)) ON CONFLICT DO NOTHING", row.padded(to: width))
    }
}

// MARK: Tokens

extension FleetTables {
    package func addToken(_ grant: Grant) throws -> Bool {
        try writing(isDurable: true, announcing: nil) { try Self.insert(grant, $0) }
    }

    /// Returns false if the name or the hash is taken.
    static func insert(_ grant: Grant, _ run: Run) throws -> Bool {
        let sql = """
            INSERT INTO tidemark_tokens(name, hash, space, created, tells_rights, role, assignment, expires)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING RETURNING 1
            """
        let identity: [SQLValue] = [
            SQLValue(grant.name), .blob(grant.hash), .textOrNull(grant.space), .integer(grant.created.microseconds),
            .integer(grant.tellsRights ? 1 : 0),
        ]
        return try !run(sql, identity + grant.changeableColumns).isEmpty
    }

    package func grant(forHash hash: Bytes) throws -> Grant? {
        try tokenRecords("WHERE hash = $1", [.blob(hash)]).first?.grant
    }

    package func grant(named name: String) throws -> Grant? {
        try tokenRecords("WHERE name = $1", [SQLValue(name)]).first?.grant
    }

    package func grants() throws -> [Grant] {
        try tokenRecords().map(\.grant).sorted { Bytes($0.name) < Bytes($1.name) }
    }

    package func updateToken(_ grant: Grant) throws -> Bool {
        let sql = "UPDATE tidemark_tokens SET role = $1, assignment = $2, expires = $3 WHERE hash = $4 RETURNING 1"
        let changed = try writing(isDurable: true, announcing: .accessChanged) { run in
            try run(sql, grant.changeableColumns + [.blob(grant.hash)])
        }
        return !changed.isEmpty
    }

    package func revokeToken(named name: String) throws -> Bool {
        let forgetting = """
            DELETE FROM tidemark_revoked WHERE hash NOT IN (
                SELECT hash FROM tidemark_revoked ORDER BY revoked DESC LIMIT \(TokenRecord.maxRevoked))
            """
        let now = SQLValue.integer(Environment.system.now().microseconds)
        return try writing(isDurable: true, announcing: .accessChanged) { run in
            let removed = try run("DELETE FROM tidemark_tokens WHERE name = $1 RETURNING *", [SQLValue(name)])
            guard let row = removed.first else { return false }
            // The fleet lists no admins.
            guard row[3].string != Access.admin.storedName else { return true }
            try Self.insert(row + [now], into: "tidemark_revoked", width: FleetSchema.revokedColumns, run)
            _ = try run(forgetting, [])
            return true
        }
    }

    package func revokedGrant(forHash hash: Bytes) throws -> Grant? {
        try rows(ifThereIs: "tidemark_revoked", "SELECT * FROM tidemark_revoked WHERE hash = $1", [.blob(hash)])
            .map(Self.tokenRecord).first?.grant
    }

    /// Reads a whole row of `tidemark_tokens`, in any format, or of `tidemark_revoked`.
    private static func tokenRecord(in stored: [SQLValue]) throws -> TokenRecord {
        let row = stored.padded(to: FleetSchema.revokedColumns)
        guard let name = row[0].string,
            let hash = row[1].bytes,
            let access = Access(stored: row[3].string, assignment: row[10].bytes),
            let created = row[4].integer
        else {
            throw TidemarkError(
                .store, "The hub's list of tokens is damaged. Restore the hub from a backup.")
        }
        let grant = Grant(
            name: name, hash: hash, space: row[2].string, access: access, created: Instant(microseconds: created),
            expires: row[11].integer.map(Instant.init(microseconds:)), tellsRights: row[12].integer == 1)
        var record = TokenRecord(grant: grant, storedDetails: row[13].bytes, revoked: row[14].instant)
        guard let seen = row[5].integer else { return record }

        var contact = Contact(time: Instant(microseconds: seen))
        contact.cursor = row[6].integer
        contact.conflicts = row[7].integer
        contact.clockOffsetSeconds = row[8].integer
        contact.refusal = row[9].string
        record.contact = contact
        return record
    }

    private func tokenRecords(_ clause: String = "", _ values: [SQLValue] = []) throws -> [TokenRecord] {
        let rows = try reading { run in try run("SELECT * FROM tidemark_tokens \(clause)", values) }
        return try rows.map(Self.tokenRecord)
    }
}

// MARK: Sessions

extension FleetTables {
    package func addSession(hash: Bytes, endingAt end: Int, now: Int) throws {
        let insert = "INSERT INTO tidemark_sessions VALUES ($1, $2) ON CONFLICT DO NOTHING"
        try writing(isDurable: false, announcing: nil) { run in
            _ = try run("DELETE FROM tidemark_sessions WHERE ends < $1", [.integer(now)])
            _ = try run(insert, [.blob(hash), .integer(end)])
        }
    }

    package func hasSession(hash: Bytes) throws -> Bool {
        try !rows(ifThereIs: "tidemark_sessions", "SELECT 1 FROM tidemark_sessions WHERE hash = $1", [.blob(hash)])
            .isEmpty
    }
}

// MARK: Contacts and traffic

extension FleetTables {
    package func record(_ contacts: [Bytes: Contact], _ traffic: [Traffic], oldestMinute: Int) throws {
        // The rows are sorted, so that two hubs lock them in the same order.
        let sortedContacts = contacts.sorted { $0.key < $1.key }
        let sortedTraffic = traffic.sorted { ($0.minute, $0.space) < ($1.minute, $1.space) }
        try writing(isDurable: false, announcing: nil) { run in
            for (hash, contact) in sortedContacts { try Self.update(contact, ofToken: hash, run) }
            _ = try run("DELETE FROM tidemark_traffic WHERE minute < $1", [.integer(oldestMinute)])
            for row in sortedTraffic { try Self.add(row, run) }
        }
    }

    package func fleet() throws -> FleetRecords {
        let revoked = try rows(ifThereIs: "tidemark_revoked", "SELECT * FROM tidemark_revoked")
        let devices = try tokenRecords() + revoked.map(Self.tokenRecord)
        return try reading { run in
            var heads: [String: Int] = [:]
            for row in try run("SELECT name, head FROM tidemark_spaces", []) {
                heads[row[0].string ?? ""] = row[1].integer ?? 0
            }
            let rows = try run("SELECT space, minute, pushes, pulls FROM tidemark_traffic", [])
            let traffic = rows.map { row in
                Traffic(
                    space: row[0].string ?? "", minute: row[1].integer ?? 0,
                    pushes: row[2].integer ?? 0, pulls: row[3].integer ?? 0)
            }
            return (devices, heads, traffic)
        }
    }

    /// What the contact leaves unsaid stays as it was. The details are written only if they change.
    private static func update(_ contact: Contact, ofToken hash: Bytes, _ run: Run) throws {
        let values: [SQLValue] = [
            .integer(contact.time.microseconds), .integerOrNull(contact.cursor),
            .integerOrNull(contact.conflicts), .integerOrNull(contact.clockOffsetSeconds),
            .textOrNull(contact.refusal), .blob(hash),
        ]
        for table in ["tidemark_tokens", "tidemark_revoked"] {
            let sql = """
                UPDATE \(table)
                SET seen = $1, position = coalesce($2, position), conflicts = coalesce($3, conflicts),
                    clock_offset = coalesce($4, clock_offset), refusal = coalesce($5, refusal)
                WHERE hash = $6 RETURNING details
                """
            guard let row = try run(sql, values).first else { continue }
            let earlier = DeviceDetails(stored: row[0].bytes)
            var details = earlier
            details.add(contact.news)
            guard details != earlier else { return }
            _ = try run("UPDATE \(table) SET details = $1 WHERE hash = $2", [SQLValue(details.stored), .blob(hash)])
            return
        }
    }

    private static func add(_ traffic: Traffic, _ run: Run) throws {
        let sql = """
            INSERT INTO tidemark_traffic VALUES ($1, $2, $3, $4) ON CONFLICT(minute, space)
            DO UPDATE SET pushes = tidemark_traffic.pushes + excluded.pushes,
                pulls = tidemark_traffic.pulls + excluded.pulls
            """
        let values: [SQLValue] = [
            .integer(traffic.minute), SQLValue(traffic.space),
            .integer(traffic.pushes), .integer(traffic.pulls),
        ]
        _ = try run(sql, values)
    }
}

extension Grant {
    /// The values of the columns `role`, `assignment` and `expires`.
    fileprivate var changeableColumns: [SQLValue] {
        [SQLValue(access.storedName), .textOrNull(assignment?.json.description), .integerOrNull(expires?.microseconds)]
    }
}

extension [SQLValue] {
    fileprivate func padded(to width: Int) -> [SQLValue] {
        self + [SQLValue](repeating: .null, count: Swift.max(width - count, 0))
    }
}

extension SQLValue {
    var instant: Instant? { integer.map(Instant.init(microseconds:)) }
    var string: String? { text?.string }

    fileprivate static func integerOrNull(_ number: Int?) -> SQLValue {
        number.map(SQLValue.integer) ?? .null
    }

    static func textOrNull(_ text: String?) -> SQLValue {
        text.map { SQLValue($0) } ?? .null
    }
}
