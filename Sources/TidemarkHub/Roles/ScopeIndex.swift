import TidemarkBase
import TidemarkMerge

/// Reads a space's index of objects by their terms, which lets a pull cost what is in its scope.
///
/// A *match* says that the version at a position has a term. A *departure* says that an object had a term and lost it. It
/// lies at the position of that write, or of the object's latest floor since. `IndexWriter` keeps both up to date.
struct ScopeIndex {
    struct Departure {
        let key: ObjectKey
        let term: Term
    }

    static let matchesTable: String = "tidemark_matches"
    static let departuresTable: String = "tidemark_departures"
    /// About how many rows are in memory at once.
    static let batchRows: Int = 8192

    let tables: SpaceTables

    /// The receipt that a departure carries.
    func receipt(of departure: Departure) throws -> ObjectState {
        let sql = "SELECT receipt FROM \(Self.departuresTable) WHERE key = $1 AND space = $2 AND term = $3"
        let rows = try tables.run(sql, [Self.column(of: departure.key), tables.space, .integer(departure.term)])
        guard let encoded = rows.first?[0].bytes, !encoded.isEmpty else { return ObjectState() }
        guard let receipt = try? ObjectState(decoding: encoded) else { throw Self.damaged }
        return receipt
    }

    func hasMatch(of term: Term, at position: Int) throws -> Bool {
        let sql = "SELECT 1 FROM \(Self.matchesTable) WHERE term = $1 AND position = $2"
        return try !tables.run(sql, [.integer(term), .integer(position)]).isEmpty
    }

    /// The latest position at which any of these terms has something, or 0.
    func latestPosition(of terms: Set<Term>) throws -> Int {
        let sql = """
            SELECT (SELECT max(position) FROM \(Self.matchesTable) WHERE term = $1),
                (SELECT max(position) FROM \(Self.departuresTable) WHERE term = $1)
            """
        var latest = 0
        for term in terms {
            let positions = try tables.run(sql, [.integer(term)]).joined().compactMap(\.integer)
            latest = positions.reduce(latest, max)
        }
        return latest
    }

    /// For each term that has something after a position, its latest. Nil if so much has been written since that asking
    /// `latestPosition` is quicker.
    func latestPositions(after position: Int) throws -> [Term: Int]? {
        var latest: [Term: Int] = [:]
        for table in [Self.matchesTable, Self.departuresTable] {
            let sql = """
                SELECT term, position FROM \(table) WHERE space = $1 AND position > $2 ORDER BY position LIMIT $3
                """
            let rows = try tables.run(sql, [tables.space, .integer(position), .integer(Self.batchRows)])
            guard rows.count < Self.batchRows else { return nil }
            for row in rows {
                guard let term = row[0].integer, let position = row[1].integer else { throw Self.damaged }
                latest[term] = max(latest[term] ?? 0, position)
            }
        }
        return latest
    }

    /// Copies the index to another database's tables for the same space.
    func copy(to target: SpaceTables, through head: Int) throws {
        let columnsByTable = [
            Self.matchesTable: "position, term", Self.departuresTable: "position, term, key, receipt",
        ]
        for (table, columns) in columnsByTable {
            let sql = "SELECT \(columns) FROM \(table) WHERE space = $1 AND position BETWEEN $2 AND $3"
            for start in stride(from: 0, through: head, by: 256) {
                let rows = try tables.run(sql, [tables.space, .integer(start), .integer(start + 255)])
                try target.insert(rows, into: table, onConflict: "DO NOTHING")
            }
        }
    }

    /// A key as the departures' table has it.
    static func column(of key: ObjectKey) -> SQLValue {
        var bytes = [UInt8](capacity: key.entity.count + key.id.count + 2)
        bytes.append(sized: key.entity)
        bytes.append(bytes: key.id)
        return .blob(Bytes(bytes))
    }

    static func key(in column: SQLValue) throws -> ObjectKey {
        var reader = ByteReader(column.bytes ?? "")
        do {
            return ObjectKey(entity: try reader.sized(), id: try reader.take(reader.remaining))
        } catch {
            throw damaged
        }
    }

    private static var damaged: TidemarkError {
        TidemarkError(.store, "The hub's index of scopes is damaged. Restore the hub from a backup.")
    }
}
