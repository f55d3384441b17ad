import TidemarkBase
import TidemarkHashing

/// The bytes of files, in a store's or a hub's own database. Its SQL is the same for SQLite and PostgreSQL.
///
/// A *content* is a numbered run of *chunks*, each with a checksum. It begins as a *draft*, which grows over many small
/// transactions and expires if it is abandoned. Once it is whole it is *kept*, and whoever owns the table notes its number
/// under its hash. Discarding a content takes one statement, and `purge` removes its chunks later, a few at a time. So no
/// transaction grows with the size of a file.
package struct ContentTable {
    /// Runs a statement whose parameters are `$1` and on, in that order, and returns its rows.
    package typealias Run = (_ sql: String, _ values: [SQLValue]) throws -> [[SQLValue]]

    /// How far a content that is not whole has come.
    package struct Draft {
        package let size: Int
        /// The saved `ContentHasher`, unless the writer keeps that in memory.
        package let hashState: Bytes
    }

    package static let chunkBytes: Int = 128 << 10
    /// A draft goes if nothing is added for this long, which outlasts a weekend.
    package static let draftSeconds: Int = 3 * 86_400

    /// The value of `expires` for a content that is discarded. That of one which is kept is null.
    private static let discarded: Int = -1

    private let contents: String
    private let chunks: String
    private let run: Run

    /// - Parameter prefix: What the names of the database's own tables start with.
    package init(prefix: String, run: @escaping Run) {
        contents = prefix + "contents"
        chunks = prefix + "chunks"
        self.run = run
    }

    /// The statements that make the tables. `bytesType` is the database's name for a column of bytes.
    package static func creation(prefix: String, bytesType: String, clustering: String) -> String {
        """
        CREATE TABLE \(prefix)contents(
            number BIGINT PRIMARY KEY, size BIGINT NOT NULL, hash_state \(bytesType), expires BIGINT) \(clustering);
        CREATE INDEX \(prefix)contents_by_expiry ON \(prefix)contents(expires) WHERE expires IS NOT NULL;
        CREATE TABLE \(prefix)chunks(
            content BIGINT, start BIGINT, checksum BIGINT NOT NULL, bytes \(bytesType) NOT NULL,
            PRIMARY KEY(content, start));
        """
    }

    /// A number for a new content. It is random, so that none is used twice, whatever is restored.
    package static func newNumber(from random: UInt64) -> Int { Int(random >> 1) }

    // MARK: Writing

    /// Adds chunks to a content. The same transaction must then save it as a draft, or keep it.
    package func append(_ bytes: Bytes, to number: Int, at offset: Int) throws {
        for start in stride(from: 0, to: bytes.count, by: Self.chunkBytes) {
            let chunk = bytes.slice(start..<min(start + Self.chunkBytes, bytes.count))
            _ = try run(
                "INSERT INTO \(chunks) VALUES ($1, $2, $3, $4)",
                [.integer(number), .integer(offset + start), .integer(checksum(of: chunk)), .blob(chunk)])
        }
    }

    package func saveDraft(_ number: Int, size: Int, hashState: Bytes = "", at now: Instant) throws {
        try save(number, size: size, hashState: .blob(hashState), expires: Self.expiry(at: now))
    }

    package func keep(_ number: Int, size: Int) throws {
        try save(number, size: size, hashState: .null, expires: .null)
    }

    /// Returns a draft unless it has gone, and keeps it from being purged.
    package func renewDraft(_ number: Int, at now: Instant) throws -> Draft? {
        let sql = "UPDATE \(contents) SET expires = $1 WHERE number = $2 AND expires >= 0 RETURNING size, hash_state"
        guard let row = try run(sql, [Self.expiry(at: now), .integer(number)]).first else { return nil }
        return Draft(size: row[0].integer ?? 0, hashState: row[1].bytes ?? "")
    }

    package func discard(_ number: Int?) throws {
        guard let number else { return }
        _ = try run("UPDATE \(contents) SET expires = \(Self.discarded) WHERE number = $1", [.integer(number)])
    }

    private func save(_ number: Int, size: Int, hashState: SQLValue, expires: SQLValue) throws {
        let sql = """
            INSERT INTO \(contents) VALUES ($1, $2, $3, $4) ON CONFLICT(number) DO UPDATE
            SET size = excluded.size, hash_state = excluded.hash_state, expires = excluded.expires
            """
        _ = try run(sql, [.integer(number), .integer(size), hashState, expires])
    }

    private static func expiry(at now: Instant) -> SQLValue { .integer(max(now.unixSeconds, 0) + draftSeconds) }

    // MARK: Reading

    /// How many bytes a draft has, or 0 if it has gone.
    package func size(ofDraft number: Int?) throws -> Int {
        guard let number else { return 0 }
        let sql = "SELECT size FROM \(contents) WHERE number = $1 AND expires >= 0"
        return try run(sql, [.integer(number)]).first?[0].integer ?? 0
    }

    /// The bytes from an offset to the end of their chunk, or nil if that is gone or does not match its checksum.
    package func chunk(of number: Int, from offset: Int) throws -> Bytes? {
        let sql = """
            SELECT start, checksum, bytes FROM \(chunks) WHERE content = $1 AND start <= $2 ORDER BY start DESC LIMIT 1
            """
        guard let row = try run(sql, [.integer(number), .integer(offset)]).first, let start = row[0].integer,
            let bytes = row[2].bytes, start >= 0, offset - start < bytes.count, row[1].integer == checksum(of: bytes)
        else { return nil }
        return bytes.slice(from: offset - start)
    }

    /// Appends a range of a content to `target`. Returns false, and appends nothing, if a chunk is damaged.
    package func read(_ range: Range<Int>, of number: Int, into target: inout [UInt8]) throws -> Bool {
        var offset = range.lowerBound
        while offset < range.upperBound {
            guard let bytes = try chunk(of: number, from: offset) else {
                target.removeLast(offset - range.lowerBound)
                return false
            }
            target.append(bytes: bytes.slice(0..<min(bytes.count, range.upperBound - offset)))
            offset += bytes.count
        }
        return true
    }

    // MARK: Removing

    package func hasGarbage(at now: Instant) throws -> Bool { try nextGarbage(at: now) != nil }

    /// Removes up to about this many bytes of what is discarded or has expired. Returns whether that was all.
    package func purge(at now: Instant, bytes budget: Int) throws -> Bool {
        var budget = budget
        while budget > 0 {
            guard let number = try nextGarbage(at: now) else { return true }
            // In PostgreSQL, the draft may have been renewed by another transaction just now.
            let taking = "UPDATE \(contents) SET expires = $1 WHERE number = $2 AND expires < $3 RETURNING size"
            let values = [Self.discarded, number, max(now.unixSeconds, 0)].map(SQLValue.integer)
            guard let size = try run(taking, values).first?[0].integer else { continue }
            let keptSize = max(size - budget, 0)
            _ = try run(
                "DELETE FROM \(chunks) WHERE content = $1 AND start >= $2", [.integer(number), .integer(keptSize)])
            if keptSize > 0 {
                try save(number, size: keptSize, hashState: .null, expires: .integer(Self.discarded))
            } else {
                _ = try run("DELETE FROM \(contents) WHERE number = $1", [.integer(number)])
            }
            // Even an empty content dirties some pages.
            budget -= max(size, 4096)
        }
        return false
    }

    private func nextGarbage(at now: Instant) throws -> Int? {
        let sql = "SELECT number FROM \(contents) WHERE expires < $1 ORDER BY expires LIMIT 1"
        return try run(sql, [.integer(max(now.unixSeconds, 0))]).first?[0].integer
    }

    /// Copies a kept content to another database as it is, damaged or not.
    package func copy(_ number: Int, size: Int, to target: ContentTable) throws {
        let sql = """
            SELECT content, start, checksum, bytes FROM \(chunks) WHERE content = $1 AND start > $2 ORDER BY start LIMIT 16
            """
        var lastStart = -1
        while case let rows = try run(sql, [.integer(number), .integer(lastStart)]), let last = rows.last?[1].integer {
            for row in rows { _ = try target.run("INSERT INTO \(target.chunks) VALUES ($1, $2, $3, $4)", row) }
            lastStart = last
        }
        try target.keep(number, size: size)
    }
}
